// --gpu-delay-stores lets a step of a double buffer compute while its loads are under way. A store
// waits for its load, so the loaded values stay in registers until the step's work is done.
//
//   loop.for %k < 8 {                              loop.for %k < 8 {
//     loop.if %k < 7 {                               %r = loop.alloc
//       load; store into %s[(%k + 1) mod 2] }  ->    loop.if %k < 7 { load; store into %r }
//     use %s[%k mod 2] }                             use %s[%k mod 2]
//                                                    loop.if %k < 7 { %r into %s[(%k + 1) mod 2] }}
#include "analysis/stages.h"
#include "dialects/loop/gpu.h"
#include "passes/gpu/common.h"
#include "passes/passes.h"
#include "support/integer.h"

// Of a thread's registers, this part may hold values on their way.
enum { REGISTERS_FOR_EACH_HELD = 4, REGISTER_BYTES = 4 };

static bool has_half(Builder *b, MlirOperation access, Index half) {
  IndexList at = access_of(b->indices, access).indices;
  return at.count && index_equal(at.items[0], half);
}

// Whether the store is the loop's only one into the next half of a shared buffer, and nothing in
// the loop reads that half.
static bool fills_next_half(Builder *b, MlirOperation store, MlirOperation loop) {
  Index step = index_of_value(b->indices, loop_variable(loop));
  MlirValue buffer = accessed_buffer(store);
  if (!buffer_is_shared(buffer) || !op_is(value_definition(buffer), "loop.alloc") ||
      op_string(value_definition(buffer), "space") || op_is_within(value_owner(buffer), loop) ||
      !has_half(b, store, index_mod(b->indices, index_offset(b->indices, step, 1), 2)))
    return false;
  OpList users = value_users(b->arena, buffer);
  for (int i = 0; i < users.count; i++) {
    MlirOperation user = users.items[i];
    if (!op_touches_element(user) ||
        (!op_same(user, store) && op_is_within(user, loop) &&
         !(op_is(user, "loop.load") && has_half(b, user, index_mod(b->indices, step, 2)))))
      return false;
  }
  return true;
}

static bool is_known_outside(MlirOperation op, MlirOperation loop) {
  for (int i = access_leading_operands(op); i < op_operand_count(op); i++)
    if (op_is_within(value_definition(op_operand(op, i)), loop))
      return false;
  return true;
}

// The loops and conditions from the loop's body down to the store. They must be fit to be repeated,
// and to give each value a register. Returns how many values that is, or 0.
static int64_t find_path(Builder *b, MlirOperation store, MlirOperation loop, OpList *path) {
  int64_t values = 1;
  if (!is_known_outside(store, loop))
    return 0;
  for (MlirOperation op = store, at = op_parent(op); !op_same(at, loop);
       op = at, at = op_parent(at)) {
    if (op_is(at, "loop.if")) {
      if (mlirOperationGetBlock(op).ptr != op_body(at).ptr || !is_known_outside(at, loop))
        return 0;
    } else if (!op_is(at, "loop.for") || loop_intrinsic(at) ||
               (loop_kind(at) == LOOP_SERIAL && loop_extent(at) > 1) ||
               !checked_mul(values, loop_extent(at), &values)) {
      return 0;
    }
    VEC_PUSH(b->arena, path, at);
  }
  return values;
}

static void delay(Builder *b, MlirOperation store, MlirOperation loop, OpList path,
                  int64_t values) {
  MlirValue buffer = accessed_buffer(store);
  Builder top = builder_at_start(b, op_body(loop)), end = builder_at_end(b, op_body(loop));
  top.location = end.location = op_location(store);
  MlirValue held = loop_alloc(
      &top, "held", buffer_type((Shape){1, {values}}, element_of(value_type(buffer)), "local"));
  Substitution copies = {0};
  Index slot = index_constant(0);
  for (int i = path.count - 1; i >= 0; i--) {
    MlirOperation op = path.items[i];
    if (op_is(op, "loop.if")) {
      IndexList guard = indices_substitute(b->indices, access_of(b->indices, op).guard, &copies);
      end = builder_at_end(&end, op_body(loop_if(&end, guard)));
      continue;
    }
    slot = index_scale_add(b->indices, slot, loop_extent(op),
                           index_of_value(b->indices, loop_variable(op)));
    substitution_set(b->indices, &copies, loop_variable(op),
                     loop_enter(&end, loop_name(op), loop_extent(op), loop_kind(op)));
  }
  IndexList slots = {&slot, 1, 1};
  MlirValue value = loop_load(
      &end, held, (Access){.indices = indices_substitute(b->indices, slots, &copies)}, NO_VALUE);
  loop_store(&end, value, buffer,
             indices_substitute(b->indices, access_of(b->indices, store).indices, &copies));
  Builder here = builder_before(b, store);
  loop_store(&here, op_operand(store, 1), held, slots);
  mlirOperationDestroy(store);
}

static int64_t private_bytes(Arena *arena, MlirOperation grid) {
  OpList allocs = op_collect(arena, grid, "loop.alloc");
  int64_t bytes = 0;
  for (int i = 0; i < allocs.count; i++) {
    MlirValue buffer = op_result(allocs.items[i], 0);
    if (buffer_is_private(buffer))
      bytes = min_i64(bytes + (shape_elements(value_shape(buffer)) *
                               element_bytes(element_of(value_type(buffer)))),
                      MAX_ELEMENTS);
  }
  return bytes;
}

static void delay_in_grid(Builder *b, MlirOperation grid, const Gpu *gpu) {
  int64_t room = min_i64(gpu->registers_per_thread / REGISTERS_FOR_EACH_HELD * REGISTER_BYTES,
                         gpu->memory.local_bytes - private_bytes(b->arena, grid));
  OpList stores = op_collect(b->arena, grid, "loop.store");
  for (int i = 0; i < stores.count; i++) {
    MlirOperation store = stores.items[i], loop = op_enclosing(store, "loop.for");
    while (op_is_within(loop, grid) && !fills_next_half(b, store, loop))
      loop = op_enclosing(loop, "loop.for");
    OpList path = {0};
    int64_t values = op_is_within(loop, grid) ? find_path(b, store, loop, &path) : 0;
    int64_t bytes = element_bytes(element_of(value_type(accessed_buffer(store))));
    // One that already stands last has nothing to overlap with.
    if (!values || values > room / bytes || !op_next(op_ancestor_in(store, op_body(loop))).ptr)
      continue;
    room -= values * bytes;
    delay(b, store, loop, path, values);
  }
}

static bool visit(Builder *b, MlirOperation function, void *gpu) {
  OpList grids = op_collect(b->arena, function, "loop.grid");
  for (int i = 0; i < grids.count; i++)
    if (grid_is_lockstep(grids.items[i]))
      delay_in_grid(b, grids.items[i], gpu);
  return true;
}

static bool run(PassRun *run) { return pass_each_gpu_function(run, visit); }

const PassDef gpu_delay_stores_pass = {
    .name = "gpu-delay-stores",
    .summary = "Holds what fills the next half of a shared double buffer in registers until the "
               "step's work is done, so that the work hides the latency of the loads.",
    .run = run,
    .is_optional = true,
};
