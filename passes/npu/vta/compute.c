// Matrix and vector ops in terms of VTA's: reset, GEMM, and min, max, add and shift in place.
#include "passes/npu/vta/legalize.h"

#include "support/integer.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
  BIAS = 2, // the operands of a requantize
  MULTIPLIER,
  SHIFT,
  MAX_REQUANTIZE_SHIFT = 62,
  // Rounding and the zero point join a bias only while it stays below 2^24, so that only a sum
  // within that of the ends of 32 bits could overflow for it.
  FOLDED_BITS = 24,
};

// The accumulators that a series of ALU ops works on. A second operand that is known has `count`
// values: a row for each step of the loops that have `strides`.
typedef struct {
  Legalizer *legalizer;
  NpuWork target;
  int64_t count;
  int64_t strides[MAX_LOOPS];
} AluTarget;

static AluTarget alu_target(Legalizer *l, const NpuWork *work) {
  const Instruction *from = &work->instruction;
  AluTarget alu = {.legalizer = l, .count = VTA_LANES};
  Instruction *to = &alu.target.instruction;
  *to = (Instruction){.opcode = OPCODE_VECTOR, .loop_count = from->loop_count, .width = VTA_LANES};
  for (int loop = 0; loop < from->loop_count; loop++)
    to->extents[loop] = from->extents[loop];
  to->operands[0] = to->operands[1] = from->operands[0];
  alu.target.buffers[0] = alu.target.buffers[1] = work->buffers[0];
  return alu;
}

// The same accumulators, each once.
static NpuWork without_repeats(const NpuWork *work) {
  NpuWork once = *work;
  for (int loop = 0; loop < once.instruction.loop_count; loop++)
    if (!once.instruction.operands[0].strides[loop])
      once.instruction.extents[loop] = 1;
  return once;
}

static InstructionOperand immediate(int64_t value) {
  return (InstructionOperand){.kind = OPERAND_IMMEDIATE, .immediate = (int32_t)value};
}

static void apply(const AluTarget *alu, VectorOp op, InstructionOperand operand, MlirValue buffer) {
  NpuWork work = alu->target;
  work.instruction.vector.op = op;
  work.instruction.operands[2] = operand;
  work.buffers[2] = buffer;
  vta_emit(alu->legalizer, &work);
}

static void apply_parameters(const AluTarget *alu, VectorOp op, const int64_t *values,
                             int64_t count) {
  Legalizer *l = alu->legalizer;
  InstructionOperand operand = {.kind = OPERAND_I32};
  for (int loop = 0; count > VTA_LANES && loop < MAX_LOOPS; loop++)
    operand.strides[loop] = alu->strides[loop];
  apply(alu, op, operand, NO_VALUE);
  uint8_t *bytes = ARENA_NEW(l->arena, uint8_t, 4 * count);
  for (int64_t i = 0; i < 4 * count; i++)
    bytes[i] = (uint8_t)((uint64_t)values[i / 4] >> (i % 4 * 8));
  LegalOp *emitted = &l->layer.ops.items[l->layer.ops.count - 1];
  emitted->parameter_bytes = 4 * count;
  emitted->parameter_offset =
      byte_pool_add(&l->layer.parameters, bytes, 4 * count, VTA_ACCUMULATOR_BYTES);
}

static bool is_immediate(int64_t value) { return value >= INT16_MIN && value <= INT16_MAX; }

static void apply_number(const AluTarget *alu, VectorOp op, int64_t value) {
  int64_t row[VTA_LANES];
  for (int i = 0; i < VTA_LANES; i++)
    row[i] = value;
  if (is_immediate(value))
    apply(alu, op, immediate(value), NO_VALUE);
  else
    apply_parameters(alu, op, row, VTA_LANES);
}

static int64_t least(const AluTarget *alu, const int64_t *values) {
  int64_t result = INT64_MAX;
  for (int64_t i = 0; i < alu->count; i++)
    result = min_i64(result, values[i]);
  return result;
}

static int64_t greatest(const AluTarget *alu, const int64_t *values) {
  int64_t result = INT64_MIN;
  for (int64_t i = 0; i < alu->count; i++)
    result = max_i64(result, values[i]);
  return result;
}

// For an add or a shift, which do nothing with 0.
static void apply_values(const AluTarget *alu, VectorOp op, const int64_t *values) {
  if (least(alu, values) != greatest(alu, values))
    apply_parameters(alu, op, values, alu->count);
  else if (values[0])
    apply_number(alu, op, values[0]);
}

