// The text form of the instruction set "npu":
//
//   load activation[0:64] dram[4096:128] loops=8 width=64
//   add accumulator.i32[0:64] activation.i8[0:16] -3 loops=32 width=16
#include "sim/npu.h"

#include "support/spelling.h"

#include <inttypes.h>
#include <string.h>

static bool any_nonzero(const int64_t *values, int count) {
  for (int i = 0; i < count; i++)
    if (values[i])
      return true;
  return false;
}

static void print_operand(const Instruction *instruction, const InstructionOperand *operand,
                          Text *text) {
  if (operand->kind == OPERAND_IMMEDIATE) {
    text_printf(text, " %" PRId32, operand->immediate);
    return;
  }
  text_printf(text, " %s", memory_name(operand->memory));
  if (instruction->opcode == OPCODE_VECTOR)
    text_printf(text, "%s%s", operand->kind == OPERAND_I8 ? ".i8" : ".i32",
                operand->is_broadcast ? ".broadcast" : "");
  text_printf(text, "[%" PRId64, operand->address);
  if (any_nonzero(operand->strides, instruction->loop_count)) {
    text_printf(text, ":");
    words_print_numbers(text, operand->strides, instruction->loop_count);
  }
  text_printf(text, "]");
}

static void print_padding(const Instruction *load, Text *text) {
  int count = load->loop_count + 1;
  if (!any_nonzero(load->padding.before, count) && !any_nonzero(load->padding.after, count))
    return;
  text_printf(text, " before=");
  words_print_numbers(text, load->padding.before, count);
  text_printf(text, " after=");
  words_print_numbers(text, load->padding.after, count);
  text_printf(text, " value=%d", load->padding.value);
}

void instruction_print(const Instruction *instruction, Text *text) {
  text_printf(text, "%s", instruction_mnemonic(instruction));
  if (instruction->opcode == OPCODE_SYNC) {
    text_printf(text, " %s", engine_name(instruction->engine));
    return;
  }
  for (int i = 0; i < instruction_operand_count(instruction); i++)
    print_operand(instruction, &instruction->operands[i], text);
  if (instruction->loop_count) {
    text_printf(text, " loops=");
    words_print_numbers(text, instruction->extents, instruction->loop_count);
  }
  if (instruction->opcode == OPCODE_MATMUL) {
    text_printf(text, " row_stride=%" PRId64 "%s%s", instruction->matrix.row_stride,
                instruction->matrix.is_transposed ? " transposed" : "",
                instruction->matrix.overwrites ? " overwrite" : "");
    return;
  }
  text_printf(text, " width=%" PRId64, instruction->width);
  if (instruction->opcode == OPCODE_LOAD)
    print_padding(instruction, text);
  if (instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_REQUANTIZE)
    text_printf(text, " zero_point=%" PRId32 " min=%" PRId32 " max=%" PRId32,
                instruction->vector.zero_point, instruction->vector.min, instruction->vector.max);
}

static bool parse_mnemonic(Words *words, Instruction *instruction) {
  Suggestion suggestion = {.typed = words->mnemonic};
  for (int i = 0; i < OPCODE_VECTOR + VECTOR_OP_COUNT; i++) {
    instruction->opcode = i < OPCODE_VECTOR ? (Opcode)i : OPCODE_VECTOR;
    instruction->vector.op = i < OPCODE_VECTOR ? 0 : (VectorOp)(i - OPCODE_VECTOR);
    if (strcmp(words->mnemonic, instruction_mnemonic(instruction)) == 0)
      return true;
    suggestion_offer(&suggestion, instruction_mnemonic(instruction));
  }
  if (suggestion.best)
    words_fail(words, "unknown mnemonic '%s'; did you mean '%s'?", words->mnemonic,
               suggestion.best);
  words_fail(words, "unknown mnemonic '%s'", words->mnemonic);
  return false;
}

// Ends the text at the first `separator`, and returns what followed it, or NULL.
static char *cut(char *text, char separator) {
  char *found = strchr(text, separator);
  if (!found)
    return NULL;
  *found = 0;
  return found + 1;
}

static void parse_type(Words *words, char *type, InstructionOperand *operand) {
  const char *modifier = type ? cut(type, '.') : NULL;
  bool is_wide = type && strcmp(type, "i32") == 0;
  if (!type || (!is_wide && strcmp(type, "i8") != 0) ||
      (modifier && strcmp(modifier, "broadcast") != 0))
    words_fail(words, "a vector operand's memory is followed by .i8 or .i32, and maybe .broadcast");
  operand->kind = is_wide ? OPERAND_I32 : OPERAND_I8;
  operand->is_broadcast = modifier != NULL;
}

