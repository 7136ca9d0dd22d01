// The text of the ops that do work. An operand is `%buffer[offset] by [strides]`, and strides that
// are left out are 0.
#include "dialects/npu/internal.h"

#include <inttypes.h>

// Returns how many there were.
static int parse_numbers(Parser *parser, int64_t *values, int most, const char *what) {
  int count = 0;
  parse_expect(parser, "[");
  while (parse_next_item(parser, "]", count)) {
    if (count == most)
      parse_error(parser, "there can be at most %d %s", most, what);
    else
      values[count++] = parse_int(parser);
  }
  return count;
}

static int32_t parse_narrow_int(Parser *parser, int64_t value, int bits) {
  int64_t limit = (int64_t)1 << (bits - 1);
  if (value < -limit || value >= limit)
    parse_error(parser, "%" PRId64 " does not fit in %d bits", value, bits);
  return (int32_t)value;
}

static int32_t parse_named_int(Parser *parser, const char *keyword, int bits) {
  parse_expect(parser, keyword);
  return parse_narrow_int(parser, parse_int(parser), bits);
}

// Returns the number of its strides, or -1 when they are left out.
static int parse_place(Parser *parser, Opcode opcode, InstructionOperand *operand,
                       OperandList *buffers) {
  int64_t immediate;
  if (opcode == OPCODE_VECTOR && parse_optional_int(parser, &immediate)) {
    operand->kind = OPERAND_IMMEDIATE;
    operand->immediate = parse_narrow_int(parser, immediate, 32);
    return -1;
  }
  operand->kind = opcode == OPCODE_MATMUL && !buffers->count ? OPERAND_I32 : OPERAND_I8;
  if (opcode == OPCODE_STORE && buffers->count && parse_accept(parser, "i32"))
    operand->kind = OPERAND_I32;
  if (opcode == OPCODE_VECTOR) {
    operand->is_broadcast = parse_accept(parser, "broadcast");
    MlirType element = parse_type(parser);
    if (element.ptr && mlirTypeEqual(element, mlirIntegerTypeGet(parser->context, 32)))
      operand->kind = OPERAND_I32;
    else if (element.ptr && !mlirTypeEqual(element, mlirIntegerTypeGet(parser->context, 8)))
      parse_error(parser, "the elements of a vector op are i8 or i32");
  }
  VEC_PUSH(parser->arena, buffers, parse_operand(parser));
  parse_expect(parser, "[");
  operand->address = parse_int(parser);
  parse_expect(parser, "]");
  return parse_accept(parser, "by") ? parse_numbers(parser, operand->strides, MAX_LOOPS, "strides")
                                    : -1;
}

static void parse_padding(Parser *parser, Instruction *instruction) {
  int before = parse_numbers(parser, instruction->padding.before, MAX_DMA_LOOPS + 1, "counts");
  int after = parse_numbers(parser, instruction->padding.after, MAX_DMA_LOOPS + 1, "counts");
  if (before != instruction->loop_count + 1 || after != before)
    parse_error(parser,
                "padding has a count for each loop and one for the width, before and after");
  instruction->padding.value = (int8_t)parse_named_int(parser, "with", 8);
}

static void add_attribute(void *parser, const char *name, MlirAttribute value) {
  parser_add_attribute(parser, name, value);
}

static void parse_head(Parser *parser, Instruction *instruction) {
  if (instruction->opcode == OPCODE_MATMUL) {
    instruction->matrix.overwrites = parse_accept(parser, "overwrite");
    instruction->matrix.is_transposed = parse_accept(parser, "transposed");
  } else if (instruction->opcode == OPCODE_VECTOR) {
    const char *name = attribute_text(parse_keyword(parser, "a vector op, such as add"));
    instruction->vector.op = name ? vector_op_named(name) : VECTOR_FILL;
    if (instruction->vector.op == VECTOR_OP_COUNT)
      parse_error(parser, "there is no vector op '%s'", name);
  }
}

