// Functions. A public one is an entry point of the artifact; a private one is a kernel.
#pragma once

#include "ir/builder.h"

// On arguments and results: the model's own name for an input or an output.
#define NAME_ATTRIBUTE "npuc.name"
// On an argument: the value that it has when the caller gives none.
#define DEFAULT_ATTRIBUTE "npuc.default"
// On a buffer argument: the function writes it.
#define OUTPUT_ATTRIBUTE "npuc.output"
// On an argument or a result that is quantised: real = scale * (stored - zero point).
#define SCALE_ATTRIBUTE "npuc.scale"
#define ZERO_POINT_ATTRIBUTE "npuc.zero_point"

// On a kernel, and on the graph ops that it stems from: "npu" when the accelerator runs it.
#define DEVICE_ATTRIBUTE "npuc.device"
// On a call or a launch: the model's own multiply-adds that it computes.
#define MACS_ATTRIBUTE "npuc.macs"
// On the module: how many virtual threads the accelerator's rules must use.
#define VIRTUAL_THREADS_ATTRIBUTE "npuc.virtual_threads"

// On a function: it has the artifact's calling convention, and none of our dialects.
#define LOWERED_ATTRIBUTE "npuc.lowered"

// The body is empty, and the function has no results until ir_return.
MlirOperation ir_function(Builder *b, const char *name, TypeList arguments, bool is_public);
// Ends the function that the builder is in, and sets its type.
void ir_return(Builder *b, ValueList results);
MlirOperation ir_call(Builder *b, MlirOperation function, ValueList arguments);

// Sets the function's type from the arguments of its body and the operands of its return.
void function_update_type(MlirOperation function);
MlirValue function_add_argument(MlirOperation function, MlirType type);

static inline const char *function_name(MlirOperation function) {
  return op_string(function, "sym_name");
}
bool function_is_public(MlirOperation function);
// The functions of a module that have a body.
OpList module_functions(Arena *arena, MlirOperation module);
// Maps each symbol's name to the pointer of its op.
Map module_symbols(Arena *arena, MlirOperation module);
// Null when the name is unknown.
static inline MlirOperation symbols_find(const Map *symbols, const char *name) {
  return (MlirOperation){map_get_string(symbols, name)};
}
// `wanted`, or `wanted` with a number after it, whichever `names` lacks; it is then added.
const char *unique_name(Arena *arena, Map *names, const char *wanted);

// `list` is "arg_attrs" or "res_attrs". The dictionary and the attribute may be null.
MlirAttribute function_dictionary(MlirOperation function, const char *list, int position);
MlirAttribute function_attribute(MlirOperation function, const char *list, int position,
                                 const char *name);
// Replaces the whole list: one dictionary, or null, for each argument or result.
void function_set_dictionaries(MlirOperation function, const char *list,
                               const MlirAttribute *dictionaries, int count);
// A copy of `dictionary`, which may be null, with one entry set, or removed for a null value.
MlirAttribute dictionary_with(MlirContext context, MlirAttribute dictionary, const char *name,
                              MlirAttribute value);
