// VTA moves rows of tiles to or from a dense part of SRAM, and pads a load with up to 15 tiles of
// zeros on each side. Any other transfer becomes several, and other padding is loaded or computed.
#include "passes/npu/vta/legalize.h"

#include "support/integer.h"

#include <string.h>

enum { SRAM_SIDE, DRAM_SIDE, SIDE_COUNT };

typedef struct {
  int64_t extent, before, after;
  int64_t strides[SIDE_COUNT];
} TransferAxis;

// All in tiles. The last axis is contiguous on both sides.
typedef struct {
  Opcode opcode;
  VtaBuffer kind;
  MlirValue buffers[SIDE_COUNT];
  int64_t addresses[SIDE_COUNT];
  TransferAxis axes[MAX_DMA_LOOPS + 1];
  int rank;
  int8_t value;
  bool widens; // bytes go into accumulators, each of which takes the value of the padding
} Transfer;

static void emit_transfer(Legalizer *l, Transfer t);

static int64_t padded_extent(const TransferAxis *axis) {
  return axis->before + axis->extent + axis->after;
}

static int64_t tile_count(const Transfer *t) {
  int64_t count = 1;
  for (int i = 0; i < t->rank; i++)
    count *= t->axes[i].extent;
  return count;
}

static void make_dense(Transfer *t, int side) {
  int64_t stride = 1;
  for (int i = t->rank; i-- > 0;) {
    t->axes[i].strides[side] = stride;
    stride *= t->axes[i].extent;
  }
}

static void remove_axis(Transfer *t, int axis) {
  t->rank--;
  memmove(&t->axes[axis], &t->axes[axis + 1], (size_t)(t->rank - axis) * sizeof(TransferAxis));
}

// The accumulators of a transfer without padding, as the destination of an op.
static NpuWork accumulators_of(const Transfer *t) {
  NpuWork work = {.instruction = {.loop_count = t->rank}, .buffers = {t->buffers[SRAM_SIDE]}};
  InstructionOperand *operand = work.instruction.operands;
  operand->kind = OPERAND_I32;
  operand->address = t->addresses[SRAM_SIDE] * VTA_ACCUMULATOR_BYTES;
  for (int i = 0; i < t->rank; i++) {
    work.instruction.extents[i] = t->axes[i].extent;
    operand->strides[i] = t->axes[i].strides[SRAM_SIDE] * VTA_ACCUMULATOR_BYTES;
  }
  return work;
}

//===--- Padding ---===//

// Gives the whole box, with its padding, the padding's value.
static void fill_box(Legalizer *l, Transfer t) {
  for (int i = 0; i < t.rank; i++) {
    t.axes[i].extent = padded_extent(&t.axes[i]);
    t.axes[i].before = t.axes[i].after = 0;
  }
  int64_t length = tile_count(&t) * vta_tile_bytes(t.kind);
  if (!length)
    return;
  if (t.widens) {
    NpuWork target = accumulators_of(&t);
    vta_fill(l, &target, t.value);
    return;
  }
  Arena scratch = {0};
  NpuWork load = {0};
  vta_load_constant(
      l, &load, memset(arena_alloc(&scratch, (size_t)length, 1), t.value, (size_t)length), length);
  arena_free(&scratch);
  t.buffers[DRAM_SIDE] = load.buffers[1];
  t.addresses[DRAM_SIDE] = load.instruction.operands[1].address / vta_tile_bytes(t.kind);
  make_dense(&t, DRAM_SIDE);
  emit_transfer(l, t);
}

// Writes the padding of one axis, and leaves the rest of the transfer.
static void split_padding(Legalizer *l, Transfer *t, int position) {
  TransferAxis *axis = &t->axes[position];
  Transfer border = *t;
  border.axes[position].before = border.axes[position].after = 0;
  border.axes[position].extent = axis->before;
  fill_box(l, border);
  border.axes[position].extent = axis->after;
  border.addresses[SRAM_SIDE] += (axis->before + axis->extent) * axis->strides[SRAM_SIDE];
  fill_box(l, border);
  t->addresses[SRAM_SIDE] += axis->before * axis->strides[SRAM_SIDE];
  axis->before = axis->after = 0;
}

static bool is_padded(const TransferAxis *axis) { return axis->before || axis->after; }

static bool can_pad(const Transfer *t, const TransferAxis *axis) {
  return !t->value && !t->widens && t->kind != VTA_WEIGHTS &&
         max_i64(axis->before, axis->after) <= VTA_MAX_PAD;
}