static int64_t *new_values(const AluTarget *alu) {
  return ARENA_NEW(alu->legalizer->arena, int64_t, alu->count);
}

// To the left for a negative distance.
static void shift_by_number(const AluTarget *alu, int64_t distance) {
  for (distance = max_i64(min_i64(distance, 31), -32); distance;) {
    int64_t part = max_i64(min_i64(distance, VTA_MAX_SHIFT), -VTA_MAX_LEFT_SHIFT);
    apply_number(alu, VECTOR_SHIFT, part);
    distance -= part;
  }
}

// Uses up the distances, which are not negative.
static void shift_by_values(const AluTarget *alu, int64_t *distances) {
  int64_t *parts = new_values(alu);
  while (greatest(alu, distances)) {
    // An immediate first, if the rest is then a single shift.
    int64_t excess = greatest(alu, distances) - VTA_MAX_SHIFT;
    bool is_shared = excess > 0 && excess <= least(alu, distances);
    for (int64_t i = 0; i < alu->count; i++) {
      parts[i] = min_i64(is_shared ? excess : distances[i], VTA_MAX_SHIFT);
      distances[i] -= parts[i];
    }
    apply_values(alu, VECTOR_SHIFT, parts);
  }
}

void vta_reset(Legalizer *l, const NpuWork *target) {
  NpuWork once = without_repeats(target), reset = alu_target(l, &once).target;
  reset.instruction.vector.op = VECTOR_FILL;
  reset.instruction.operands[1] = immediate(0);
  reset.buffers[1] = NO_VALUE;
  vta_emit(l, &reset);
}

// Even 0 is added, since a reset does not give the output buffer its result.
void vta_fill(Legalizer *l, const NpuWork *target, int32_t value) {
  NpuWork once = without_repeats(target);
  AluTarget alu = alu_target(l, &once);
  vta_reset(l, target);
  apply_number(&alu, VECTOR_ADD, value);
}

bool vta_legalize_matmul(Legalizer *l, const GeneralOp *op) {
  NpuWork matmul = op->work;
  if (!matmul.instruction.matrix.is_transposed || matmul.instruction.matrix.row_stride != VTA_LANES)
    return vta_refuse(l,
                      "multiply by these weights, only by dense tiles with a row for each output");
  if (matmul.instruction.matrix.overwrites)
    vta_reset(l, &matmul);
  matmul.instruction.matrix.overwrites = false;
  vta_emit(l, &matmul);
  return true;
}

//===--- Requantize ---===//

static bool is_power_of_two(int64_t value) { return value > 0 && !(value & (value - 1)); }

static bool refuse_multiplier(const Legalizer *l, int64_t multiplier) {
  return vta_refuse(l, "multiply by %" PRId64 ": it needs scales that are powers of two",
                    multiplier);
}

static bool is_known(const GeneralOp *op, int position) {
  return !op->accumulators[position] || op->accumulators[position]->is_table;
}

static void span_parameters(AluTarget *alu, const GeneralOp *op) {
  const Instruction *instruction = &op->work.instruction;
  for (int loop = instruction->loop_count - 1; loop >= 0; loop--) {
    bool varies = false;
    for (int position = BIAS; position <= SHIFT; position++)
      varies |= is_known(op, position) && instruction->operands[position].strides[loop];
    if (varies) {
      alu->strides[loop] = 4 * alu->count;
      alu->count *= instruction->extents[loop];
    }
  }
}

// Zeros if it is not known.
static int64_t *parameter_values(const AluTarget *alu, const GeneralOp *op, int position) {
  const Instruction *instruction = &op->work.instruction;
  const InstructionOperand *operand = &instruction->operands[position];
  int64_t *values = new_values(alu), size = operand->kind == OPERAND_I32 ? 4 : 1;
  for (int64_t i = 0; i < alu->count && is_known(op, position); i++) {
    if (!op->accumulators[position]) {
      values[i] = operand->immediate;
      continue;
    }
    int64_t address = operand->address + (operand->is_broadcast ? 0 : i % VTA_LANES * size);
    for (int loop = 0; loop < instruction->loop_count; loop++)
      if (alu->strides[loop])
        address += 4 * i / alu->strides[loop] % instruction->extents[loop] * operand->strides[loop];
    const uint8_t *bytes = op->accumulators[position]->contents + address;
    values[i] = bytes[size - 1] - (bytes[size - 1] > INT8_MAX ? 256 : 0);
    for (int64_t k = size - 2; k >= 0; k--)
      values[i] = (values[i] * 256) + bytes[k];
  }
  return values;
}

