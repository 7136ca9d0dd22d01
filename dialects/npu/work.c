// The ops that do work, and how an instruction is kept in their attributes.
#include "dialects/npu/internal.h"

#include <assert.h>

// The attribute `places` has these for each operand, and then its strides.
enum { PLACE_KIND, PLACE_BROADCAST, PLACE_OFFSET, PLACE_STRIDES };
_Static_assert(OPERAND_I8 == 1 && OPERAND_I32 == 2 && OPERAND_IMMEDIATE == 3,
               "stored IR holds these numbers");
enum { PADDED_SIDES = 2 * (MAX_DMA_LOOPS + 1) };

#define LOOP_DEFS                                                                                  \
  {"loops", ATTRIBUTE_ANY, false, "The steps of each loop, outermost first."},                     \
      {"places", ATTRIBUTE_ANY, false,                                                             \
       "For each operand: its kind (1 for i8, 2 for i32, 3 for an immediate), whether it is "      \
       "broadcast, its offset or value, and its stride in each loop. Offsets and strides count "   \
       "bytes."}
#define WORK_SYNTAX .verify = verify_work, .parse = parse_work, .print = print_work

// In the order of their opcodes.
static const OpDef ops[] = {
    {.name = "npu.load",
     .summary = "Copies runs of bytes from DRAM to SRAM, and may pad them.",
     .example =
         "npu.load %a[0] by [80], %A[0] by [64] loops [8] width 64 pad [1, 0] [1, 16] with 0\n"
         "    : memref<800xi8, \"activation\">, memref<8x64xi8>",
     .operands = "destination source",
     ATTRIBUTE_DEFS(LOOP_DEFS, {"width", ATTRIBUTE_INT, false, "The bytes of one run."},
                    {"padding", ATTRIBUTE_ANY, true,
                     "The steps before and after each loop's own, and the bytes around a run."},
                    {"value", ATTRIBUTE_INT, true, "The byte that pads."}),
     WORK_SYNTAX},
    {.name = "npu.store",
     .summary = "Copies runs of bytes from SRAM to DRAM. On VTA the source is marked `i32`, and "
                "gives the low byte of each element.",
     .example = "npu.store %C[0], %c[0] width 1024\n"
                "    : memref<16x16xi32>, memref<1024xi8, \"accumulator\">",
     .operands = "destination source",
     ATTRIBUTE_DEFS(LOOP_DEFS, {"width", ATTRIBUTE_INT, false, "The bytes of one run."}),
     WORK_SYNTAX},
    {.name = "npu.matmul",
     .summary = "In each step, multiplies a row of activations by a square tile of weights, and "
                "adds the product to a row of accumulators.",
     .example =
         "npu.matmul overwrite %c[0] by [64], %a[0] by [16], %b[0] loops [16] row_stride 16\n"
         "    : memref<1024xi8, \"accumulator\">, memref<256xi8, \"activation\">,\n"
         "      memref<256xi8, \"weight\">",
     .operands = "accumulators activations weights",
     ATTRIBUTE_DEFS(
         LOOP_DEFS, {"row_stride", ATTRIBUTE_INT, false, "The bytes between a tile's rows."},
         {"overwrite", ATTRIBUTE_BOOL, true,
          "Does not add in the steps where each loop of accumulator stride 0 is at its start."},
         {"transposed", ATTRIBUTE_BOOL, true, "A tile's row holds the weights of one output."}),
     WORK_SYNTAX},
    {.name = "npu.vector",
     .summary = "In each step, applies an op to contiguous elements of SRAM, or to immediates.",
     .example = "npu.vector max i32 %c[0] by [64], i32 %c[0] by [64], 0 loops [16] width 16\n"
                "    : memref<1024xi8, \"accumulator\">, memref<1024xi8, \"accumulator\">",
     .operands = "destination sources...",
     ATTRIBUTE_DEFS(LOOP_DEFS, {"width", ATTRIBUTE_INT, false, "The elements of one step."},
                    {"op", ATTRIBUTE_STRING, false,
                     "`fill`, `copy`, `add`, `subtract`, `multiply`, `mac`, `min`, `max`, `shift`, "
                     "`lookup` or `requantize`."},
                    {"range", ATTRIBUTE_ANY, true,
                     "Of `requantize`: the zero point, and the least and greatest result."}),
     WORK_SYNTAX},
};

const OpTable npu_work_ops = OP_TABLE(ops);

// OPCODE_SYNC for an op that does no work.
static Opcode work_opcode(MlirOperation op) {
  const OpDef *def = op_def(op);
  for (int i = 0; i < COUNT_OF(ops); i++)
    if (def == &ops[i])
      return (Opcode)(OPCODE_LOAD + i);
  return OPCODE_SYNC;
}

static bool is_padded(const Instruction *instruction) {
  for (int i = 0; i <= MAX_DMA_LOOPS; i++)
    if (instruction->padding.before[i] || instruction->padding.after[i])
      return true;
  return false;
}

