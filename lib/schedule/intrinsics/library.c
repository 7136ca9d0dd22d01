#include "schedule/intrinsics/library.h"

#include "ir/function.h"
#include "ir/module_parse.h"
#include "ir/stored.h"
#include "ir/structure.h"
#include "schedule/intrinsics/machine.h"
#include "schedule/schedule.h"
#include "support/encoding.h"
#include "support/file_kind.h"

#include <string.h>

// Each file holds the one intrinsic that it is named after.
static const IntrinsicText builtins[] = {
#include "builtin_intrinsics.inc"
};

static bool are_equal(Arena *arena, MlirOperation a, MlirOperation b) {
  Text first = structure_text(arena, a), second = structure_text(arena, b);
  return first.length == second.length && memcmp(first.bytes, second.bytes, first.length) == 0;
}

static bool copy_intrinsics(Arena *arena, MlirOperation module, MlirOperation source) {
  Map symbols = module_symbols(arena, module);
  FOR_EACH_OP (op, op_body(source)) {
    if (!op_is(op, "te.intrinsic"))
      return op_error(op, "cannot stand in a file of intrinsics, which holds only 'te.intrinsic'");
    MlirOperation known = symbols_find(&symbols, op_string(op, "sym_name"));
    if (!known.ptr)
      mlirBlockAppendOwnedOperation(op_body(module), mlirOperationClone(op));
    else if (!are_equal(arena, known, op))
      return op_error(op, "@%s is already defined, and differently", op_string(op, "sym_name"));
  }
  return true;
}

static NpucError *check_mlir(MappedFile *file) {
  NpucError *error = file_decode_text(file);
  if (!error)
    error = file_refuse_misfit(file, FILE_AS_MLIR);
  return error ? error : stored_ir_check_version(file);
}

bool intrinsics_load_file(MlirOperation module, const char *path) {
  MappedFile file;
  NpucError *error = file_map(path, &file);
  if (!error)
    error = error_wrap(check_mlir(&file), "%s", path);
  MlirModule source = {0};
  if (error)
    ir_error(mlirLocationUnknownGet(op_context(module)), "%s", npuc_error_message(error));
  else
    source = module_parse(op_context(module),
                          mlirStringRefCreate((const char *)file.bytes, file.size), path);
  npuc_error_free(error);
  file_unmap(&file);
  if (!source.ptr)
    return false;
  Arena arena = {0};
  bool copied = copy_intrinsics(&arena, module, mlirModuleGetOperation(source));
  arena_free(&arena);
  mlirModuleDestroy(source);
  return copied;
}

// The built-in ones, then the added ones; NULL past the end.
static const IntrinsicText *library_item(const IntrinsicTexts *added, int position) {
  if (position < COUNT_OF(builtins))
    return &builtins[position];
  position -= COUNT_OF(builtins);
  return added && position < added->count ? &added->items[position] : NULL;
}

const char *intrinsic_source(const IntrinsicTexts *added, const char *name) {
  const IntrinsicText *item;
  for (int i = 0; (item = library_item(added, i)); i++)
    if (strcmp(item->name, name) == 0)
      return item->text;
  return NULL;
}

MlirOperation intrinsic_builtin(Arena *arena, MlirOperation module, const char *name) {
  MlirContext context = op_context(module);
  const char *text =
      strcmp(name, MATRIX_INTRINSIC) == 0
          ? matrix_intrinsic_text(arena, module)
          : intrinsic_source(dialect_in(context, &schedule_dialect)->extension, name);
  MlirModule source = text ? module_parse(context, string_ref(text), name) : (MlirModule){0};
  if (!source.ptr)
    return NO_OP;
  MlirOperation copy = mlirOperationClone(intrinsic_lookup(mlirModuleGetOperation(source), name));
  mlirModuleDestroy(source);
  return copy;
}

const char *intrinsic_names(Arena *arena, MlirOperation module) {
  Text names = {.arena = arena};
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "te.intrinsic"))
      text_printf(&names, "%s@%s", names.length ? ", " : "", op_string(op, "sym_name"));
  const IntrinsicTexts *added = dialect_in(op_context(module), &schedule_dialect)->extension;
  const IntrinsicText *item;
  for (int i = 0; (item = library_item(added, i)); i++)
    if (!intrinsic_lookup(module, item->name).ptr)
      text_printf(&names, "%s@%s", names.length ? ", " : "", item->name);
  if (!intrinsic_lookup(module, MATRIX_INTRINSIC).ptr)
    text_printf(&names, ", and @" MATRIX_INTRINSIC " for an NPU target");
  return text_string(&names);
}
