// --te-fold-constants evaluates the calls and stages that read only constants.
//
//   %w = arith.constant dense_resource<w>
//   %0 = call @scale(%w)
//   %1 = call @pack(%0)             ->    %1 = arith.constant dense_resource<folded_0>
//   %2 = call @conv(%x, %1)               %2 = call @conv(%x, %1)
//
// MLIR never frees an attribute, so only the ends of a chain become attributes.
#include "interp/effort.h"
#include "interp/interp.h"
#include "ir/constant.h"
#include "ir/constant_pool.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "passes/te/fold_limits.h"
#include "passes/te/pinned.h"
#include "support/integer.h"

// Work far beyond the size of its sources, as in a large product, is left to a kernel, which is
// much faster at it.
enum {
  MAX_POINTS_PER_ELEMENT = 16,
  FREE_POINTS = 1 << 26,
  MAX_SPLAT_ELEMENTS = 1 << 26, // what a splat counts for at most
};

typedef struct {
  PassRun *run;
  Map symbols, pinned;
  Map sources; // for each folded value, the int64_t count of the stored elements that it stems from
  OpList folded_kernels;
  ConstantPool pool;
  int constant_count;
  Effort effort; // in the function that is being folded
} Folder;

// -1 for a value that is not constant.
static int64_t source_elements(const Folder *folder, MlirValue value) {
  const int64_t *known = map_get(&folder->sources, value.ptr);
  if (known)
    return *known;
  MlirAttribute elements = constant_of(value);
  if (!elements.ptr)
    return -1;
  int64_t count = shape_elements(value_shape(value));
  return constant_is_splat(elements) ? min_i64(count, MAX_SPLAT_ELEMENTS) : count;
}

static bool stage_is_affordable(Arena *arena, MlirOperation stage, int64_t sources) {
  IntList extents = op_extents(arena, stage);
  double points = 1;
  for (int i = 0; i < extents.count; i++)
    points *= (double)extents.items[i];
  return shape_elements(value_shape(op_result(stage, 0))) <=
             (MAX_GROWTH * sources) + FREE_ELEMENTS &&
         points <= (double)((MAX_POINTS_PER_ELEMENT * sources) + FREE_POINTS);
}

static MlirOperation callee_of(const Folder *folder, MlirOperation call) {
  return symbols_find(&folder->symbols, op_string(call, "callee"));
}

// The elements that the op's inputs stem from, or -1 when the op is to stay.
static int64_t foldable_sources(Folder *folder, Arena *arena, MlirOperation op) {
  bool is_call = op_is(op, "func.call");
  if (!is_call && !interp_supports_stage(op))
    return -1;
  if (is_call && (map_get_string(&folder->pinned, op_string(op, "callee")) ||
                  !interp_supports(callee_of(folder, op))))
    return -1;
  ValueList inputs = interp_inputs(arena, op);
  // Such a stage costs nothing once it is inlined into its readers.
  if (!is_call && !inputs.count && !function_is_public(op_parent(op)))
    return -1;
  int64_t sources = 0;
  for (int i = 0; i < inputs.count; i++) {
    int64_t count = source_elements(folder, inputs.items[i]);
    if (count < 0)
      return -1;
    sources = min_i64(sources + count, MAX_ELEMENTS);
  }
  if (!is_call)
    return stage_is_affordable(arena, op, sources) && effort_admit_stage(&folder->effort, op)
               ? sources
               : -1;
  FOR_EACH_OP (stage, op_body(callee_of(folder, op)))
    if (op_is(stage, "te.compute") && !stage_is_affordable(arena, stage, sources))
      return -1;
  return effort_admit_call(&folder->effort, op, callee_of(folder, op)) ? sources : -1;
}

static OpList find_chain(Folder *folder, Arena *arena, MlirOperation function) {
  OpList chain = {0};
  folder->sources = (Map){0};
  folder->effort = (Effort){.arena = arena};
  FOR_EACH_OP (op, op_body(function)) {
    int64_t sources = foldable_sources(folder, arena, op);
    if (sources < 0)
      continue;
    VEC_PUSH(arena, &chain, op);
    for (int i = 0; i < op_result_count(op); i++) {
      int64_t *count = ARENA_NEW(arena, int64_t, 1);
      *count = min_i64(sources, shape_elements(value_shape(op_result(op, i))));
      map_put(arena, &folder->sources, op_result(op, i).ptr, count);
    }
  }
  return chain;
}