//===--- Rows ---===//

static void merge_axes(Transfer *t) {
  for (int i = t->rank; i-- > 1;) {
    TransferAxis *inner = &t->axes[i], *outer = &t->axes[i - 1];
    bool continues = !is_padded(inner);
    for (int side = 0; side < SIDE_COUNT; side++)
      continues &= outer->strides[side] == inner->strides[side] * inner->extent;
    if (!is_padded(outer) && (continues || outer->extent == 1)) {
      inner->extent *= outer->extent;
      remove_axis(t, i - 1);
    }
  }
}

static bool is_one_instruction(const Transfer *t) {
  return t->rank == 1 ||
         (t->rank == 2 && t->axes[0].strides[SRAM_SIDE] == padded_extent(&t->axes[1]) &&
          t->axes[0].strides[DRAM_SIDE] <= VTA_MAX_STRIDE);
}

static void emit_instruction(Legalizer *l, const Transfer *t) {
  bool is_store = t->opcode == OPCODE_STORE;
  int64_t tile = vta_tile_bytes(t->kind);
  const TransferAxis *row = &t->axes[t->rank - 1];
  NpuWork work = {
      .instruction = {.opcode = t->opcode, .loop_count = t->rank - 1, .width = row->extent * tile}};
  Instruction *instruction = &work.instruction;
  for (int side = 0; side < SIDE_COUNT; side++) {
    bool narrows = is_store && side == SRAM_SIDE;
    int64_t bytes = narrows ? VTA_ACCUMULATOR_BYTES : tile;
    int position = is_store ? !side : side;
    work.buffers[position] = t->buffers[side];
    instruction->operands[position] =
        (InstructionOperand){.kind = narrows ? OPERAND_I32 : OPERAND_I8,
                             .address = t->addresses[side] * bytes,
                             .strides = {t->axes[0].strides[side] * bytes}};
  }
  instruction->extents[0] = t->axes[0].extent;
  for (int i = 0; i < t->rank; i++) {
    instruction->padding.before[i] = t->axes[i].before * (&t->axes[i] == row ? tile : 1);
    instruction->padding.after[i] = t->axes[i].after * (&t->axes[i] == row ? tile : 1);
  }
  vta_emit(l, &work);
}

static void emit_transfer(Legalizer *l, Transfer t) {
  merge_axes(&t);
  for (int i = 0; i < t.rank; i++)
    if (is_padded(&t.axes[i]) && !can_pad(&t, &t.axes[i]))
      split_padding(l, &t, i);
  if (is_one_instruction(&t)) {
    emit_instruction(l, &t);
    return;
  }
  split_padding(l, &t, 0);
  TransferAxis outer = t.axes[0];
  remove_axis(&t, 0);
  for (int64_t i = 0; i < outer.extent; i++) {
    emit_transfer(l, t);
    for (int side = 0; side < SIDE_COUNT; side++)
      t.addresses[side] += outer.strides[side];
  }
}

//===--- Bytes into accumulators ---===//

static MlirValue identity_weights(Legalizer *l) {
  if (!l->layer.identity.ptr) {
    int8_t tile[VTA_LANES][VTA_LANES] = {0};
    for (int i = 0; i < VTA_LANES; i++)
      tile[i][i] = 1;
    l->layer.identity = npu_alloc(&l->builder, "identity", MEMORY_WEIGHT, sizeof tile);
    NpuWork load = {.buffers = {l->layer.identity}};
    vta_load_constant(l, &load, tile, sizeof tile);
    vta_emit(l, &load);
  }
  return l->layer.identity;
}

// Only VTA's simulator and its OpenCL design can load bytes as accumulators. Here they are loaded
// as activations, and multiplied by the identity.
static void load_and_widen(Legalizer *l, Transfer t, SramBuffer *buffer) {
  for (int i = 0; i < t.rank; i++)
    split_padding(l, &t, i);
  MlirValue identity = identity_weights(l);
  if (!buffer->staging.ptr)
    buffer->staging = npu_alloc(&l->builder, "staging", MEMORY_ACTIVATION, buffer->bytes);
  Transfer staged = t;
  staged.widens = false;
  staged.buffers[SRAM_SIDE] = buffer->staging;
  make_dense(&staged, SRAM_SIDE);
  emit_transfer(l, staged);

  NpuWork matmul = accumulators_of(&t);
  vta_reset(l, &matmul);
  matmul.instruction.opcode = OPCODE_MATMUL;
  matmul.instruction.matrix.is_transposed = true;
  matmul.instruction.matrix.row_stride = VTA_LANES;
  matmul.buffers[1] = buffer->staging;
  matmul.buffers[2] = identity;
  InstructionOperand *input = &matmul.instruction.operands[1];
  input->address = staged.addresses[SRAM_SIDE] * VTA_LANES;
  for (int i = 0; i < t.rank; i++)
    input->strides[i] = staged.axes[i].strides[SRAM_SIDE] * VTA_LANES;
  vta_emit(l, &matmul);
}

