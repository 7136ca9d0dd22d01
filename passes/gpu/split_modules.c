// --gpu-split-modules moves each grid into a function of a nested module, which is the GPU's code.
// The kernel keeps the host's part: its loops, its conditions and a dispatch for each grid.
//
//   func.func private @k(%A, %C) {          func.func private @k(%A, %C) {
//     loop.for %t < 35 {               ->     loop.for %t < 35 { loop.dispatch @k_0(%A, %C, %t) }}
//       loop.grid ... { ... }}}             module @npuc_device {
//                                             func.func @k_0(%A, %C, %t) { loop.grid ... }}
#include "codegen/source/names.h"
#include "dialects/loop/dispatch.h"
#include "ir/function.h"
#include "passes/loop/repeatable.h"
#include "passes/module_target.h"
#include "passes/passes.h"

typedef struct {
  MlirOperation module, device;
  Names names;
  Map launches; // a kernel's name -> OpList
} Splitter;

// Adds the ops that must be repeated for `value`, each after those that it uses.
static bool gather(Arena *arena, MlirOperation grid, MlirValue value, Map *seen, OpList *repeated) {
  MlirOperation definition = value_definition(value);
  const void *key = definition.ptr ? definition.ptr : value.ptr;
  if (map_get(seen, key))
    return true;
  map_put(arena, seen, key, seen);
  if (!definition.ptr &&
      (op_is(value_owner(value), "loop.for") || mlirTypeIsAMemRef(value_type(value))))
    return true;
  if (op_is(definition, "loop.alloc") || op_is(definition, "loop.constant"))
    return op_error(definition, "is no argument of its kernel yet; run --loop-plan-memory first");
  if (!op_is_repeatable(definition))
    return op_error(grid, "uses a value of '%s' outside it, which the host cannot pass to a GPU",
                    op_name(value_owner(value)));
  for (int i = 0; i < op_operand_count(definition); i++)
    if (!gather(arena, grid, op_operand(definition, i), seen, repeated))
      return false;
  VEC_PUSH(arena, repeated, definition);
  return true;
}

static bool only_reads(MlirOperation user, MlirValue buffer) {
  static const char *const readers[] = {"loop.load",   "loop.prefetch",     "loop.view",
                                        "vector.load", "vector.maskedload", "vector.gather"};
  for (int i = 0; i < COUNT_OF(readers); i++)
    if (op_is(user, readers[i]))
      return true;
  return op_is(user, "loop.invoke") && !value_same(op_operand(user, 0), buffer);
}

static bool is_written(Arena *arena, MlirValue buffer) {
  OpList users = value_users(arena, buffer);
  for (int i = 0; i < users.count; i++)
    if (op_is(users.items[i], "loop.view") ? is_written(arena, op_result(users.items[i], 0))
                                           : !only_reads(users.items[i], buffer))
      return true;
  return false;
}

// Null when the launches disagree, or when the buffer has no name.
static MlirAttribute name_in_launches(const OpList *launches, int position) {
  MlirAttribute agreed = NO_ATTRIBUTE;
  for (int i = 0; launches && i < launches->count; i++) {
    if (position >= op_operand_count(launches->items[i]))
      return NO_ATTRIBUTE;
    MlirValue buffer = op_operand(launches->items[i], position);
    MlirOperation owner = value_owner(buffer);
    MlirAttribute name =
        op_is(owner, "func.func")
            ? function_attribute(owner, "arg_attrs", (int)mlirBlockArgumentGetArgNumber(buffer),
                                 NAME_ATTRIBUTE)
            : op_attribute(owner, "name");
    if (i && name.ptr != agreed.ptr)
      return NO_ATTRIBUTE;
    agreed = name;
  }
  return agreed;
}

static void describe_arguments(Arena *arena, MlirOperation function, ValueList arguments,
                               const OpList *launches) {
  MlirContext context = op_context(function);
  MlirAttribute *dictionaries = ARENA_NEW(arena, MlirAttribute, arguments.count);
  for (int i = 0; i < arguments.count; i++) {
    MlirOperation owner = value_owner(arguments.items[i]);
    MlirAttribute name;
    if (op_is(owner, "loop.for")) {
      name = string_attribute(context, loop_name(owner));
      dictionaries[i] = dictionary_with(context, NO_ATTRIBUTE, EXTENT_ATTRIBUTE,
                                        int_attribute(context, loop_extent(owner)));
    } else {
      name = name_in_launches(launches, (int)mlirBlockArgumentGetArgNumber(arguments.items[i]));
      if (is_written(arena, op_argument(function, i)))
        dictionaries[i] =
            dictionary_with(context, NO_ATTRIBUTE, OUTPUT_ATTRIBUTE, mlirUnitAttrGet(context));
    }
    dictionaries[i] = dictionary_with(context, dictionaries[i], NAME_ATTRIBUTE, name);
  }
  function_set_dictionaries(function, "arg_attrs", dictionaries, arguments.count);
}

