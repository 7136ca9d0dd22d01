// The option parser of all programs. A program is a table; the parser neither prints nor exits.
//
// It takes `--flag value`, `--flag=value`, `-o value`, `-ovalue` and `--`, and supplies `--help`
// and `--version`.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

typedef struct {
  const char *name;       // without dashes; NULL if the option has only a short name
  char short_name;        // 0 if it has none
  const char *value_name; // such as "FILE"; NULL for a switch
  const char *help;
  const char *choices;      // if set, the value is one of this comma-separated list
  int64_t minimum, maximum; // if they differ, the value is an integer in this range
  bool repeatable, required;
  bool needs_file;     // an output, which cannot share standard output with what the program prints
  bool takes_list;     // every argument up to the next option is a further value
  const char *refusal; // if set, the help leaves the option out, and giving it is this misuse
} CommandOption;

typedef struct {
  const char *name;    // "npu-run"
  const char *usage;   // what follows the name: "ARTIFACT [options]"
  const char *summary; // a paragraph
  const CommandOption *options;
  int option_count;
  const char *positional_name; // "ARTIFACT"
  int minimum_positionals, maximum_positionals;
  const char *examples; // lines, each ending with a newline
} Command;

typedef VEC(const char *) CommandValues;

typedef enum {
  COMMAND_RUN,
  COMMAND_INFORM, // print `text` to standard output and exit 0
  COMMAND_MISUSE, // print `text` to standard error and exit with EXIT_USAGE
} CommandOutcome;

typedef struct {
  CommandOutcome outcome;
  const char *text; // ends with a newline
  CommandValues positionals;
  CommandValues *options; // for each row of the table, its values in the order given
} CommandLine;

// The result lives in `arena` and points into `argv`.
CommandLine command_line_parse(Arena *arena, const Command *command, int argc, char *const *argv);

// `option` is the index of a row. `absent` is returned when the option was not given.
bool command_line_has(const CommandLine *line, int option);
const char *command_line_string(const CommandLine *line, int option, const char *absent);
int64_t command_line_integer(const CommandLine *line, int option, int64_t absent);

// Such as "--target", or "-o" for an option that has only a short name.
const char *command_option_spelling(Arena *arena, const CommandOption *option);

// The text of a usage error that the table cannot express, worded like the parser's own.
const char *command_misuse(Arena *arena, const Command *command, const char *format, ...)
    PRINTF_LIKE(3);
