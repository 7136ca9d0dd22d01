// The part of --loop-lower-stages that turns scatters and sorts into loops.
//
//   loop.scatter %D, %P, %U into %Y   ->   loop.for %i { Y[i] = D[i] }
//                                          loop.for %u {
//                                            loop.if 0 <= P[u] < 100 {
//                                              loop.for %k vectorized { Y[P[u], k] = U[u, k] }}}
//
// On a GPU, threads share out the copy's elements, the updates' columns and the sort's rows.
#include "analysis/region.h"
#include "dialects/loop/loop.h"
#include "dialects/te/bulk.h"
#include "ir/arith.h"
#include "passes/loop/lowering.h"
#include "passes/module_target.h"
#include "support/integer.h"

enum { LANES = 16, ELEMENTS_FOR_A_THREAD = 16384, THREADS_IN_A_BLOCK = 256 };

static IndexList element_at(Builder *b, MlirValue buffer, Index offset) {
  Shape shape = value_shape(buffer);
  IndexList indices = {0};
  index_unflatten(b->indices, shape, offset, 0, shape.rank, &indices);
  return indices;
}

static MlirValue load_at(Builder *b, MlirValue buffer, Index offset) {
  return loop_load(b, buffer, (Access){.indices = element_at(b, buffer, offset)}, NO_VALUE);
}

static void enter_range(Builder *b, Index index, int64_t end) {
  IndexList conditions = {0};
  conditions_add(b->indices, &conditions, index);
  conditions_add(b->indices, &conditions, index_below(b->indices, index, end));
  if (conditions.count)
    *b = builder_at_end(b, op_body(loop_if(b, conditions)));
}

static void store_at(Builder *b, MlirValue value, MlirValue buffer, Index offset) {
  loop_store(b, value, buffer, element_at(b, buffer, offset));
}

static Index index_from_data(Builder *b, MlirValue integer) {
  return index_of_value(b->indices,
                        ir_convert(b, "arith.index_cast", integer, mlirIndexTypeGet(b->context)));
}

// Enters loops over `count` numbers, of which neighbouring threads take neighbouring ones.
static Index enter_threads(Builder *b, const Gpu *gpu, int64_t count, int64_t threads) {
  threads = min_i64(min_i64(threads, count), min_i64(gpu->threads.per_block, gpu->threads.x));
  int64_t blocks = min_i64(ceil_div(count, threads), gpu->blocks.x);
  Index block = loop_enter(b, "block", blocks, LOOP_BLOCK_X);
  Index at =
      index_scale_add(b->indices, block, threads, loop_enter(b, "thread", threads, LOOP_THREAD_X));
  if (count > blocks * threads)
    at = index_scale_add(b->indices,
                         loop_enter(b, "turn", ceil_div(count, blocks * threads), LOOP_SERIAL),
                         blocks * threads, at);
  enter_range(b, at, count);
  return at;
}

//===--- Scatter ---===//

// Enters loops over `count` numbers from `first` on, but none from `end` on.
static Index enter_vectors(Builder *b, Index first, int64_t count, int64_t end) {
  Index at = first;
  if (count > LANES)
    at = index_scale_add(b->indices, loop_enter(b, "vector", ceil_div(count, LANES), LOOP_SERIAL),
                         LANES, at);
  if (count > 1)
    at = index_add(b->indices, at, loop_enter(b, "lane", min_i64(count, LANES), LOOP_VECTORIZED));
  enter_range(b, at, end);
  return at;
}

static Index enter_pieces(Builder *b, int64_t count) {
  Index first = index_constant(0);
  if (count > ELEMENTS_FOR_A_THREAD)
    first = index_scale(
        b->indices, loop_enter(b, "piece", ceil_div(count, ELEMENTS_FOR_A_THREAD), LOOP_PARALLEL),
        ELEMENTS_FOR_A_THREAD);
  return enter_vectors(b, first, min_i64(count, ELEMENTS_FOR_A_THREAD), count);
}

static void copy_data(Builder b, const Gpu *gpu, MlirValue data, MlirValue output) {
  int64_t count = shape_elements(value_shape(data));
  Index at = gpu ? enter_threads(&b, gpu, count, THREADS_IN_A_BLOCK) : enter_pieces(&b, count);
  store_at(&b, load_at(&b, data, at), output, at);
}