// The results that something outside the chain uses.
static ValueList chain_ends(Arena *arena, OpList chain) {
  Map members = {0};
  for (int i = 0; i < chain.count; i++)
    map_put(arena, &members, chain.items[i].ptr, &members);
  ValueList ends = {0};
  for (int i = 0; i < chain.count; i++) {
    for (int k = 0; k < op_result_count(chain.items[i]); k++) {
      MlirValue result = op_result(chain.items[i], k);
      OpList users = value_users(arena, result);
      bool escapes = false;
      for (int u = 0; u < users.count; u++) {
        MlirOperation user = users.items[u];
        escapes |= !map_get(&members, (op_is(user, "te.read") ? op_parent(user) : user).ptr);
      }
      if (escapes)
        VEC_PUSH(arena, &ends, result);
    }
  }
  return ends;
}

// Erases the chain, and the constants that only it used.
static void erase_chain(Folder *folder, Arena *arena, OpList chain) {
  for (int i = chain.count - 1; i >= 0; i--) {
    MlirOperation op = chain.items[i];
    if (op_is(op, "func.call"))
      VEC_PUSH(folder->run->arena, &folder->folded_kernels, callee_of(folder, op));
    ValueList captures = op_captures(arena, op);
    mlirOperationDestroy(op);
    for (int k = 0; k < captures.count; k++)
      if (constant_of(captures.items[k]).ptr && !value_is_used(captures.items[k]))
        mlirOperationDestroy(value_definition(captures.items[k]));
  }
}

// Entry points that differ in their shapes fold the same weights, which are then held once.
static MlirAttribute keep_result(Folder *folder, Arena *arena, InterpTensor result) {
  MlirAttribute known = constant_pool_find(&folder->pool, result.type, result.data);
  if (known.ptr) {
    interp_free(result);
    return known;
  }
  const char *name = arena_printf(arena, "folded_%d", folder->constant_count++);
  return constant_pool_intern(folder->run->arena, &folder->pool,
                              interp_into_attribute(result, name));
}

static bool fold_function(Builder *builder, MlirOperation function, void *data) {
  Folder *folder = data;
  if (map_get_string(&folder->pinned, function_name(function)))
    return true;
  Arena *arena = builder->arena;
  OpList chain = find_chain(folder, arena, function);
  ValueList ends = chain_ends(arena, chain);
  InterpTensor *results = ARENA_NEW(arena, InterpTensor, ends.count);
  if (!interp_chain(chain, &folder->symbols, ends, results))
    return false;
  for (int i = 0; i < ends.count; i++) {
    Builder b = builder_before(builder, value_definition(ends.items[i]));
    MlirValue constant = ir_tensor_constant(&b, keep_result(folder, arena, results[i]));
    mlirValueReplaceAllUsesOfWith(ends.items[i], constant);
  }
  erase_chain(folder, arena, chain);
  return true;
}

static void erase_unused_kernels(const Folder *folder) {
  Arena *arena = folder->run->arena;
  Map done = {0}; // kernels that are called or already erased
  OpList calls = op_collect(arena, folder->run->module, "func.call");
  for (int i = 0; i < calls.count; i++)
    if (callee_of(folder, calls.items[i]).ptr)
      map_put(arena, &done, callee_of(folder, calls.items[i]).ptr, &done);
  for (int i = 0; i < folder->folded_kernels.count; i++) {
    MlirOperation kernel = folder->folded_kernels.items[i];
    if (map_get(&done, kernel.ptr) || function_is_public(kernel))
      continue;
    map_put(arena, &done, kernel.ptr, &done);
    mlirOperationDestroy(kernel);
  }
}

static bool run(PassRun *run) {
  Folder folder = {.run = run,
                   .symbols = module_symbols(run->arena, run->module),
                   .pinned = pinned_symbols(run->arena, run->module)};
  if (!pass_each_function(run, fold_function, &folder))
    return false;
  erase_unused_kernels(&folder);
  return true;
}

const PassDef te_fold_constants_pass = {
    .name = "te-fold-constants",
    .summary = "Replaces the calls and stages that read only constants by their values, unless "
               "those are much larger than their sources or a schedule script names the kernel.",
    .run = run,
};
