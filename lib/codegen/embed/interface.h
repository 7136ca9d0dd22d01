// How a model appears in a C program: the names of its functions, parameters and macros. See
// docs/embedding.md.
#pragma once

#include "codegen/source/language.h"
#include "ir/ir.h"
#include "runtime/model.h"

enum { LONGEST_PREFIX = 48 };

// An input or an output.
typedef struct {
  const Port *port;
  bool is_output;
  CType type;
  int64_t count;
  const char *name;
  const char *shape_name; // of the parameter for its true shape; NULL unless a size is bounded
  const char *macro;      // what its macros begin with
} Parameter;

typedef struct {
  const NpucEntry *entry;
  const char *stem;          // what its functions' names begin with
  VEC(Parameter) parameters; // the inputs, and then the outputs
} EntryPoint;

typedef struct {
  Arena *arena;
  MlirOperation module;
  NpucModel *model; // has neither code nor weights
  const char *prefix, *macro_prefix;
  const char *target_name;
  VEC(EntryPoint) entries;
} Interface;

// NULL for a name that may be a prefix; otherwise what is wrong with it.
const char *prefix_problem(const char *name);
// A prefix that resembles any text.
const char *prefix_from(Arena *arena, const char *text);

// Of a module that has a manifest. The caller closes it, also after an error has been reported.
bool interface_open(Arena *arena, MlirOperation module, const char *prefix, const char *target_name,
                    Interface *interface);
void interface_close(Interface *interface);

// The comment that opens a file.
void append_heading(const Interface *interface, Text *text);
// `first` and then the entry point's parameters, as a declaration or a call has them between its
// brackets. A declaration's `first` may be NULL.
const char *parameter_list(Arena *arena, const EntryPoint *entry, const char *first);
const char *argument_list(Arena *arena, const EntryPoint *entry, const char *first);
// The sizes of the parameter's shape, with commas between them.
const char *shape_list(Arena *arena, const Parameter *parameter);
