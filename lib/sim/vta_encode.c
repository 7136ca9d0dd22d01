// A nest of loops becomes VTA's two loops around a sequence of micro-ops. Sequences are gathered
// into pages, each of which is loaded once, where the first of its sequences is needed.
#include "sim/vta_encode.h"

#include "sim/vta.h"
#include "support/integer.h"
#include "support/map.h"

#include <string.h>

// The Chisel design's default has a quarter of the micro-op buffer that VTA's others have.
enum { MAX_PAGE_LENGTH = 2048 };

typedef struct {
  int64_t extent;
  int64_t factors[VTA_INDEX_COUNT];
} Loop;

// Every op that VTA has gives the same result in any order of these loops.
typedef struct {
  VtaMicroOp start;
  Loop loops[MAX_LOOPS];
  int count;
} Nest;

typedef struct {
  Arena *arena;
  int64_t data_address, page_capacity;
  VEC(VtaInstruction) list;
  Text *data;
  Map pages; // from their bytes to their offset in the data
  Text page;
  Map sequences; // from their bytes to their position in the page
  int page_load; // in the list
  Text sequence;
} Encoder;

static const char *const not_legal = "VTA has no such instruction; run --npu-legalize first";
static const char *const not_aligned = "an address or a size is not a whole number of VTA's tiles";

static bool count_tiles(int64_t bytes, int64_t tile_bytes, int64_t *tiles) {
  *tiles = bytes / tile_bytes;
  return bytes % tile_bytes == 0;
}

//===--- Pages ---===//

static int64_t micro_op_count(const Text *text) {
  return (int64_t)text->length / VTA_MICRO_OP_BYTES;
}

static void close_page(Encoder *e) {
  if (!e->page.length)
    return;
  int64_t *offset = map_get_bytes(&e->pages, e->page.bytes, e->page.length);
  if (!offset) {
    offset = ARENA_NEW(e->arena, int64_t, 1);
    *offset = (int64_t)e->data->length;
    map_put_bytes(e->arena, &e->pages, e->page.bytes, e->page.length, offset);
    text_append(e->data, e->page.bytes, e->page.length);
  }
  VtaInstruction *load = &e->list.items[e->page_load];
  load->dram = (e->data_address + *offset) / VTA_MICRO_OP_BYTES;
  load->columns = load->stride = micro_op_count(&e->page);
  e->page.length = 0;
  e->sequences = (Map){0};
}

// Where the current sequence is in the micro-op buffer, once all that is listed has run.
static int64_t place_sequence(Encoder *e) {
  int64_t *position = map_get_bytes(&e->sequences, e->sequence.bytes, e->sequence.length);
  if (position)
    return *position;
  if (micro_op_count(&e->page) + micro_op_count(&e->sequence) > e->page_capacity)
    close_page(e);
  if (!e->page.length) {
    e->page_load = e->list.count;
    VEC_PUSH(e->arena, &e->list,
             (VtaInstruction){.opcode = VTA_LOAD, .buffer = VTA_MICRO_OPS, .rows = 1});
  }
  position = ARENA_NEW(e->arena, int64_t, 1);
  *position = micro_op_count(&e->page);
  map_put_bytes(e->arena, &e->sequences, e->sequence.bytes, e->sequence.length, position);
  text_append(&e->page, e->sequence.bytes, e->sequence.length);
  return *position;
}

//===--- Loops ---===//

static bool is_reduction(const Loop *loop) { return !loop->factors[VTA_DESTINATION]; }

static Loop take_loop(Nest *nest, int position) {
  Loop loop = nest->loops[position];
  nest->count--;
  memmove(&nest->loops[position], &nest->loops[position + 1],
          (size_t)(nest->count - position) * sizeof(Loop));
  return loop;
}

static bool continues(const Loop *outer, const Loop *inner) {
  for (int i = 0; i < VTA_INDEX_COUNT; i++)
    if (outer->factors[i] != inner->factors[i] * inner->extent)
      return false;
  return outer->extent * inner->extent <= VTA_MAX_ITERATIONS;
}

static bool merge_two_loops(Nest *nest) {
  for (int outer = 0; outer < nest->count; outer++)
    for (int inner = 0; inner < nest->count; inner++)
      if (outer != inner && continues(&nest->loops[outer], &nest->loops[inner])) {
        nest->loops[inner].extent *= nest->loops[outer].extent;
        take_loop(nest, outer);
        return true;
      }
  return false;
}