// Updates follow one another, since two may have one position. The elements of one are distinct.
static void apply_updates(Builder b, const Gpu *gpu, MlirOperation scatter, ScatterSizes sizes) {
  MlirValue output = bulk_output(scatter);
  Index k = gpu ? enter_threads(&b, gpu, sizes.width, THREADS_IN_A_BLOCK) : index_constant(0);
  Index update = loop_enter(&b, "update", sizes.updates, LOOP_SERIAL);
  Index position = index_from_data(&b, load_at(&b, op_operand(scatter, SCATTER_POSITIONS), update));
  enter_range(&b, position, sizes.slices);
  if (!gpu)
    k = enter_vectors(&b, k, sizes.width, sizes.width);
  Index target = index_scale_add(b.indices, position, sizes.width, k);
  MlirValue value = load_at(&b, op_operand(scatter, SCATTER_UPDATES),
                            index_scale_add(b.indices, update, sizes.width, k));
  const Reducer *reducer = reducer_find(op_string(scatter, "reduction"));
  if (reducer)
    value =
        reducer->combine(&b, element_of(value_type(output)), load_at(&b, output, target), value);
  store_at(&b, value, output, target);
}

static void lower_scatter(Builder b, const Gpu *gpu, MlirOperation scatter) {
  ScatterSizes sizes = scatter_sizes(scatter);
  copy_data(b, gpu, op_operand(scatter, SCATTER_DATA), bulk_output(scatter));
  if (sizes.updates)
    apply_updates(b, gpu, scatter, sizes);
}

//===--- Argsort ---===//

// Items are ordered by key and then by position, so no two are equal and the sort is stable.
typedef struct {
  MlirValue key, position;
} Item;

// The least items so far, in buffers. No item is greater than its parent.
typedef struct {
  MlirValue keys, positions;
  MlirValue hole; // where the item that is sinking has got to
  int levels;
} Heap;

// Beyond `size` it gives an item that is less than any other.
static Item heap_item(Builder *b, const Heap *heap, Index at, Index size) {
  Access access = {.indices = {&at, 1, 1}};
  conditions_add(b->indices, &access.guard,
                 index_offset(b->indices, index_sub(b->indices, size, at), -1));
  MlirType key = value_scalar_type(heap->keys);
  MlirValue least = ir_integer(b, key, -(INT64_MAX >> (64 - mlirIntegerTypeGetWidth(key))) - 1);
  Item item = {.key = loop_load(b, heap->keys, access, least)};
  item.position =
      loop_load(b, heap->positions, access, ir_integer(b, value_scalar_type(heap->positions), -1));
  return item;
}

static void heap_store(Builder *b, const Heap *heap, Index at, Item item) {
  store_at(b, item.key, heap->keys, at);
  store_at(b, item.position, heap->positions, at);
}

static MlirValue is_greater(Builder *b, Item x, Item y) {
  MlirValue by_key = ir_compare(b, COMPARE_GT, x.key, y.key, false);
  MlirValue by_position = ir_compare(b, COMPARE_GT, x.position, y.position, false);
  return ir_select(b, ir_compare(b, COMPARE_EQ, x.key, y.key, false), by_position, by_key);
}

static Item select_item(Builder *b, MlirValue condition, Item x, Item y) {
  MlirValue key = ir_select(b, condition, x.key, y.key);
  return (Item){key, ir_select(b, condition, x.position, y.position)};
}

// Once the item has found its place, the remaining levels write it there again.
static void replace_root(Builder b, const Heap *heap, Item item, Index size) {
  Index origin = index_constant(0);
  store_at(&b, ir_constant_like(&b, item.position, 0), heap->hole, origin);
  loop_enter(&b, "level", heap->levels, LOOP_SERIAL);
  MlirValue hole = load_at(&b, heap->hole, origin);
  Index at = index_from_data(&b, hole),
        first = index_scale_add(b.indices, at, 2, index_constant(1));
  enter_range(&b, at, value_shape(heap->keys).dims[0]);
  Item left = heap_item(&b, heap, first, size);
  Item right = heap_item(&b, heap, index_offset(b.indices, first, 1), size);
  MlirValue goes_right = is_greater(&b, right, left);
  Item child = select_item(&b, goes_right, right, left);
  MlirValue sinks = is_greater(&b, child, item);
  heap_store(&b, heap, at, select_item(&b, sinks, child, item));
  MlirValue below = ir_add(&b, hole, hole);
  below = ir_add(&b, below, ir_constant_like(&b, hole, 1));
  below = ir_add(&b, below, ir_convert(&b, "arith.extui", goes_right, value_type(hole)));
  store_at(&b, ir_select(&b, sinks, below, hole), heap->hole, origin);
}