void parse_work(Parser *parser) {
  const OpDef *row = parser->row;
  Opcode opcode = (Opcode)(OPCODE_LOAD + (row - op_table_row(&npu_work_ops, 0)));
  Instruction instruction = {.opcode = opcode};
  parse_head(parser, &instruction);
  OperandList buffers = {0};
  int stride_counts[MAX_OPERANDS], count = 0;
  do {
    stride_counts[count] = parse_place(parser, opcode, &instruction.operands[count], &buffers);
  } while (++count < MAX_OPERANDS && parse_accept(parser, ","));
  if (parse_accept(parser, "loops"))
    instruction.loop_count = parse_numbers(parser, instruction.extents, MAX_LOOPS, "loops");
  for (int i = 0; i < count; i++)
    if (stride_counts[i] >= 0 && stride_counts[i] != instruction.loop_count)
      parse_error(parser, "operand %d has %d strides for %d loops", i, stride_counts[i],
                  instruction.loop_count);
  parse_expect(parser, opcode == OPCODE_MATMUL ? "row_stride" : "width");
  *(opcode == OPCODE_MATMUL ? &instruction.matrix.row_stride : &instruction.width) =
      parse_int(parser);
  if (opcode == OPCODE_LOAD && parse_accept(parser, "pad"))
    parse_padding(parser, &instruction);
  if (opcode == OPCODE_VECTOR && instruction.vector.op == VECTOR_REQUANTIZE) {
    instruction.vector.zero_point = parse_named_int(parser, "zero_point", 32);
    instruction.vector.min = parse_named_int(parser, "min", 32);
    instruction.vector.max = parse_named_int(parser, "max", 32);
  }
  if (!parser->failed)
    work_attributes(parser->context, &instruction, add_attribute, parser);
  parse_attribute_dictionary(parser);
  parse_operand_types(parser, buffers);
}

static void print_numbers(Printer *printer, const char *before, const int64_t *values, int count) {
  print_text(printer, "%s [", before);
  for (int i = 0; i < count; i++)
    print_text(printer, "%s%" PRId64, i ? ", " : "", values[i]);
  print_text(printer, "]");
}

static void print_place(Printer *printer, const NpuWork *work, int position) {
  const Instruction *instruction = &work->instruction;
  const InstructionOperand *operand = &instruction->operands[position];
  print_text(printer, "%s", position ? ", " : " ");
  if (operand->kind == OPERAND_IMMEDIATE) {
    print_text(printer, "%" PRId32, operand->immediate);
    return;
  }
  if (instruction->opcode == OPCODE_VECTOR ||
      (instruction->opcode == OPCODE_STORE && operand->kind == OPERAND_I32))
    print_text(printer, "%s%s ", operand->is_broadcast ? "broadcast " : "",
               operand->kind == OPERAND_I8 ? "i8" : "i32");
  print_value(printer, work->buffers[position]);
  print_text(printer, "[%" PRId64 "]", operand->address);
  bool moves = false;
  for (int i = 0; i < instruction->loop_count; i++)
    moves |= operand->strides[i] != 0;
  if (moves)
    print_numbers(printer, " by", operand->strides, instruction->loop_count);
}

void print_work(Printer *printer, MlirOperation op) {
  NpuWork work = {0};
  npu_read(op, &work);
  const Instruction *instruction = &work.instruction;
  if (instruction->opcode == OPCODE_VECTOR)
    print_text(printer, " %s", vector_op_name(instruction->vector.op));
  print_text(printer, "%s%s", instruction->matrix.overwrites ? " overwrite" : "",
             instruction->matrix.is_transposed ? " transposed" : "");
  for (int i = 0; i < MAX_OPERANDS && instruction->operands[i].kind != OPERAND_NONE; i++)
    print_place(printer, &work, i);
  if (instruction->loop_count)
    print_numbers(printer, " loops", instruction->extents, instruction->loop_count);
  if (instruction->opcode == OPCODE_MATMUL)
    print_text(printer, " row_stride %" PRId64, instruction->matrix.row_stride);
  else
    print_text(printer, " width %" PRId64, instruction->width);
  if (op_attribute(op, "padding").ptr) {
    print_numbers(printer, " pad", instruction->padding.before, instruction->loop_count + 1);
    print_numbers(printer, "", instruction->padding.after, instruction->loop_count + 1);
    print_text(printer, " with %d", instruction->padding.value);
  }
  if (op_attribute(op, "range").ptr)
    print_text(printer, " zero_point %" PRId32 " min %" PRId32 " max %" PRId32,
               instruction->vector.zero_point, instruction->vector.min, instruction->vector.max);
  print_extra_attributes(printer, op, false);
  print_operand_types(printer, op, 0, op_operand_count(op));
}
