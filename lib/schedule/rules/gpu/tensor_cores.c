// The rule for a product of f16 matrices that sums in f32, on a GPU with tensor cores.
//
// A block of two by two warps takes a tile of the result. Each warp keeps its quarter in a
// fragment, and all of them fetch the operands into shared memory, a step of the reduction ahead.
#include "dialects/te/fragment.h"
#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

#include <string.h>

enum {
  TILE = 16,  // each extent of the intrinsics
  WARPS = 2,  // along each side of a block
  DEPTH = 32, // terms in one step
  MOST_WARP_SIDE = 64,
  HALF_BYTES = 2,
  VECTOR = 8,           // elements that a thread fetches at once, and that pad a row
  SPARE_REGISTERS = 64, // for operands and addresses
};

enum { LEFT, RIGHT, OPERAND_COUNT };

typedef struct {
  int row, column, depth; // axes
  bool is_transposed;     // the right operand has a row for each column
  int inputs[OPERAND_COUNT], ranks[OPERAND_COUNT];
  int64_t sides[OPERAND_COUNT]; // a warp's rows and columns
} Product;

// The load whose f16 the value widens, or null.
static MlirOperation widened_load(MlirValue value) {
  MlirOperation cast = value_definition(value);
  if (!op_is(cast, "arith.extf") || !mlirTypeIsAF16(value_type(op_operand(cast, 0))))
    return NO_OP;
  MlirOperation load = value_definition(op_operand(cast, 0));
  return op_is(load, "loop.load") ? load : NO_OP;
}

// Whether the load's last two indices are just these axes, and the others pick a whole matrix.
static bool reads_matrix(const StageFacts *facts, const Product *product, MlirOperation load,
                         int first, int second) {
  IndexList indices = access_of(facts->recorder->schedule.builder.indices, load).indices;
  if (indices.count < 2)
    return false;
  indices.count -= 2;
  return index_equal(indices.items[indices.count], facts->axes.items[first]) &&
         index_equal(indices.items[indices.count + 1], facts->axes.items[second]) &&
         !any_uses_axis(facts, indices, product->row) &&
         !any_uses_axis(facts, indices, product->column) &&
         !any_uses_axis(facts, indices, product->depth);
}

static bool find_product(const StageFacts *facts, MlirOperation stage, Product *product) {
  int spatial = facts->domain.spatial_count;
  const char *reducer = op_string(stage, "reducer");
  if (spatial < 2 || facts->domain.axes.count != spatial + 1 || facts->outputs != 1 ||
      facts->conditions.count || facts->addresses.count != OPERAND_COUNT || !reducer ||
      strcmp(reducer, "add") != 0 || stage_reducer_definition(stage).ptr)
    return false;
  MlirOperation term = value_definition(stage_term(stage));
  if (!op_is(term, "arith.mulf") || !mlirTypeIsAF32(value_type(stage_term(stage))))
    return false;
  *product = (Product){.row = spatial - 2, .column = spatial - 1, .depth = spatial};
  MlirOperation first = widened_load(op_operand(term, 0)),
                second = widened_load(op_operand(term, 1));
  if (!first.ptr || !second.ptr || value_same(accessed_buffer(first), accessed_buffer(second)))
    return false;
  bool is_in_order = reads_matrix(facts, product, first, product->row, product->depth);
  MlirOperation loads[OPERAND_COUNT] = {is_in_order ? first : second, is_in_order ? second : first};
  product->is_transposed =
      reads_matrix(facts, product, loads[RIGHT], product->column, product->depth);
  for (int i = 0; i < OPERAND_COUNT; i++) {
    MlirValue buffer = accessed_buffer(loads[i]);
    product->inputs[i] = value_position(stage_inputs(facts->arena, stage), buffer);
    product->ranks[i] = value_shape(buffer).rank;
  }
  return reads_matrix(facts, product, loads[LEFT], product->row, product->depth) &&
         (product->is_transposed ||
          reads_matrix(facts, product, loads[RIGHT], product->depth, product->column));
}