static MlirAttribute places_attribute(MlirContext context, const Instruction *instruction) {
  int64_t places[MAX_OPERANDS * (PLACE_STRIDES + MAX_LOOPS)];
  int count = 0;
  for (int i = 0; i < MAX_OPERANDS && instruction->operands[i].kind != OPERAND_NONE; i++) {
    const InstructionOperand *operand = &instruction->operands[i];
    bool is_immediate = operand->kind == OPERAND_IMMEDIATE;
    places[count++] = operand->kind;
    places[count++] = !is_immediate && operand->is_broadcast;
    places[count++] = is_immediate ? operand->immediate : operand->address;
    for (int k = 0; k < instruction->loop_count; k++)
      places[count++] = is_immediate ? 0 : operand->strides[k];
  }
  return mlirDenseI64ArrayGet(context, count, places);
}

void work_attributes(MlirContext context, const Instruction *instruction,
                     void (*add)(void *sink, const char *name, MlirAttribute value), void *sink) {
  add(sink, "loops", mlirDenseI64ArrayGet(context, instruction->loop_count, instruction->extents));
  add(sink, "places", places_attribute(context, instruction));
  if (instruction->opcode == OPCODE_MATMUL) {
    add(sink, "row_stride", int_attribute(context, instruction->matrix.row_stride));
    if (instruction->matrix.overwrites)
      add(sink, "overwrite", mlirBoolAttrGet(context, true));
    if (instruction->matrix.is_transposed)
      add(sink, "transposed", mlirBoolAttrGet(context, true));
    return;
  }
  add(sink, "width", int_attribute(context, instruction->width));
  if (instruction->opcode == OPCODE_LOAD && is_padded(instruction)) {
    int64_t sides[PADDED_SIDES];
    for (int i = 0; i < PADDED_SIDES; i++)
      sides[i] = (i % 2 ? instruction->padding.after : instruction->padding.before)[i / 2];
    add(sink, "padding", mlirDenseI64ArrayGet(context, PADDED_SIDES, sides));
    add(sink, "value", int_attribute(context, instruction->padding.value));
  }
  if (instruction->opcode != OPCODE_VECTOR)
    return;
  add(sink, "op", string_attribute(context, vector_op_name(instruction->vector.op)));
  int64_t range[] = {instruction->vector.zero_point, instruction->vector.min,
                     instruction->vector.max};
  if (instruction->vector.op == VECTOR_REQUANTIZE)
    add(sink, "range", mlirDenseI64ArrayGet(context, COUNT_OF(range), range));
}

typedef struct {
  NamedValue items[5]; // no work op has more
  int count;
} WorkAttributes;

static void collect_attribute(void *sink, const char *name, MlirAttribute value) {
  WorkAttributes *attributes = sink;
  attributes->items[attributes->count++] = (NamedValue){name, value};
}

MlirOperation npu_build(Builder *b, const NpuWork *work) {
  Instruction instruction = work->instruction;
  assert(instruction.opcode != OPCODE_SYNC && instruction.loop_count <= MAX_LOOPS);
  MlirValue buffers[MAX_OPERANDS];
  int count = 0;
  for (int i = 0; i < MAX_OPERANDS; i++) {
    if (!work->buffers[i].ptr)
      continue;
    buffers[count++] = work->buffers[i];
    if (instruction.operands[i].kind == OPERAND_NONE)
      instruction.operands[i].kind =
          instruction.opcode == OPCODE_MATMUL && i == 0 ? OPERAND_I32 : OPERAND_I8;
  }
  WorkAttributes attributes = {0};
  work_attributes(b->context, &instruction, collect_attribute, &attributes);
  return IR_OP(b, ops[instruction.opcode - OPCODE_LOAD].name, .operands = buffers,
               .operand_count = count, .attributes = attributes.items,
               .attribute_count = attributes.count);
}

static int64_t item(MlirAttribute array, int position) {
  return mlirDenseI64ArrayGetElement(array, position);
}

// -1 for anything but an array of i64.
static int length(MlirAttribute array) {
  return array.ptr && mlirAttributeIsADenseI64Array(array)
             ? (int)mlirDenseArrayGetNumElements(array)
             : -1;
}

static bool flag(MlirOperation op, const char *name) {
  MlirAttribute value = op_attribute(op, name);
  return value.ptr && mlirBoolAttrGetValue(value);
}

static void read_operands(MlirOperation op, NpuWork *work) {
  MlirAttribute places = op_attribute(op, "places");
  int step = PLACE_STRIDES + work->instruction.loop_count, end = length(places), buffers = 0;
  for (int i = 0, at = 0; at < end; i++, at += step) {
    InstructionOperand *operand = &work->instruction.operands[i];
    operand->kind = (OperandKind)item(places, at + PLACE_KIND);
    if (operand->kind == OPERAND_IMMEDIATE) {
      operand->immediate = (int32_t)item(places, at + PLACE_OFFSET);
      continue;
    }
    work->buffers[i] = op_operand(op, buffers++);
    operand->memory = npu_memory(work->buffers[i]);
    operand->is_broadcast = item(places, at + PLACE_BROADCAST) != 0;
    operand->address = item(places, at + PLACE_OFFSET);
    for (int k = 0; k < work->instruction.loop_count; k++)
      operand->strides[k] = item(places, at + PLACE_STRIDES + k);
  }
}