// Puts loops `outer` and `inner` first; for -1, a loop of one step. The others make the sequence,
// with the reductions outside so that equal destinations lie far apart.
typedef struct {
  Loop loops[MAX_LOOPS + 2];
  int count;
  int64_t length;
} Order;

static Order order_loops(const Nest *nest, int outer, int inner) {
  Loop once = {.extent = 1};
  Order order = {
      {outer < 0 ? once : nest->loops[outer], inner < 0 ? once : nest->loops[inner]}, 2, 1};
  for (int reductions = 1; reductions >= 0; reductions--)
    for (int i = 0; i < nest->count; i++)
      if (i != outer && i != inner && is_reduction(&nest->loops[i]) == reductions) {
        order.loops[order.count++] = nest->loops[i];
        order.length = min_i64(order.length * nest->loops[i].extent, INT32_MAX);
      }
  return order;
}

// The distance also holds from one iteration to the next, since the Chisel design's pipeline does
// not drain between them.
static bool is_possible(const Order *order) {
  if (max_i64(order->loops[0].extent, order->loops[1].extent) > VTA_MAX_ITERATIONS)
    return false;
  int64_t distance = 1;
  for (int i = order->count - 1; i >= 0 && distance < VTA_WRITE_DISTANCE; i--) {
    if (is_reduction(&order->loops[i]) && order->loops[i].extent > 1)
      return false;
    distance *= order->loops[i].extent;
  }
  return true;
}

static bool find_shortest_order(const Nest *nest, int64_t capacity, Order *best) {
  best->length = capacity + 1;
  for (int outer = -1; outer < nest->count; outer++)
    for (int inner = -1; inner < nest->count; inner++) {
      if (outer == inner && outer >= 0)
        continue;
      Order order = order_loops(nest, outer, inner);
      if (order.length < best->length && is_possible(&order))
        *best = order;
    }
  return best->length <= capacity;
}

static VtaMicroOp advanced(VtaMicroOp micro_op, const Loop *loop) {
  for (int i = 0; i < VTA_INDEX_COUNT; i++)
    micro_op.indices[i] += loop->factors[i];
  return micro_op;
}

static void unroll(Text *sequence, VtaMicroOp micro_op, const Loop *loops, int count) {
  if (!count)
    vta_append_micro_op(sequence, micro_op);
  for (int64_t i = 0; count && i < loops->extent; i++, micro_op = advanced(micro_op, loops))
    unroll(sequence, micro_op, loops + 1, count - 1);
}

// The shortest reduction, or else the shortest loop.
static int loop_to_peel(const Nest *nest) {
  int best = 0;
  for (int i = 1; i < nest->count; i++) {
    const Loop *loop = &nest->loops[i], *rival = &nest->loops[best];
    if (is_reduction(loop) == is_reduction(rival) ? loop->extent < rival->extent
                                                  : is_reduction(loop))
      best = i;
  }
  return best;
}

static void emit_nest(Encoder *e, VtaInstruction instruction, Nest nest) {
  Order order = {0};
  if (!find_shortest_order(&nest, e->page_capacity, &order)) {
    Loop loop = take_loop(&nest, loop_to_peel(&nest));
    for (int64_t i = 0; i < loop.extent; i++, nest.start = advanced(nest.start, &loop))
      emit_nest(e, instruction, nest);
    return;
  }
  e->sequence.length = 0;
  unroll(&e->sequence, nest.start, order.loops + 2, order.count - 2);
  instruction.begin = place_sequence(e);
  instruction.end = instruction.begin + order.length;
  for (int loop = 0; loop < 2; loop++) {
    instruction.loops[loop] = order.loops[loop].extent;
    for (int i = 0; i < VTA_INDEX_COUNT; i++)
      instruction.factors[i][loop] = order.loops[loop].factors[i];
  }
  VEC_PUSH(e->arena, &e->list, instruction);
}

//===--- Instructions ---===//

static VtaBuffer buffer_in(Memory memory) {
  VtaBuffer buffer = 0;
  while (buffer < VTA_OUTPUTS && vta_memory(buffer) != memory)
    buffer++;
  return buffer;
}

