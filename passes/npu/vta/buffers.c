// Where each buffer of accumulators goes. VTA's ALU overwrites its first source, so a result shares
// the storage of a source whenever no read can tell.
#include "passes/npu/vta/legalize.h"

#include "support/integer.h"

#include <string.h>

enum { FIRST_PARAMETER = 2 }; // of a requantize's operands

static bool is_padded(const Instruction *load) {
  for (int i = 0; i <= load->loop_count; i++)
    if (load->padding.before[i] || load->padding.after[i])
      return true;
  return false;
}

static bool suits_a_table(const Legalizer *l, const NpuWork *work, int position) {
  const Instruction *instruction = &work->instruction;
  if (instruction->opcode == OPCODE_LOAD)
    return map_get(&l->constants, work->buffers[1].ptr) && !is_padded(instruction);
  return instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_REQUANTIZE &&
         position >= FIRST_PARAMETER;
}

static SramBuffer *buffer_of(Legalizer *l, Map *buffers, MlirValue value) {
  SramBuffer *buffer = map_get(buffers, value.ptr);
  if (!buffer) {
    buffer = ARENA_NEW(l->arena, SramBuffer, 1);
    *buffer = (SramBuffer){.value = value,
                           .bytes = shaped_type_bytes(value_type(value)),
                           .first_use = l->ops.count,
                           .is_table = true,
                           .home = buffer};
    map_put(l->arena, buffers, value.ptr, buffer);
    VEC_PUSH(l->arena, &l->buffers, buffer);
  }
  buffer->last_use = l->ops.count;
  return buffer;
}

static bool note_use(Legalizer *l, Map *buffers, GeneralOp *op, int position) {
  const Instruction *instruction = &op->work.instruction;
  const InstructionOperand *operand = &instruction->operands[position];
  bool needs_accumulator =
      instruction->opcode == OPCODE_VECTOR || (instruction->opcode == OPCODE_STORE && position);
  if (operand->memory != MEMORY_ACCUMULATOR)
    return !needs_accumulator ||
           vta_refuse(l, "store from or compute on %s SRAM, only accumulators",
                      memory_name(operand->memory));
  SramBuffer *buffer = op->accumulators[position] =
      buffer_of(l, buffers, op->work.buffers[position]);
  buffer->is_table &= suits_a_table(l, &op->work, position);
  if (instruction->opcode == OPCODE_LOAD)
    return true;
  int64_t element_bytes = operand->kind == OPERAND_I32 ? 4 : 1;
  if (buffer->element_bytes && buffer->element_bytes != element_bytes && !buffer->is_table)
    return vta_refuse(l, "treat 32-bit accumulators as bytes: it stores only 8-bit results");
  buffer->element_bytes = element_bytes;
  return true;
}

// The ALU reaches only the accumulators, so a fill elsewhere becomes a load that is all padding.
static void fill_by_loading(Instruction *fill) {
  const InstructionOperand *result = fill->operands;
  if (fill->opcode != OPCODE_VECTOR || fill->vector.op != VECTOR_FILL ||
      result->memory == MEMORY_ACCUMULATOR || result->kind != OPERAND_I8 ||
      fill->loop_count > MAX_DMA_LOOPS)
    return;
  fill->opcode = OPCODE_LOAD;
  fill->padding.value = (int8_t)fill->operands[1].immediate;
  fill->padding.after[fill->loop_count] = fill->width;
  fill->width = 0;
}

static bool read_ops(Legalizer *l) {
  Map buffers = {0};
  FOR_EACH_OP (op, op_body(l->function)) {
    GeneralOp general = {.op = op};
    NpuToken token;
    l->current = op;
    if (npu_read_token(op, &token) || (op_is(op, "npu.alloc") && op_int(op, "address", -1) >= 0))
      return op_error(op, "must be placed after --npu-legalize, not before");
    if (!npu_read(op, &general.work))
      continue;
    fill_by_loading(&general.work.instruction);
    for (int i = 0; i < MAX_OPERANDS; i++)
      if (general.work.buffers[i].ptr && !note_use(l, &buffers, &general, i))
        return false;
    VEC_PUSH(l->arena, &l->ops, general);
  }
  return true;
}

//===--- Widening ---===//

static void drop_single_steps(Instruction *instruction) {
  int count = 0;
  for (int loop = 0; loop < instruction->loop_count; loop++) {
    if (instruction->extents[loop] == 1)
      continue;
    for (int i = 0; i < MAX_OPERANDS; i++)
      instruction->operands[i].strides[count] = instruction->operands[i].strides[loop];
    instruction->extents[count++] = instruction->extents[loop];
  }
  instruction->loop_count = count;
}

