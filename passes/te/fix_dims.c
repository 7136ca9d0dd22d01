// --te-fix-dims gives every symbolic extent its value.
//
//   %n = te.dim "n"                                  dims=n=100
//   %B = te.compute "B" (%i < %n - 1) -> f32 {...}       ->       te.compute "B" (%i < 99) -> f32
#include "passes/te/fix_dims.h"

#include "dialects/te/te.h"
#include "ir/arith.h"
#include "ir/function.h"
#include "passes/frontend/foreign.h"
#include "passes/passes.h"
#include "support/input_limits.h"
#include "support/parse.h"
#include "support/shell.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Builder b;
  Map values; // name -> int64_t
  Map symbols, visited;
  bool is_foreign; // so that shapes follow later, from those of the entry points' arguments
} Fixer;

typedef VEC(const char *) Names;

static void add_name(Arena *arena, Names *names, Map *seen, const char *name) {
  if (name && !map_get_string(seen, name)) {
    map_put_string(arena, seen, name, seen);
    VEC_PUSH(arena, names, name);
  }
}

static int open_dimensions(MlirType type) {
  int count = 0;
  for (intptr_t i = 0; type_is_open(type) && i < mlirShapedTypeGetRank(type); i++)
    count += mlirShapedTypeIsDynamicDim(type, i);
  return count;
}

static bool collect_names(Arena *arena, MlirOperation function, Names *names, Map *seen) {
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirType type = value_type(op_argument(function, i));
    MlirAttribute dims = function_attribute(function, "arg_attrs", i, DIMS_ATTRIBUTE);
    int count = open_dimensions(type);
    if (count && !verify_te_tensor(function, arena, "argument", type))
      return false;
    bool is_named = dims.ptr
                        ? mlirAttributeIsAArray(dims) && mlirArrayAttrGetNumElements(dims) == count
                        : !count;
    for (int k = 0; is_named && k < count; k++) {
      is_named = mlirAttributeIsAString(mlirArrayAttrGetElement(dims, k));
      add_name(arena, names, seen, attribute_text(mlirArrayAttrGetElement(dims, k)));
    }
    if (!is_named)
      return op_error(function, "argument %d, %s, %s", i, type_text(arena, type),
                      holds_foreign_ops(op_parent(function))
                          ? "has an open shape; " OPEN_SHAPE_REMEDY
                          : "needs one name for each open dimension, as in {" DIMS_ATTRIBUTE
                            " = [\"n\"]}");
  }
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "te.dim"))
      add_name(arena, names, seen, op_string(op, "name"));
  return true;
}

static bool read_settings(Fixer *f, MlirLocation location, const char *const *settings, int count,
                          Names names, const Map *known) {
  Arena *arena = f->b.arena;
  Text all = {.arena = arena}, missing = {.arena = arena};
  for (int i = 0; i < names.count; i++)
    text_printf(&all, "%s'%s'", i ? ", " : "", names.items[i]);
  for (int i = 0; i < count; i++) {
    const char *equals = strrchr(settings[i], '=');
    int64_t *value = ARENA_NEW(arena, int64_t, 1);
    if (!equals || !parse_integer(equals + 1, value) || *value < 0 || *value > MAX_ELEMENTS)
      return ir_error(location, "--dim %s: expected NAME=N, with one N between 0 and 2^40",
                      settings[i]);
    const char *name = arena_string(arena, settings[i], (size_t)(equals - settings[i]));
    if (!map_get_string(known, name))
      return ir_error(location, "--dim %s: there is no symbolic extent '%s'; there are %s",
                      settings[i], name, names.count ? text_string(&all) : "none");
    if (map_get_string(&f->values, name))
      return ir_error(location, "--dim %s: '%s' has a value already", settings[i], name);
    map_put_string(arena, &f->values, name, value);
  }
  for (int i = 0; i < names.count; i++)
    if (!map_get_string(&f->values, names.items[i]))
      text_printf(&missing, " %s",
                  shell_option(arena, "dim", arena_printf(arena, "%s=SIZE", names.items[i])));
  return !missing.length ||
         ir_error(
             location,
             "some extents are open; give their values with%s (in npu-opt, with --te-fix-dims)",
             text_string(&missing));
}

static int64_t value_of(const Fixer *f, const char *name) {
  return *(const int64_t *)map_get_string(&f->values, name);
}

static void fix_arguments(Fixer *f, MlirOperation function) {
  int count = op_argument_count(function);
  MlirAttribute *dictionaries = ARENA_NEW(f->b.arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    MlirValue argument = op_argument(function, i);
    MlirAttribute dims = function_attribute(function, "arg_attrs", i, DIMS_ATTRIBUTE);
    dictionaries[i] = dictionary_with(f->b.context, function_dictionary(function, "arg_attrs", i),
                                      DIMS_ATTRIBUTE, NO_ATTRIBUTE);
    if (!type_is_open(value_type(argument)))
      continue;
    Shape shape = value_shape(argument);
    for (int k = 0, next = 0; k < shape.rank; k++)
      if (shape.dims[k] == OPEN_EXTENT)
        shape.dims[k] = value_of(f, attribute_text(mlirArrayAttrGetElement(dims, next++)));
    if (f->is_foreign)
      fix_foreign_argument(&f->b, function, i, shape);
    else
      mlirValueSetType(argument, tensor_type(shape, element_of(value_type(argument))));
  }
  function_set_dictionaries(function, "arg_attrs", dictionaries, count);
}