// `operands` has one for each index of the micro-ops, or NULL.
static const char *emit_compute(Encoder *e, VtaInstruction instruction, const Instruction *from,
                                const InstructionOperand *const operands[VTA_INDEX_COUNT]) {
  Nest nest = {0};
  for (int loop = 0; loop < from->loop_count; loop++)
    nest.loops[nest.count++].extent = from->extents[loop];
  bool is_aligned = true;
  for (int i = 0; i < VTA_INDEX_COUNT && operands[i]; i++) {
    int64_t tile = vta_tile_bytes(buffer_in(operands[i]->memory));
    is_aligned &= count_tiles(operands[i]->address, tile, &nest.start.indices[i]);
    for (int loop = 0; loop < nest.count; loop++)
      if (from->extents[loop] > 1)
        is_aligned &= count_tiles(operands[i]->strides[loop], tile, &nest.loops[loop].factors[i]);
  }
  if (!is_aligned)
    return not_aligned;
  for (int loop = nest.count - 1; loop >= 0; loop--)
    if (nest.loops[loop].extent == 1)
      take_loop(&nest, loop);
  while (merge_two_loops(&nest)) {
  }
  emit_nest(e, instruction, nest);
  return NULL;
}

static const char *emit_matmul(Encoder *e, const Instruction *matmul) {
  const InstructionOperand *operands = matmul->operands;
  if (matmul->matrix.overwrites || !matmul->matrix.is_transposed ||
      matmul->matrix.row_stride != VTA_LANES || operands[0].memory != MEMORY_ACCUMULATOR ||
      operands[1].memory != MEMORY_ACTIVATION || operands[2].memory != MEMORY_WEIGHT)
    return not_legal;
  return emit_compute(e, (VtaInstruction){.opcode = VTA_GEMM}, matmul,
                      (const InstructionOperand *[]){&operands[0], &operands[1], &operands[2]});
}

static bool is_accumulator(const InstructionOperand *operand) {
  return operand->kind == OPERAND_I32 && operand->memory == MEMORY_ACCUMULATOR &&
         !operand->is_broadcast;
}

static const char *emit_vector(Encoder *e, const Instruction *vector) {
  static const VectorOp alu_ops[VTA_ALU_OP_COUNT] = {[VTA_MIN] = VECTOR_MIN,
                                                     [VTA_MAX] = VECTOR_MAX,
                                                     [VTA_ADD] = VECTOR_ADD,
                                                     [VTA_SHIFT] = VECTOR_SHIFT};
  const InstructionOperand *result = vector->operands, *a = result + 1, *b = result + 2;
  if (vector->width != VTA_LANES || !is_accumulator(result))
    return not_legal;
  if (vector->vector.op == VECTOR_FILL && !a->immediate)
    return emit_compute(e, (VtaInstruction){.opcode = VTA_GEMM, .is_reset = 1}, vector,
                        (const InstructionOperand *[]){result, NULL, NULL});

  VtaInstruction alu = {.opcode = VTA_ALU, .has_immediate = b->kind == OPERAND_IMMEDIATE};
  while (alu.alu_op < VTA_ALU_OP_COUNT && alu_ops[alu.alu_op] != vector->vector.op)
    alu.alu_op++;
  bool is_in_place = is_accumulator(a) && a->address == result->address;
  for (int loop = 0; loop < vector->loop_count; loop++)
    is_in_place &= a->strides[loop] == result->strides[loop];
  if (alu.alu_op == VTA_ALU_OP_COUNT || !is_in_place || !(alu.has_immediate || is_accumulator(b)))
    return not_legal;
  alu.immediate = alu.has_immediate ? b->immediate : 0;
  return emit_compute(e, alu, vector,
                      (const InstructionOperand *[]){result, alu.has_immediate ? a : b, NULL});
}