bool npu_read(MlirOperation op, NpuWork *work) {
  static const Engine engines[] = {[OPCODE_LOAD] = ENGINE_LOAD,
                                   [OPCODE_STORE] = ENGINE_STORE,
                                   [OPCODE_MATMUL] = ENGINE_MATRIX,
                                   [OPCODE_VECTOR] = ENGINE_VECTOR};
  Opcode opcode = work_opcode(op);
  if (opcode == OPCODE_SYNC)
    return false;
  MlirAttribute loops = op_attribute(op, "loops");
  *work = (NpuWork){
      .instruction = {.opcode = opcode, .engine = engines[opcode], .loop_count = length(loops)}};
  Instruction *instruction = &work->instruction;
  for (int i = 0; i < instruction->loop_count; i++)
    instruction->extents[i] = item(loops, i);
  read_operands(op, work);
  if (opcode == OPCODE_MATMUL) {
    instruction->matrix.row_stride = op_int(op, "row_stride", 0);
    instruction->matrix.overwrites = flag(op, "overwrite");
    instruction->matrix.is_transposed = flag(op, "transposed");
    return true;
  }
  instruction->width = op_int(op, "width", 0);
  MlirAttribute sides = opcode == OPCODE_LOAD ? op_attribute(op, "padding") : NO_ATTRIBUTE;
  for (int i = 0; sides.ptr && i < PADDED_SIDES; i++)
    (i % 2 ? instruction->padding.after : instruction->padding.before)[i / 2] = item(sides, i);
  if (sides.ptr)
    instruction->padding.value = (int8_t)op_int(op, "value", 0);
  if (opcode == OPCODE_VECTOR)
    instruction->vector.op = vector_op_named(op_string(op, "op"));
  if (opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_REQUANTIZE) {
    MlirAttribute range = op_attribute(op, "range");
    instruction->vector.zero_point = (int32_t)item(range, 0);
    instruction->vector.min = (int32_t)item(range, 1);
    instruction->vector.max = (int32_t)item(range, 2);
  }
  return true;
}

static bool fits_32_bits(int64_t value) { return value == (int32_t)value; }

static bool verify_places(MlirOperation op, int loop_count) {
  MlirAttribute places = op_attribute(op, "places");
  int step = PLACE_STRIDES + loop_count, end = length(places), buffers = 0;
  bool valid = end > 0 && end % step == 0 && end / step <= MAX_OPERANDS;
  Opcode opcode = work_opcode(op);
  for (int at = 0; valid && at < end; at += step) {
    int64_t kind = item(places, at + PLACE_KIND);
    buffers += kind != OPERAND_IMMEDIATE;
    bool narrows = opcode == OPCODE_STORE && at && kind == OPERAND_I32;
    if (opcode != OPCODE_VECTOR)
      valid = (narrows || kind == (opcode == OPCODE_MATMUL && !at ? OPERAND_I32 : OPERAND_I8)) &&
              !item(places, at + PLACE_BROADCAST);
    else if (kind == OPERAND_IMMEDIATE)
      valid = fits_32_bits(item(places, at + PLACE_OFFSET));
    else
      valid = kind == OPERAND_I8 || kind == OPERAND_I32;
  }
  if (!valid || buffers != op_operand_count(op))
    return op_error(op, "its 'places' do not describe its operands");
  for (int i = 0; i < buffers; i++)
    if (!mlirTypeIsAMemRef(value_type(op_operand(op, i))) ||
        shaped_type_problem(value_type(op_operand(op, i))))
      return op_error(op, "its operands must be buffers of a fixed size");
  return true;
}

bool verify_work_attributes(MlirOperation op) {
  Opcode opcode = work_opcode(op);
  int loop_count = length(op_attribute(op, "loops"));
  int most = opcode == OPCODE_LOAD || opcode == OPCODE_STORE ? MAX_DMA_LOOPS : MAX_LOOPS;
  if (loop_count < 0 || loop_count > most)
    return op_error(op, "takes a list of at most %d loops", most);
  if (!verify_places(op, loop_count))
    return false;
  MlirAttribute sides = op_attribute(op, "padding");
  int64_t value = op_int(op, "value", 0);
  if (sides.ptr && (length(sides) != PADDED_SIDES || value != (int8_t)value))
    return op_error(op, "its padding must be %d counts, and a value of 8 bits", PADDED_SIDES);
  if (opcode != OPCODE_VECTOR)
    return true;
  VectorOp vector_op = vector_op_named(op_string(op, "op"));
  if (vector_op == VECTOR_OP_COUNT)
    return op_error(op, "has the unknown op '%s'", op_string(op, "op"));
  MlirAttribute range = op_attribute(op, "range");
  if (vector_op != VECTOR_REQUANTIZE)
    return !range.ptr || op_error(op, "has a range, which only a requantize has");
  return (length(range) == 3 && fits_32_bits(item(range, 0)) && fits_32_bits(item(range, 1)) &&
          fits_32_bits(item(range, 2)) && item(range, 1) <= item(range, 2)) ||
         op_error(op, "needs a zero point, and a least and a greatest result in that order");
}
