#include "driver/specializations.h"

#include "ir/function.h"
#include "passes/te/fix_dims.h"
#include "support/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_SPECIALIZATIONS = 64 };

static NpucError *read_sizes(Arena *arena, const char *text, IntList *sizes) {
  for (;; text++) {
    size_t length = strcspn(text, ",");
    int64_t size;
    if (!parse_integer_bytes(text, length, &size) || size < 0)
      return error_new("expected sizes with commas between them, such as seq=32,64");
    for (int i = 0; i < sizes->count; i++)
      if (sizes->items[i] == size)
        return error_new("%" PRId64 " is given twice", size);
    VEC_PUSH(arena, sizes, size);
    text += length;
    if (!*text)
      return NULL;
  }
}

// `base` with the flag at `position` narrowed to one size.
static Specialization with_size(Arena *arena, Specialization base, int position, int64_t size) {
  const char **dims =
      arena_copy(arena, (const void *)base.dims.items, (size_t)base.dims.count, sizeof *dims);
  char *name = arena_printf(arena, "%.*s", (int)(strrchr(dims[position], '=') - dims[position]),
                            dims[position]);
  dims[position] = arena_printf(arena, "%s=%" PRId64, name, size);
  for (char *at = name; *at; at++)
    if (!isascii(*at) || !isalnum((unsigned char)*at))
      *at = '_';
  return (Specialization){
      .dims = {dims, base.dims.count},
      .suffix = arena_printf(arena, "%s_%s_%" PRId64, base.suffix, name, size),
      .title = arena_printf(arena, "%s%s%s", base.title, *base.title ? ", " : "", dims[position])};
}

NpucError *list_specializations(Arena *arena, OptionValues dims, SpecializationList *list) {
  *list = (SpecializationList){0};
  VEC_PUSH(arena, list, (Specialization){{dims.items, dims.count}, "", ""});
  for (int i = 0; i < dims.count; i++) {
    const char *equals = strrchr(dims.items[i], '=');
    if (!equals || !strchr(equals, ','))
      continue;
    IntList sizes = {0};
    NpucError *error = read_sizes(arena, equals + 1, &sizes);
    if (!error && (int64_t)sizes.count * list->count > MOST_SPECIALIZATIONS)
      error = error_new("that makes more than %d combinations of sizes; give fewer, and pad the "
                        "inputs to the next size",
                        MOST_SPECIALIZATIONS);
    if (error)
      return error_wrap(error, "--dim %s", dims.items[i]);
    SpecializationList longer = {0};
    for (int k = 0; k < list->count * sizes.count; k++)
      VEC_PUSH(arena, &longer,
               with_size(arena, list->items[k / sizes.count], i, sizes.items[k % sizes.count]));
    *list = longer;
  }
  return NULL;
}

static bool is_specialized(MlirOperation op) {
  return op_is(op, "func.func") || op_is(op, "schedule.script");
}

// `taken` holds every name of the module, old and new.
static bool rename_functions(Arena *arena, MlirOperation module, const char *suffix, Map *taken) {
  FOR_EACH_OP (op, op_body(module)) {
    if (!op_is(op, "func.func"))
      continue;
    const char *name =
        unique_name(arena, taken, arena_printf(arena, "%s%s", function_name(op), suffix));
    if (mlirLogicalResultIsFailure(mlirSymbolTableReplaceAllSymbolUses(
            string_ref(function_name(op)), string_ref(name), module)))
      return op_error(op, "cannot be copied for each value of --dim");
    op_set_attribute(op, "sym_name", string_attribute(op_context(op), name));
  }
  return true;
}

bool specialize_module(Arena *arena, MlirOperation module, SpecializationList list) {
  if (list.count == 1)
    return fix_dims(module, list.items[0].dims.items, list.items[0].dims.count);
  MlirOperation original = mlirOperationClone(module);
  Map taken = module_symbols(arena, module);
  FOR_EACH_OP (op, op_body(module))
    if (is_specialized(op))
      mlirOperationDestroy(op);
  Builder b = builder_new(arena, op_context(module));
  b = builder_at_end(&b, op_body(module));
  bool succeeded = true;
  for (int i = 0; succeeded && i < list.count; i++) {
    MlirOperation copy = mlirOperationClone(original);
    succeeded = fix_dims(copy, list.items[i].dims.items, list.items[i].dims.count) &&
                rename_functions(arena, copy, list.items[i].suffix, &taken);
    FOR_EACH_OP (op, op_body(copy))
      if (succeeded && is_specialized(op))
        ir_move(&b, op);
    mlirOperationDestroy(copy);
  }
  mlirOperationDestroy(original);
  return succeeded;
}
