// --te-deduplicate-kernels keeps the first of each set of kernels that have one structure.
//
//   %0 = call @relu(%x)            %0 = call @relu(%x)
//   %1 = call @relu_1(%0)    ->    %1 = call @relu(%0)
#include "dialects/te/bulk.h"
#include "ir/function.h"
#include "ir/structure.h"
#include "passes/passes.h"
#include "passes/te/pinned.h"

static bool has_stage(MlirOperation function) {
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "te.compute") || op_is(op, "te.scan") || op_is_bulk(op))
      return true;
  return false;
}

static bool run(PassRun *run) {
  Map pinned = pinned_symbols(run->arena, run->module);
  Map originals = {0};    // names, by structure
  Map replacements = {0}; // names, by name
  OpList functions = module_functions(run->arena, run->module);
  for (int i = 0; i < functions.count; i++) {
    MlirOperation function = functions.items[i];
    const char *name = function_name(function);
    if (function_is_public(function) || map_get_string(&pinned, name) || !has_stage(function))
      continue;
    Arena scratch = {0};
    Text structure = structure_text(&scratch, function);
    void *original = map_get_bytes(&originals, structure.bytes, structure.length);
    if (original) {
      map_put_string(run->arena, &replacements, name, original);
      mlirOperationDestroy(function);
    } else {
      map_put_bytes(run->arena, &originals, structure.bytes, structure.length, (void *)name);
    }
    arena_free(&scratch);
  }

  OpList calls = op_collect(run->arena, run->module, "func.call");
  for (int i = 0; i < calls.count; i++) {
    const char *original = map_get_string(&replacements, op_string(calls.items[i], "callee"));
    if (original && op_same(op_enclosing(calls.items[i], "builtin.module"), run->module))
      op_set_attribute(calls.items[i], "callee", symbol_attribute(run->context, original));
  }
  return true;
}

const PassDef te_deduplicate_kernels_pass = {
    .name = "te-deduplicate-kernels",
    .summary = "Merges kernels that differ only in their names, their axes' names and their "
               "locations. A kernel that a schedule script names is kept.",
    .run = run,
};