static void parse_operand(Words *words, const Instruction *instruction, const char *word,
                          InstructionOperand *operand) {
  char *memory = arena_string(words->arena, word, strlen(word)), *address = cut(memory, '[');
  bool is_vector = instruction->opcode == OPCODE_VECTOR;
  if (!address && is_vector) {
    operand->kind = OPERAND_IMMEDIATE;
    operand->immediate = (int32_t)words_number(words, "an immediate", word, INT32_MIN, INT32_MAX);
    return;
  }
  const char *rest = address ? cut(address, ']') : NULL;
  if (!rest || *rest) {
    words_fail(words, "expected MEMORY[ADDRESS] or MEMORY[ADDRESS:STRIDE,...], not '%s'", word);
    return;
  }
  operand->kind = OPERAND_I8;
  if (is_vector)
    parse_type(words, cut(memory, '.'), operand);
  operand->memory = memory_named(memory);
  if (operand->memory == MEMORY_COUNT)
    words_fail(words, "unknown memory '%s'; there are dram, activation, weight and accumulator",
               memory);
  const char *strides = cut(address, ':');
  operand->address = words_number(words, "an address", address, 0, MAX_DRAM_BYTES);
  int count = words_numbers(words, "a stride", strides, operand->strides, MAX_LOOPS);
  if (strides && count != instruction->loop_count)
    words_fail(words, "'%s' needs a stride for each of the %d loops", word,
               instruction->loop_count);
}

static void parse_padding(Words *words, const Instruction *load, const char *key, int64_t *values) {
  const char *text = words_option(words, key);
  int count = words_numbers(words, key, text, values, MAX_DMA_LOOPS + 1);
  if (text && count != load->loop_count + 1)
    words_fail(words, "%s needs a number for each loop and one for the width", key);
}

static int64_t required_number(Words *words, const char *key) {
  return words_number(words, key, words_option(words, key), 0, MAX_DRAM_BYTES);
}

static void parse_options(Words *words, Instruction *instruction) {
  if (instruction->opcode == OPCODE_MATMUL) {
    instruction->matrix.row_stride = required_number(words, "row_stride");
    instruction->matrix.is_transposed = words_flag(words, "transposed");
    instruction->matrix.overwrites = words_flag(words, "overwrite");
    return;
  }
  instruction->width = required_number(words, "width");
  if (instruction->opcode == OPCODE_LOAD) {
    parse_padding(words, instruction, "before", instruction->padding.before);
    parse_padding(words, instruction, "after", instruction->padding.after);
    instruction->padding.value = (int8_t)words_integer(words, "value", 0, INT8_MIN, INT8_MAX);
  }
  if (instruction->opcode == OPCODE_VECTOR && instruction->vector.op == VECTOR_REQUANTIZE) {
    instruction->vector.zero_point =
        (int32_t)words_integer(words, "zero_point", 0, INT32_MIN, INT32_MAX);
    instruction->vector.min = (int32_t)words_integer(words, "min", INT8_MIN, INT32_MIN, INT32_MAX);
    instruction->vector.max = (int32_t)words_integer(words, "max", INT8_MAX, INT32_MIN, INT32_MAX);
  }
}

void instruction_parse(Words *words, Instruction *instruction) {
  if (!parse_mnemonic(words, instruction))
    return;
  if (instruction->opcode == OPCODE_SYNC) {
    const char *name = words_operand(words);
    instruction->engine = name ? engine_named(name) : ENGINE_COUNT;
    if (instruction->engine == ENGINE_COUNT)
      words_fail(words, "'sync' takes an engine: load, matrix, vector or store");
    return;
  }
  instruction->engine = opcode_engine(instruction->opcode);
  instruction->loop_count =
      words_numbers(words, "loops", words_option(words, "loops"), instruction->extents, MAX_LOOPS);
  int count = instruction_operand_count(instruction);
  for (int i = 0; i < count; i++) {
    const char *word = words_operand(words);
    if (word)
      parse_operand(words, instruction, word, &instruction->operands[i]);
    else
      words_fail(words, "'%s' takes %d operands, the destination first", words->mnemonic, count);
  }
  parse_options(words, instruction);
}