// NULL if a sum might overflow, or if the accumulators have no room for what results.
static const int64_t *folded_bias(const AluTarget *alu, const int64_t *bias, const int64_t *shifts,
                                  int64_t zero_point) {
  int64_t *folded = new_values(alu);
  for (int64_t i = 0; i < alu->count; i++) {
    int64_t step = INT64_C(1) << min_i64(shifts[i], FOLDED_BITS + 1);
    folded[i] = bias[i] + (step / 2) + (zero_point * step);
    if (shifts[i] > FOLDED_BITS || llabs(folded[i]) >> FOLDED_BITS)
      return NULL;
  }
  bool needs_room = least(alu, folded) != greatest(alu, folded) || !is_immediate(folded[0]);
  return needs_room && alu->legalizer->layer.free_bytes < 4 * alu->count ? NULL : folded;
}

// Rounds by halting one bit short.
static void scale_down_in_steps(const AluTarget *alu, int64_t *shifts, int64_t zero_point) {
  int64_t *offsets = new_values(alu), *last_shifts = new_values(alu);
  for (int64_t i = 0; i < alu->count; i++) {
    last_shifts[i] = shifts[i] > 0;
    offsets[i] = shifts[i] ? (2 * zero_point) + 1 : zero_point;
    shifts[i] -= last_shifts[i];
  }
  shift_by_values(alu, shifts);
  apply_values(alu, VECTOR_ADD, offsets);
  apply_values(alu, VECTOR_SHIFT, last_shifts);
}

static bool requantize(AluTarget alu, const GeneralOp *op) {
  const Legalizer *l = alu.legalizer;
  const Instruction *instruction = &op->work.instruction;
  int64_t zero_point = instruction->vector.zero_point;
  if (!is_known(op, MULTIPLIER) || !is_known(op, SHIFT))
    return vta_refuse(l, "requantize by a multiplier or a shift that is not a constant");
  if (llabs(zero_point) > UINT8_MAX || instruction->vector.min < INT8_MIN ||
      instruction->vector.max > UINT8_MAX)
    return vta_refuse(l, "requantize to a range of more than 8 bits");
  if (!is_known(op, BIAS))
    apply(&alu, VECTOR_ADD, instruction->operands[BIAS], op->work.buffers[BIAS]);
  span_parameters(&alu, op);
  const int64_t *bias = parameter_values(&alu, op, BIAS);
  const int64_t *multipliers = parameter_values(&alu, op, MULTIPLIER);
  int64_t *shifts = parameter_values(&alu, op, SHIFT);
  for (int64_t i = 0; i < alu.count; i++) {
    if (multipliers[i] && !is_power_of_two(multipliers[i]))
      return refuse_multiplier(l, multipliers[i]);
    // A shift by 32 rounds everything to 0.
    int64_t shift = max_i64(min_i64(shifts[i], MAX_REQUANTIZE_SHIFT), 0);
    shifts[i] =
        multipliers[i] ? min_i64(shift - __builtin_ctzll((uint64_t)multipliers[i]), 32) : 32;
  }

  // --graph-legalize-npu has made that a clamp and a multiply.
  if (least(&alu, shifts) < 0)
    return vta_refuse(l, "requantize by a scale above 1");
  const int64_t *folded = folded_bias(&alu, bias, shifts, zero_point);
  apply_values(&alu, VECTOR_ADD, folded ? folded : bias);
  if (folded)
    shift_by_values(&alu, shifts);
  else
    scale_down_in_steps(&alu, shifts, zero_point);
  apply_number(&alu, VECTOR_MAX, instruction->vector.min);
  apply_number(&alu, VECTOR_MIN, instruction->vector.max);
  return true;
}

//===--- Any vector op ---===//

static int64_t operand_end(const Instruction *instruction, int position) {
  const InstructionOperand *operand = &instruction->operands[position];
  int64_t end = operand->address + VTA_ACCUMULATOR_BYTES;
  for (int loop = 0; loop < instruction->loop_count; loop++)
    end += (instruction->extents[loop] - 1) * operand->strides[loop];
  return end;
}

static bool overlaps_result(const GeneralOp *op, int source) {
  const Instruction *instruction = &op->work.instruction;
  return op->accumulators[source] == op->accumulators[0] &&
         instruction->operands[source].address < operand_end(instruction, 0) &&
         instruction->operands[0].address < operand_end(instruction, source);
}

