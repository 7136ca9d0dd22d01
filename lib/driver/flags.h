// The compile options as flags, for every program that compiles.
#pragma once

#include "npuc/compiler.h"
#include "support/command_line.h"

typedef struct {
  CommandOption option;
  void (*add)(NpucCompileOptions *options, const char *value);
  bool is_kept_in_module; // a module that has been read and given its target no longer needs it
} CompileFlag;

typedef struct {
  const CompileFlag *flag;
  const char *value;
} FlagValue;

typedef VEC(FlagValue) FlagValues;

// A program's own command, with the flags after its options.
Command command_with_flags(Arena *arena, const Command *own);
// `line` was parsed by command_with_flags(own).
FlagValues flags_given(Arena *arena, const Command *own, const CommandLine *line);
bool flags_have(FlagValues values, const char *name);
// The caller frees the result. `is_read` leaves out what a module keeps.
NpucCompileOptions *flags_to_options(FlagValues values, bool is_read);