static bool split_width(const Legalizer *l, Instruction *vector) {
  if (vector->width == VTA_LANES)
    return true;
  if (vector->width % VTA_LANES || vector->loop_count == MAX_LOOPS)
    return vta_refuse(l, "compute on rows of %d elements here, only of 16", (int)vector->width);
  for (InstructionOperand *operand = vector->operands; operand < vector->operands + MAX_OPERANDS;
       operand++)
    operand->strides[vector->loop_count] = operand->is_broadcast          ? 0
                                           : operand->kind == OPERAND_I32 ? VTA_ACCUMULATOR_BYTES
                                           : operand->kind == OPERAND_I8  ? VTA_LANES
                                                                          : 0;
  vector->extents[vector->loop_count++] = vector->width / VTA_LANES;
  vector->width = VTA_LANES;
  return true;
}

static bool widen(Legalizer *l, GeneralOp *op) {
  Instruction *instruction = &op->work.instruction;
  l->current = op->op;
  if (instruction->opcode != OPCODE_LOAD)
    drop_single_steps(instruction);
  if (instruction->opcode == OPCODE_VECTOR && !split_width(l, instruction))
    return false;
  for (int i = 0; i < MAX_OPERANDS; i++) {
    const SramBuffer *buffer = op->accumulators[i];
    InstructionOperand *operand = &instruction->operands[i];
    if (!buffer || buffer->is_table)
      continue;
    int64_t factor = 4 / buffer->element_bytes, all_bits = operand->address *= factor;
    for (int loop = 0; loop < instruction->loop_count; loop++)
      all_bits |= operand->strides[loop] *= factor;
    if (operand->is_broadcast || all_bits % VTA_ACCUMULATOR_BYTES)
      return vta_refuse(l, "address less than a whole row of 16 accumulators");
    if (instruction->opcode != OPCODE_LOAD)
      operand->kind = OPERAND_I32;
  }
  return true;
}

//===--- Sharing ---===//

bool vta_is_commutative(VectorOp op) {
  return op == VECTOR_ADD || op == VECTOR_MULTIPLY || op == VECTOR_MIN || op == VECTOR_MAX;
}

static bool lies_like_the_result(const GeneralOp *op, int source) {
  const Instruction *instruction = &op->work.instruction;
  const InstructionOperand *result = instruction->operands, *operand = result + source;
  return instruction->opcode == OPCODE_VECTOR && op->accumulators[source] &&
         (source == 1 || vta_is_commutative(instruction->vector.op)) &&
         operand->address == result->address &&
         memcmp(operand->strides, result->strides,
                (size_t)instruction->loop_count * sizeof(int64_t)) == 0;
}

bool vta_is_in_place(const GeneralOp *op, int source) {
  return lies_like_the_result(op, source) &&
         op->accumulators[source]->home == op->accumulators[0]->home;
}

// A replay of the ops on one storage, which notes whose value each row holds.
typedef struct {
  const SramBuffer *home;
  const SramBuffer **holders;
  int64_t row_count;
} Replay;

typedef struct {
  const SramBuffer *buffer;
  bool is_write;
  int loop_count;
  int64_t extents[MAX_LOOPS], strides[MAX_LOOPS]; // in rows
} Touch;

static bool touch_rows(const Replay *replay, const Touch *touch, int loop, int64_t row) {
  if (loop < touch->loop_count) {
    for (int64_t i = 0; i < (touch->strides[loop] ? touch->extents[loop] : 1); i++)
      if (!touch_rows(replay, touch, loop + 1, row + (i * touch->strides[loop])))
        return false;
    return true;
  }
  if (row >= replay->row_count)
    return false;
  if (touch->is_write)
    replay->holders[row] = touch->buffer;
  return replay->holders[row] == touch->buffer;
}

