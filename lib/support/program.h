// The frame of every program's main function. It prints, so only programs may call it.
#pragma once

#include "support/command_line.h"
#include "support/text.h"

// One run of a program.
typedef struct {
  Arena *arena;
  const Command *command;
  CommandLine line;
  // The program's action fills in the rest.
  Text report;           // goes to standard output, after an error too
  const char *complaint; // from command_misuse: the exit status is EXIT_USAGE
  bool has_failed_check; // the report tells of it: the exit status is EXIT_REFUSED
} Invocation;

typedef struct {
  const Command *command;
  // If not NULL, gives the command with further options after its own.
  Command (*extend)(Arena *arena, const Command *command);
  // Called for a line that the parser accepts, unless that asks for help or the version.
  NpucError *(*act)(Invocation *invocation);
} ProgramDef;

// Returns the exit status.
int program_main(const ProgramDef *program, int argc, char **argv);

// Writes to standard output at once.
NPUC_MUST_USE NpucError *program_print(const char *text);

// It has the form of an NpucWarningHandler, whose data is the program's name.
void program_warn(const char *message, void *name);

// Prints and frees the error. Returns whether there was none.
bool program_succeeded(const char *name, NpucError *error);