static int64_t block_count(const StageFacts *facts, const Product *product) {
  int64_t blocks = 1;
  for (int axis = 0; axis < product->row; axis++)
    blocks *= axis_extent(facts, axis);
  for (int i = 0; i < OPERAND_COUNT; i++)
    blocks *= ceil_div(axis_extent(facts, product->row + i), WARPS * product->sides[i]);
  return blocks;
}

static bool fits(const Gpu *gpu, const Product *product) {
  int64_t rows = product->sides[LEFT], columns = product->sides[RIGHT];
  int64_t sums = rows * columns / FRAGMENT_LANES;
  int64_t staged = WARPS * (rows + columns) * (DEPTH + VECTOR) * HALF_BYTES;
  return sums + SPARE_REGISTERS <= gpu->registers_per_thread &&
         sums * (int64_t)sizeof(float) <= gpu->memory.local_bytes &&
         2 * staged <= gpu->memory.shared_bytes;
}

// The largest tile that lies within the result, fits the device and leaves a block for each unit.
static bool choose_sides(const StageFacts *facts, Product *product) {
  const Gpu *gpu = gpu_of(facts);
  int64_t *sides = product->sides;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    sides[i] = MOST_WARP_SIDE;
    while (WARPS * sides[i] > axis_extent(facts, product->row + i))
      sides[i] /= 2;
    if (sides[i] < TILE)
      return false;
  }
  while (!fits(gpu, product) || block_count(facts, product) < gpu->units) {
    int longer = sides[RIGHT] > sides[LEFT] ? RIGHT : LEFT;
    if (sides[longer] == TILE)
      break;
    sides[longer] /= 2;
  }
  return fits(gpu, product) && block_count(facts, product) <= gpu->blocks.x &&
         axis_extent(facts, product->depth) >= DEPTH &&
         gpu->threads.per_block >= (int64_t)WARPS * WARPS * FRAGMENT_LANES &&
         gpu->threads.x >= FRAGMENT_LANES && gpu->threads.y >= WARPS && gpu->threads.z >= WARPS;
}

static void sample_sides(const StageFacts *facts, Product *product) {
  for (int i = 0; i < OPERAND_COUNT; i++)
    product->sides[i] =
        sample_power(facts->recorder, facts->domain.name, i == LEFT ? "warp_rows" : "warp_columns",
                     product->sides[i], TILE,
                     min_i64(axis_extent(facts, product->row + i) / WARPS, MOST_WARP_SIDE));
  if (!fits(gpu_of(facts), product) || block_count(facts, product) > gpu_of(facts)->blocks.x)
    refuse_decisions(facts->recorder, "the warps' tiles exceed a limit of the device");
}

// The one stage that reads the sums takes them from the fragment, or else a copy does.
static void finish_in_fragment(const StageFacts *facts, const char *warp) {
  Recorder *recorder = facts->recorder;
  const char *name = facts->domain.name;
  MlirOperation stage = gpu_stage(facts, name);
  OpList loads = output_loads(facts->arena, stage, recorder->schedule.kernel);
  bool has_one_reader = loads.count && outputs_are_internal(facts->arena, stage);
  for (int i = 1; i < loads.count; i++)
    has_one_reader &= op_same(op_parent(loads.items[i]), op_parent(loads.items[0]));
  if (has_one_reader &&
      recorder_try(recorder, "reverse_compute_at",
                   &(Step){.handles = NAMES(stage_name(op_parent(loads.items[0])), warp)})) {
    record(recorder, "set_scope", (Step){.handles = NAMES(name), .text = SCOPE_FRAGMENT});
    return;
  }
  NameList copy =
      record(recorder, "cache_write", (Step){.handles = NAMES(name), .text = SCOPE_FRAGMENT});
  record(recorder, "reverse_compute_at", (Step){.handles = NAMES(copy.items[0], warp)});
}