static const char *emit_transfer(Encoder *e, const Instruction *from) {
  bool is_load = from->opcode == OPCODE_LOAD;
  const InstructionOperand *sram = &from->operands[!is_load], *dram = &from->operands[is_load];
  VtaBuffer buffer = is_load ? buffer_in(sram->memory) : VTA_OUTPUTS;
  int loops = from->loop_count;
  if (loops > 1 || (is_load ? from->padding.value != 0 : !is_accumulator(sram)))
    return not_legal;

  VtaInstruction to = {.opcode = is_load ? VTA_LOAD : VTA_STORE, .buffer = buffer, .rows = 1};
  int64_t tile = vta_tile_bytes(buffer), sram_tile = is_load ? tile : VTA_ACCUMULATOR_BYTES;
  if (!count_tiles(sram->address, sram_tile, &to.sram) ||
      !count_tiles(dram->address, tile, &to.dram) || !count_tiles(from->width, tile, &to.columns) ||
      !count_tiles(loops ? dram->strides[0] : from->width, tile, &to.stride) ||
      !count_tiles(from->padding.before[loops], tile, &to.column_pads[0]) ||
      !count_tiles(from->padding.after[loops], tile, &to.column_pads[1]))
    return not_aligned;
  if (loops) {
    to.rows = from->extents[0];
    to.row_pads[0] = from->padding.before[0];
    to.row_pads[1] = from->padding.after[0];
    if (sram->strides[0] != (to.column_pads[0] + to.columns + to.column_pads[1]) * sram_tile)
      return not_legal;
  }
  if (!to.rows || !to.columns)
    return not_legal;
  VEC_PUSH(e->arena, &e->list, to);
  return NULL;
}

// A transfer of no columns only pops and pushes.
static VtaInstruction sync_on(Engine engine) {
  if (engine == ENGINE_STORE)
    return (VtaInstruction){.opcode = VTA_STORE, .buffer = VTA_OUTPUTS};
  return (VtaInstruction){.opcode = VTA_LOAD,
                          .buffer = engine == ENGINE_LOAD ? VTA_INPUTS : VTA_MICRO_OPS};
}

static const char *emit_work(Encoder *e, const Instruction *instruction) {
  switch (instruction->opcode) {
  case OPCODE_SYNC:
    VEC_PUSH(e->arena, &e->list, sync_on(instruction->engine));
    return NULL;
  case OPCODE_MATMUL:
    return emit_matmul(e, instruction);
  case OPCODE_VECTOR:
    return emit_vector(e, instruction);
  default:
    return emit_transfer(e, instruction);
  }
}

static const char *emit(Encoder *e, const Instruction *instruction) {
  int first = e->list.count;
  const char *problem = emit_work(e, instruction);
  if (problem)
    return problem;
  // A page need not wait.
  if (e->page.length && first == e->page_load)
    first++;
  if (vta_engine(&e->list.items[first]) != instruction->engine)
    return "VTA runs it on another engine";
  e->list.items[first].pops = instruction->pops;
  e->list.items[e->list.count - 1].pushes = instruction->pushes;
  return NULL;
}

// The host takes a finish to mean that the results are in DRAM.
static void emit_finish(Encoder *e) {
  VtaInstruction finish = {.opcode = VTA_FINISH};
  int last = e->list.count - 1;
  while (last >= 0 && e->list.items[last].opcode != VTA_STORE)
    last--;
  if (last >= 0 && e->list.items[last].pushes) {
    last = e->list.count;
    VEC_PUSH(e->arena, &e->list, sync_on(ENGINE_STORE));
  }
  if (last >= 0) {
    e->list.items[last].pushes = 1U << ENGINE_MATRIX;
    finish.pops = 1U << ENGINE_STORE;
  }
  VEC_PUSH(e->arena, &e->list, finish);
}

const char *vta_encode(Arena *arena, const Machine *machine, const Instruction *instructions,
                       int count, int64_t data_address, VtaCode *result) {
  *result = (VtaCode){.code = {.arena = arena},
                      .data = {.arena = arena},
                      .starts = ARENA_NEW(arena, int, count + 1)};
  Encoder e = {
      .arena = arena,
      .data_address = data_address,
      .page_capacity =
          min_i64(machine->sram_bytes[MEMORY_MICRO_OP] / VTA_MICRO_OP_BYTES, MAX_PAGE_LENGTH),
      .data = &result->data,
      .page = {.arena = arena},
      .sequence = {.arena = arena},
  };
  for (int i = 0; i < count; i++) {
    result->failed = i;
    const char *problem = emit(&e, &instructions[i]);
    if (problem)
      return problem;
    result->starts[i + 1] = e.list.count;
  }
  close_page(&e);
  emit_finish(&e);
  result->failed = 0;
  for (int i = 0; i < e.list.count; i++) {
    while (result->failed + 1 < count && result->starts[result->failed + 1] <= i)
      result->failed++;
    uint8_t bytes[VTA_INSTRUCTION_BYTES];
    const char *problem = vta_pack(&e.list.items[i], bytes);
    if (problem)
      return problem;
    text_append(&result->code, bytes, sizeof bytes);
  }
  return NULL;
}