// A kernel may serve several nodes, which only its launches name.
static MlirLocation served_nodes(Arena *arena, MlirOperation kernel, const OpList *launches) {
  VEC(MlirLocation) locations = {0};
  for (int i = 0; launches && i < launches->count; i++)
    VEC_PUSH(arena, &locations, op_location(launches->items[i]));
  VEC_PUSH(arena, &locations, op_location(kernel));
  return mlirLocationFusedGet(op_context(kernel), locations.count, locations.items, NO_ATTRIBUTE);
}

static bool split_grid(Splitter *s, const Builder *builder, MlirOperation kernel,
                       MlirOperation grid) {
  Arena *arena = builder->arena;
  ValueList captures = op_captures(arena, grid), arguments = {0};
  Map seen = {0}, values = {0};
  OpList repeated = {0}, loops = loops_around(arena, grid);
  for (int i = 0; i < captures.count; i++)
    if (!gather(arena, grid, captures.items[i], &seen, &repeated))
      return false;
  for (int i = 0; i < op_argument_count(kernel); i++)
    if (map_get(&seen, op_argument(kernel, i).ptr))
      VEC_PUSH(arena, &arguments, op_argument(kernel, i));
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(arena, &arguments, loop_variable(loops.items[i]));

  const char *name = names_take_numbered(&s->names, function_name(kernel));
  const OpList *launches = map_get_string(&s->launches, function_name(kernel));
  Builder host = builder_before(builder, grid), b = builder_at_end(builder, op_body(s->device));
  loop_dispatch(&host, name, arguments, grid);
  b.location = served_nodes(arena, kernel, launches);
  MlirOperation function = ir_function(&b, name, (TypeList){0}, true);
  for (int i = 0; i < arguments.count; i++)
    value_map_put(arena, &values, arguments.items[i],
                  function_add_argument(function, value_type(arguments.items[i])));
  b = builder_at_end(&b, op_body(function));
  ir_move(&b, grid);
  ir_return(&b, (ValueList){0});
  Builder outside = builder_before(&b, grid), inside = builder_at_start(&b, op_body(grid));
  for (int i = 0; i < repeated.count; i++) {
    MlirOperation op = repeated.items[i];
    ir_clone(op_is(op, "loop.view") || op_is(op, "arith.constant") ? &outside : &inside, op,
             &values);
  }
  op_remap_operands(grid, &values);
  describe_arguments(arena, function, arguments, launches);
  return true;
}

static bool is_empty(MlirOperation grid) {
  for (int axis = 0; axis < GRID_AXES; axis++)
    if (grid_extent(grid, (GridAxis)axis) == 0)
      return true;
  return block_is_empty(op_body(grid));
}

static bool split_kernel(Builder *b, MlirOperation kernel, void *splitter) {
  OpList grids = op_collect(b->arena, kernel, "loop.grid");
  for (int i = 0; i < grids.count; i++) {
    if (is_empty(grids.items[i]))
      mlirOperationDestroy(grids.items[i]);
    else if (!split_grid(splitter, b, kernel, grids.items[i]))
      return false;
  }
  if (grids.count)
    op_erase_dead_code(kernel);
  return true;
}

static void note_launches(Arena *arena, Splitter *s) {
  OpList all = op_collect(arena, s->module, "loop.launch");
  for (int i = 0; i < all.count; i++) {
    const char *kernel = op_string(all.items[i], "kernel");
    OpList *launches = map_get_string(&s->launches, kernel);
    if (!launches) {
      launches = ARENA_NEW(arena, OpList, 1);
      map_put_string(arena, &s->launches, kernel, launches);
    }
    VEC_PUSH(arena, launches, all.items[i]);
  }
}

static bool run(PassRun *run) {
  if (!module_is_for_gpu(run->module) || device_module_of(run->module).ptr ||
      op_attribute(run->module, GPU_CODE_ATTRIBUTE).ptr)
    return true;
  Splitter s = {.module = run->module, .names = {.arena = run->arena}};
  note_launches(run->arena, &s);
  Map symbols = module_symbols(run->arena, run->module);
  const char *name = unique_name(run->arena, &symbols, "npuc_device");
  Builder b = builder_at_end(&run->builder, op_body(run->module));
  b.location = op_location(run->module);
  s.device = IR_OP(&b, "builtin.module", .regions = 1,
                   ATTRIBUTES({"sym_name", string_attribute(b.context, name)},
                              {DEVICE_ATTRIBUTE, string_attribute(b.context, "gpu")}));
  return pass_each_function(run, split_kernel, &s);
}

const PassDef gpu_split_modules_pass = {
    .name = "gpu-split-modules",
    .summary = "Moves each grid into a function of the device module, and leaves a dispatch in its "
               "place.",
    .run = run,
};