//===--- General transfers ---===//

static void load_table(const Legalizer *l, const NpuWork *work, SramBuffer *table) {
  const Instruction *load = &work->instruction;
  const MlirStringRef *constant = map_get(&l->constants, work->buffers[1].ptr);
  int64_t runs = 1;
  for (int i = 0; i < load->loop_count; i++)
    runs *= load->extents[i];
  for (int64_t run = 0; run < runs; run++) {
    int64_t to = load->operands[0].address, from = load->operands[1].address, rest = run;
    for (int i = load->loop_count; i-- > 0; rest /= load->extents[i]) {
      to += rest % load->extents[i] * load->operands[0].strides[i];
      from += rest % load->extents[i] * load->operands[1].strides[i];
    }
    for (int64_t i = 0; i < load->width; i++)
      table->contents[to + i] = (uint8_t)constant->data[(size_t)(from + i) % constant->length];
  }
}

static int64_t in_tiles(int64_t bytes, int64_t tile_bytes, bool *is_whole) {
  *is_whole &= bytes % tile_bytes == 0;
  return bytes / tile_bytes;
}

static VtaBuffer kind_of(const GeneralOp *op) {
  if (op->work.instruction.opcode == OPCODE_STORE)
    return VTA_OUTPUTS;
  if (op->accumulators[0] && op->accumulators[0]->element_bytes == 4)
    return VTA_ACCUMULATORS;
  return op->work.instruction.operands[0].memory == MEMORY_WEIGHT ? VTA_WEIGHTS : VTA_INPUTS;
}

static bool read_transfer(const GeneralOp *op, Transfer *t) {
  const Instruction *instruction = &op->work.instruction;
  int loops = instruction->loop_count;
  *t = (Transfer){.opcode = instruction->opcode,
                  .kind = kind_of(op),
                  .rank = loops + 1,
                  .value = instruction->padding.value};
  t->widens = op->accumulators[0] && t->kind == VTA_INPUTS;
  int64_t tile = vta_tile_bytes(t->kind);
  bool is_whole = true;
  for (int i = 0; i <= loops; i++) {
    int64_t unit = i == loops ? tile : 1;
    t->axes[i] =
        (TransferAxis){.extent = in_tiles(i == loops ? instruction->width : instruction->extents[i],
                                          unit, &is_whole),
                       .before = in_tiles(instruction->padding.before[i], unit, &is_whole),
                       .after = in_tiles(instruction->padding.after[i], unit, &is_whole),
                       .strides = {1, 1}};
  }
  for (int side = 0; side < SIDE_COUNT; side++) {
    int position = t->opcode == OPCODE_STORE ? !side : side;
    const InstructionOperand *operand = &instruction->operands[position];
    int64_t unit = op->accumulators[position] ? VTA_ACCUMULATOR_BYTES : tile;
    t->buffers[side] = op->work.buffers[position];
    t->addresses[side] = in_tiles(operand->address, unit, &is_whole);
    for (int i = 0; i < loops; i++)
      t->axes[i].strides[side] = in_tiles(operand->strides[i], unit, &is_whole);
  }
  return is_whole;
}

bool vta_legalize_transfer(Legalizer *l, const GeneralOp *op) {
  SramBuffer *destination = op->accumulators[0];
  if (destination && destination->is_table) {
    load_table(l, &op->work, destination);
    return true;
  }
  Transfer t;
  if (!read_transfer(op, &t))
    return vta_refuse(l, "move these bytes, only whole tiles of %d", (int)vta_tile_bytes(t.kind));
  if (!tile_count(&t))
    fill_box(l, t);
  else if (destination && t.widens)
    load_and_widen(l, t, destination);
  else
    emit_transfer(l, t);
  return true;
}