// The op's sizes are constants by now. Takes them off its operands.
static bool fix_extents(Fixer *f, MlirOperation op, IntList *extents) {
  IndexContext *context = f->b.indices;
  ValueList operands = op_operands(f->b.arena, op);
  int sizes = symbolic_size_count(op);
  operands.count -= sizes;
  Index *values = ARENA_NEW(f->b.arena, Index, sizes);
  for (int i = 0; i < sizes; i++)
    values[i] = index_of_value(context, op_operand(op, operands.count + i));
  IndexList fixed =
      indices_from_map(context, mlirAffineMapAttrGetValue(op_attribute(op, "extents")), values);
  for (int i = 0; i < fixed.count; i++) {
    int64_t extent = fixed.items[i].constant;
    if (context->overflowed || extent < 0 || extent > MAX_ELEMENTS)
      return op_error(op, "extent %d comes to %" PRId64 ", outside [0, 2^40]", i, extent);
    VEC_PUSH(f->b.arena, extents, extent);
  }
  // The axes have no range yet, so this simplifies nothing that depends on one.
  IndexList where = stage_where(context, op);
  if (where.count)
    stage_set_where(context, op, where);
  op_set_attribute(op, "extents", extents_attribute(f->b.context, extents->items, extents->count));
  mlirOperationSetOperands(op, operands.count, operands.items);
  return true;
}

static bool fix_function(Fixer *f, MlirOperation function, int depth);
static bool fix_scope(Fixer *f, MlirOperation scope, int depth);

static bool fix_compute(Fixer *f, MlirOperation compute) {
  IntList extents = {0};
  if (!fix_extents(f, compute, &extents))
    return false;
  for (int i = 0; i < op_result_count(compute); i++) {
    MlirValue result = op_result(compute, i);
    Shape shape = value_shape(result);
    for (int k = 0; k < shape.rank && k < extents.count; k++)
      shape.dims[k] = extents.items[k];
    mlirValueSetType(result, tensor_type(shape, element_of(value_type(result))));
  }
  return true;
}

static bool fix_scan(Fixer *f, MlirOperation scan, int depth) {
  IntList steps = {0};
  if (!fix_extents(f, scan, &steps))
    return false;
  for (int i = 0; steps.count && i < scan_state_count(scan); i++) {
    MlirType state = value_type(op_operand(scan, i));
    mlirValueSetType(op_argument(scan, i + 1), state);
    mlirValueSetType(op_result(scan, i), stacked_type(steps.items[0], state));
  }
  return fix_scope(f, scan, depth);
}

static bool fix_call(Fixer *f, MlirOperation call, int depth) {
  MlirOperation callee = symbols_find(&f->symbols, op_string(call, "callee"));
  if (!op_body(callee).ptr)
    return true;
  if (!fix_function(f, callee, depth + 1))
    return false;
  MlirType type = mlirTypeAttrGetValue(op_attribute(callee, "function_type"));
  for (int i = 0; i < op_result_count(call); i++)
    mlirValueSetType(op_result(call, i), mlirFunctionTypeGetResult(type, i));
  return true;
}

static bool fix_scope(Fixer *f, MlirOperation scope, int depth) {
  FOR_EACH_OP (op, op_body(scope)) {
    if (op_is(op, "te.dim")) {
      Builder b = builder_before(&f->b, op);
      op_replace(op, ir_index(&b, value_of(f, op_string(op, "name"))));
    } else if ((op_is(op, "te.compute") && !fix_compute(f, op)) ||
               (op_is(op, "te.scan") && !fix_scan(f, op, depth)) ||
               (op_is(op, "func.call") && !fix_call(f, op, depth))) {
      return false;
    }
  }
  return true;
}

static bool fix_function(Fixer *f, MlirOperation function, int depth) {
  if (map_get(&f->visited, function.ptr))
    return true;
  if (depth > DEEPEST_CALL || !op_is(op_terminator(function), "func.return"))
    return op_error(function, "must have one block, and be called at most %d deep", DEEPEST_CALL);
  map_put(f->b.arena, &f->visited, function.ptr, function.ptr);
  fix_arguments(f, function);
  if (!f->is_foreign && !fix_scope(f, function, depth))
    return false;
  function_update_type(function);
  return true;
}

bool fix_dims(MlirOperation module, const char *const *settings, int count) {
  Arena arena = {0};
  Fixer f = {.b = builder_new(&arena, op_context(module)),
             .symbols = module_symbols(&arena, module),
             .is_foreign = holds_foreign_ops(module)};
  OpList all = module_functions(&arena, module), functions = {0};
  for (int i = 0; i < all.count; i++)
    if (!f.is_foreign || function_is_public(all.items[i]))
      VEC_PUSH(&arena, &functions, all.items[i]);
  Names names = {0};
  Map known = {0};
  bool fixed = true;
  for (int i = 0; fixed && i < functions.count; i++)
    fixed = collect_names(&arena, functions.items[i], &names, &known);
  fixed = fixed && read_settings(&f, op_location(module), settings, count, names, &known);
  for (int i = 0; fixed && names.count && i < functions.count; i++)
    fixed = fix_function(&f, functions.items[i], 0);
  arena_free(&arena);
  return fixed;
}

static bool run(PassRun *run) {
  Names settings = {0};
  const char *rest = pass_option(run, "dims"), *item;
  size_t length;
  while (parse_list_item(&rest, &item, &length))
    VEC_PUSH(run->arena, &settings, arena_string(run->arena, item, length));
  return fix_dims(run->module, settings.items, settings.count);
}

const PassDef te_fix_dims_pass = {
    .name = "te-fix-dims",
    .summary = "Gives every symbolic extent its value, and reports those that get none.",
    PASS_OPTIONS({"dims", "Such as `n=1024,m=8`.", NULL}),
    .run = run,
};