// Whether the order of the steps could matter, or the first of several ops spoil a source.
static bool check_overlap(const Legalizer *l, const GeneralOp *op, int first) {
  const Instruction *instruction = &op->work.instruction;
  VectorOp kind = instruction->vector.op;
  bool is_in_place = vta_is_in_place(op, first);
  bool is_one_op = is_in_place && (kind == VECTOR_ADD || kind == VECTOR_MIN || kind == VECTOR_MAX);
  for (int loop = 0; loop < instruction->loop_count; loop++)
    if (!instruction->operands[0].strides[loop] && !is_one_op && kind != VECTOR_FILL)
      return vta_refuse(l, "reduce with '%s' in this way", vector_op_name(kind));
  for (int source = 1; source < MAX_OPERANDS; source++) {
    bool is_harmless = source == first ? is_in_place : is_one_op && vta_is_in_place(op, source);
    if (overlaps_result(op, source) && !is_harmless)
      return vta_refuse(l, "compute a result that overlaps a source");
  }
  return true;
}

static bool combine(const AluTarget *alu, const GeneralOp *op, int second) {
  const Legalizer *l = alu->legalizer;
  const InstructionOperand *operand = &op->work.instruction.operands[second];
  VectorOp kind = op->work.instruction.vector.op;
  bool is_native = kind == VECTOR_ADD || kind == VECTOR_MIN || kind == VECTOR_MAX;
  if (operand->kind != OPERAND_IMMEDIATE && !is_native)
    return vta_refuse(l, "%s with a tensor as its second operand", vector_op_name(kind));
  int64_t number = operand->immediate;
  if (operand->kind != OPERAND_IMMEDIATE)
    apply(alu, kind, *operand, op->work.buffers[second]);
  else if (is_native)
    apply_number(alu, kind, number);
  else if (kind == VECTOR_SUBTRACT)
    apply_number(alu, VECTOR_ADD, -number);
  else if (kind == VECTOR_SHIFT)
    shift_by_number(alu, number);
  else if (is_power_of_two(number))
    shift_by_number(alu, -__builtin_ctzll((uint64_t)number));
  else
    return refuse_multiplier(l, number);
  return true;
}

static bool result_fits_a_byte(const GeneralOp *op) {
  const Instruction *instruction = &op->work.instruction;
  VectorOp kind = instruction->vector.op;
  if (kind == VECTOR_REQUANTIZE)
    return instruction->vector.max <= INT8_MAX;
  bool fits =
      kind == VECTOR_FILL || kind == VECTOR_COPY || kind == VECTOR_MIN || kind == VECTOR_MAX;
  for (int source = 1; source < MAX_OPERANDS; source++) {
    int32_t number = instruction->operands[source].immediate;
    fits &= op->accumulators[source] ? op->accumulators[source]->element_bytes == 1
                                     : number >= INT8_MIN && number <= INT8_MAX;
  }
  return fits;
}

bool vta_legalize_vector(Legalizer *l, const GeneralOp *op) {
  const Instruction *instruction = &op->work.instruction;
  VectorOp kind = instruction->vector.op;
  if (kind == VECTOR_MAC || kind == VECTOR_LOOKUP)
    return vta_refuse(l, "do the vector op '%s'", vector_op_name(kind));
  bool swaps = vta_is_commutative(kind) && !vta_is_in_place(op, 1) &&
               (vta_is_in_place(op, 2) || !op->accumulators[1]);
  int first = swaps ? 2 : 1;
  if (!check_overlap(l, op, first))
    return false;

  AluTarget alu = alu_target(l, &op->work);
  if (!op->accumulators[first]) {
    vta_fill(l, &op->work, instruction->operands[first].immediate);
  } else if (!vta_is_in_place(op, first)) {
    vta_reset(l, &op->work);
    apply(&alu, VECTOR_ADD, instruction->operands[first], op->work.buffers[first]);
  }
  if (kind == VECTOR_REQUANTIZE
          ? !requantize(alu, op)
          : kind != VECTOR_FILL && kind != VECTOR_COPY && !combine(&alu, op, swaps ? 1 : 2))
    return false;
  if (op->accumulators[0]->element_bytes == 1 && !result_fits_a_byte(op)) {
    // A byte is held sign-extended.
    NpuWork once = without_repeats(&op->work);
    alu = alu_target(l, &once);
    shift_by_number(&alu, -24);
    shift_by_number(&alu, 24);
  }
  return true;
}