// False if a read finds another buffer's value.
static bool touch_operand(const Replay *replay, const GeneralOp *op, int position, bool is_write) {
  const Instruction *instruction = &op->work.instruction;
  const InstructionOperand *operand = &instruction->operands[position];
  Touch touch = {op->accumulators[position], is_write, instruction->loop_count, {0}, {0}};
  if (!touch.buffer || touch.buffer->home != replay->home)
    return true;
  bool is_load = instruction->opcode == OPCODE_LOAD;
  for (int loop = 0; loop < touch.loop_count; loop++) {
    touch.extents[loop] = instruction->extents[loop];
    touch.strides[loop] = operand->strides[loop] / VTA_ACCUMULATOR_BYTES;
  }
  if (is_load || instruction->opcode == OPCODE_STORE) {
    touch.extents[touch.loop_count] = instruction->width;
    touch.strides[touch.loop_count++] = 1;
    for (int loop = 0; is_load && loop < touch.loop_count; loop++)
      touch.extents[loop] += instruction->padding.before[loop] + instruction->padding.after[loop];
    touch.extents[instruction->loop_count] /=
        VTA_LANES * (is_load ? touch.buffer->element_bytes : 1);
  }
  return touch_rows(replay, &touch, 0, operand->address / VTA_ACCUMULATOR_BYTES);
}

// A general op becomes several, so only the source in its place may be read before the write.
static bool replay_op(const Replay *replay, const GeneralOp *op) {
  const Instruction *instruction = &op->work.instruction;
  bool accumulates = instruction->opcode == OPCODE_MATMUL && !instruction->matrix.overwrites;
  int in_place = vta_is_in_place(op, 1) ? 1 : vta_is_in_place(op, 2) ? 2 : 0;
  if (in_place && !touch_operand(replay, op, in_place, false))
    return false;
  if (!touch_operand(replay, op, 0, !accumulates))
    return false;
  for (int source = 1; source < MAX_OPERANDS; source++)
    if (source != in_place && !touch_operand(replay, op, source, false))
      return false;
  return true;
}

static void try_to_share(Legalizer *l, SramBuffer *a, SramBuffer *b) {
  SramBuffer *home = a->first_use <= b->first_use ? a : b, *guest = home == a ? b : a;
  VEC(SramBuffer *) guests = {0};
  for (int i = 0; i < l->buffers.count; i++)
    if (l->buffers.items[i]->home == guest) {
      l->buffers.items[i]->home = home;
      VEC_PUSH(l->arena, &guests, l->buffers.items[i]);
    }
  int64_t room = max_i64(home->room, guest->room), rows = room / VTA_ACCUMULATOR_BYTES;
  int last_use = (int)max_i64(home->last_use, guest->last_use);
  Replay replay = {home, ARENA_NEW(l->arena, const SramBuffer *, rows), rows};
  for (int i = home->first_use; i <= last_use; i++)
    if (!replay_op(&replay, &l->ops.items[i])) {
      for (int k = 0; k < guests.count; k++)
        guests.items[k]->home = guest;
      return;
    }
  home->room = room;
  home->last_use = last_use;
}

static void share_storage(Legalizer *l, Map *tried, bool for_requantize) {
  for (const GeneralOp *op = l->ops.items; op < l->ops.items + l->ops.count; op++)
    for (int source = 1; source <= 2; source++) {
      if (!lies_like_the_result(op, source) || vta_is_in_place(op, 1) || vta_is_in_place(op, 2) ||
          (op->work.instruction.vector.op == VECTOR_REQUANTIZE) != for_requantize)
        continue;
      SramBuffer *pair[] = {op->accumulators[0]->home, op->accumulators[source]->home};
      if (map_get_bytes(tried, (const void *)pair, sizeof pair))
        continue;
      map_put_bytes(l->arena, tried, (const void *)pair, sizeof pair, pair[0]);
      try_to_share(l, pair[0], pair[1]);
    }
}

bool vta_plan_buffers(Legalizer *l) {
  if (!read_ops(l))
    return false;
  for (int i = 0; i < l->buffers.count; i++) {
    SramBuffer *buffer = l->buffers.items[i];
    buffer->element_bytes = max_i64(buffer->element_bytes, 1);
    if (buffer->is_table)
      buffer->contents = ARENA_NEW(l->arena, uint8_t, buffer->bytes);
    else
      buffer->room = round_up(buffer->bytes * 4 / buffer->element_bytes, VTA_ACCUMULATOR_BYTES);
  }
  for (int i = 0; i < l->ops.count; i++)
    if (!widen(l, &l->ops.items[i]))
      return false;
  // Schedules leave no room for the result of a requantize, so those choose first.
  Map tried = {0};
  share_storage(l, &tried, true);
  share_storage(l, &tried, false);
  for (int i = 0; i < l->ops.count; i++)
    for (int k = 0; k < MAX_OPERANDS; k++)
      if (l->ops.items[i].accumulators[k])
        l->ops.items[i].work.buffers[k] = l->ops.items[i].accumulators[k]->home->value;
  return true;
}