// It starts full of items that are greater than any other.
static Heap new_heap(Builder *b, MlirType key, int64_t count) {
  MlirType wide = mlirIntegerTypeGet(b->context, 64);
  Heap heap = {.keys = loop_alloc(b, "heap_keys", buffer_type((Shape){1, {count}}, key, NULL))};
  heap.positions = loop_alloc(b, "heap_positions", buffer_type((Shape){1, {count}}, wide, NULL));
  heap.hole = loop_alloc(b, "hole", buffer_type((Shape){1, {1}}, wide, NULL));
  while (count >> heap.levels)
    heap.levels++;
  Builder fill = *b;
  Index at = loop_enter(&fill, "slot", count, LOOP_SERIAL);
  MlirValue greatest = ir_integer(&fill, key, INT64_MAX >> (64 - mlirIntegerTypeGetWidth(key)));
  heap_store(&fill, &heap, at, (Item){greatest, ir_integer(&fill, wide, INT64_MAX)});
  return heap;
}

// Where element `at` of a row lies, in a buffer whose rows have `length` elements.
static Index offset_in_row(Builder *b, SortSizes sizes, Index row, int64_t length, Index at) {
  IndexContext *context = b->indices;
  at = index_scale_add(context, index_floordiv(context, row, sizes.inner), length, at);
  return index_scale_add(context, at, sizes.inner, index_mod(context, row, sizes.inner));
}

// A heap sort that keeps only as many items as are wanted, so most keys cost one comparison.
static void lower_argsort(Builder b, const Gpu *gpu, MlirOperation argsort) {
  SortSizes sizes = sort_sizes(argsort);
  MlirValue keys = op_operand(argsort, 0);
  int64_t rows = sizes.outer * sizes.inner;
  bool is_shared = rows > 1 && rows * sizes.length > ELEMENTS_FOR_A_THREAD;
  // Each thread needs a heap, so blocks are small.
  Index row = gpu ? enter_threads(&b, gpu, rows, gpu->warp_size)
                  : loop_enter(&b, "row", rows, is_shared ? LOOP_PARALLEL : LOOP_SERIAL);
  Heap heap = new_heap(&b, value_scalar_type(keys), sizes.count);
  Index root = index_constant(0), full = index_constant(sizes.count);
  MlirType wide = value_scalar_type(heap.positions);

  Builder in = b;
  Index at = loop_enter(&in, "key", sizes.length, LOOP_SERIAL);
  Item item = {.key = load_at(&in, keys, offset_in_row(&in, sizes, row, sizes.length, at))};
  item.position = ir_convert(&in, "arith.index_cast", ir_index_value(&in, at), wide);
  MlirValue enters = is_greater(&in, heap_item(&in, &heap, root, full), item);
  Index condition = index_at_least(
      in.indices, index_from_data(&in, ir_convert(&in, "arith.extui", enters, wide)), 1);
  in = builder_at_end(&in, op_body(loop_if(&in, (IndexList){&condition, 1, 1})));
  replace_root(in, &heap, item, full);

  Index last =
      index_below(b.indices, loop_enter(&b, "taken", sizes.count, LOOP_SERIAL), sizes.count);
  store_at(&b, load_at(&b, heap.positions, root), bulk_output(argsort),
           offset_in_row(&b, sizes, row, sizes.count, last));
  Item moved = heap_item(&b, &heap, last, full);
  replace_root(b, &heap, moved, last);
}

void lower_bulk_ops(const Builder *builder, MlirOperation function) {
  MlirOperation module = op_parent(function);
  OpList ops = op_collect(builder->arena, function, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!op_is_bulk(op) || op_result_count(op))
      continue;
    Target *target = module_is_for_gpu(module) ? module_target(module) : NULL;
    if (shape_elements(value_shape(bulk_output(op))))
      (bulk_scatters(op) ? lower_scatter : lower_argsort)(builder_before(builder, op),
                                                          target ? target->gpu : NULL, op);
    target_free(target);
    mlirOperationDestroy(op);
  }
}