static const char *fetch_together(const StageFacts *facts, int input, const char *step) {
  const char *copy =
      record(
          facts->recorder, "cache_read",
          (Step){.handles = NAMES(facts->domain.name), .numbers = NUMBERS(input), .text = "shared"})
          .items[0];
  record(facts->recorder, "compute_at", (Step){.handles = NAMES(copy, step)});
  NameList loops = loops_within(facts, copy, step);
  NameList row = split_loop(facts, loops.items[loops.count - 1], VECTOR);
  NameList vectors = {0};
  for (int i = 0; i < loops.count; i++)
    VEC_PUSH(facts->arena, &vectors, i + 1 < loops.count ? loops.items[i] : row.items[0]);
  NameList parts =
      gpu_split(facts, fuse_loops(facts, vectors), NUMBERS(WARPS, WARPS, FRAGMENT_LANES));
  mark_loop(facts, "unroll", parts.items[0]);
  gpu_bind(facts, parts.items[1], "thread.z");
  gpu_bind(facts, parts.items[2], "thread.y");
  gpu_bind(facts, parts.items[3], "thread.x");
  mark_loop(facts, "vectorize", row.items[1]);
  return copy;
}

bool gpu_schedule_tensor_cores(StageFacts *facts) {
  Recorder *recorder = facts->recorder;
  MlirOperation stage = gpu_stage(facts, facts->domain.name);
  Product product;
  // What a scan is still writing cannot be staged.
  if (!gpu_has_feature(gpu_of(facts), "tensor_cores") || op_enclosing(stage, "loop.scan").ptr ||
      !find_product(facts, stage, &product) || !choose_sides(facts, &product))
    return false;
  sample_sides(facts, &product);
  record_loops(facts);
  const char **loops = facts->loops.items;
  // Each is a block, a warp, a tile and a place in it.
  const char **i =
      gpu_split(facts, loops[product.row], NUMBERS(WARPS, product.sides[LEFT] / TILE, TILE)).items;
  const char **j =
      gpu_split(facts, loops[product.column], NUMBERS(WARPS, product.sides[RIGHT] / TILE, TILE))
          .items;
  const char **k = gpu_split(facts, loops[product.depth], NUMBERS(DEPTH / TILE, TILE)).items;
  gpu_reorder(facts, NAMES(i[0], j[0], i[1], j[1], k[0], k[1], i[2], j[2], i[3], j[3], k[2]));
  NameList blocks = {0};
  for (int axis = 0; axis < product.row; axis++)
    VEC_PUSH(facts->arena, &blocks, loops[axis]);
  VEC_PUSH(facts->arena, &blocks, i[0]);
  VEC_PUSH(facts->arena, &blocks, j[0]);
  gpu_bind(facts, fuse_loops(facts, blocks), "block.x");
  gpu_bind(facts, i[1], "thread.z");
  gpu_bind(facts, j[1], "thread.y");
  mark_loop(facts, "unroll", k[1]);
  finish_in_fragment(facts, j[1]);

  const char *copies[OPERAND_COUNT];
  for (int n = 0; n < OPERAND_COUNT; n++)
    copies[n] = fetch_together(facts, product.inputs[n], k[0]);
  record(recorder, "tensorize",
         (Step){.handles = NAMES(i[3]),
                .text = product.is_transposed ? "nvidia_mma_f16_transposed" : "nvidia_mma_f16"});
  for (int n = 0; n < OPERAND_COUNT; n++) {
    // An odd number of vectors in a row puts eight rows into eight different groups of banks.
    record(recorder, "storage_align",
           (Step){.handles = NAMES(copies[n]),
                  .numbers = NUMBERS(product.ranks[n] - 2, (int64_t)2 * VECTOR, VECTOR)});
    recorder_try(recorder, "double_buffer", &(Step){.handles = NAMES(copies[n])});
  }
  return true;
}
