#include "sim/assembly.h"

#include "sim/isa.h"
#include "sim/machine_numbers.h"
#include "support/parse.h"

#include <stdlib.h>
#include <string.h>

// A line's words are freed after it, so what lasts is copied to `arena`.
typedef struct {
  Arena *arena;
  Stream *stream;
  VEC(StreamBinding) bindings;
  VEC(StreamLayer) layers;
  Text data, code;
  int instruction_count;
} Assembler;

static const char *keep(const Assembler *assembler, const char *string) {
  return arena_string(assembler->arena, string, strlen(string));
}

static const char *parse_name(const Assembler *assembler, Words *words) {
  const char *name = words_operand(words);
  if (!name)
    words_fail(words, "'%s' takes a name", words->mnemonic);
  return keep(assembler, name ? name : "");
}

static int64_t parse_size(Words *words, const char *key) {
  return words_number(words, key, words_option(words, key), 0, MAX_DRAM_BYTES);
}

static int engine_bit(const char *name) {
  return engine_named(name) < ENGINE_COUNT ? (int)engine_named(name) : -1;
}

static int vector_op_bit(const char *name) {
  return vector_op_named(name) < VECTOR_OP_COUNT ? (int)vector_op_named(name) : -1;
}

// The bits of the names between commas. `list` may be NULL.
static unsigned parse_set(Words *words, const char *what, const char *list,
                          int (*bit_of)(const char *)) {
  unsigned set = 0;
  const char *item;
  size_t length;
  while (list && parse_list_item(&list, &item, &length)) {
    const char *name = arena_string(words->arena, item, length);
    int bit = bit_of(name);
    if (bit < 0)
      words_fail(words, "unknown %s '%s'", what, name);
    else if (set >> bit & 1)
      words_fail(words, "the %s '%s' is named twice", what, name);
    else
      set |= 1U << bit;
  }
  return set;
}

static void parse_isa(Words *words, const char *name, Machine *machine) {
  for (Isa isa = ISA_NPU; isa <= ISA_VTA; isa++) {
    const InstructionSet *set = instruction_set(isa);
    if (set && strcmp(set->name, name) == 0) {
      machine->isa = isa;
      return;
    }
  }
  words_fail(words, "unknown instruction set '%s'", name);
}

static void parse_machine(Assembler *assembler, Words *words) {
  Machine *machine = &assembler->stream->machine;
  if (assembler->instruction_count)
    words_fail(words, "'machine' must come before the instructions");
  const char *isa = words_option(words, "isa"), *ops = words_option(words, "vector.ops");
  if (isa)
    parse_isa(words, isa, machine);
  if (ops)
    machine->vector.ops = parse_set(words, "vector op", ops, vector_op_bit);
  for (int i = 0; i < MACHINE_NUMBER_COUNT; i++) {
    int64_t *number = machine_number(machine, i);
    *number = words_integer(words, machine_number_key(i), *number, 0, INT64_MAX);
  }
}

static void parse_version(Assembler *assembler, Words *words) {
  (void)assembler;
  int64_t version = words_number(words, "the version", words_operand(words), 1, INT64_MAX);
  NpucError *error = stream_check_version((uint64_t)version);
  if (error)
    words_fail(words, "%s", npuc_error_message(error));
  npuc_error_free(error);
}

static void parse_dram(Assembler *assembler, Words *words) {
  assembler->stream->dram_bytes = parse_size(words, "bytes");
}

static void parse_binding(Assembler *assembler, Words *words) {
  StreamBinding binding = {.name = parse_name(assembler, words),
                           .is_output = strcmp(words->mnemonic, "output") == 0};
  binding.address = parse_size(words, "address");
  binding.bytes = parse_size(words, "bytes");
  VEC_PUSH(assembler->arena, &assembler->bindings, binding);
}

static void parse_data(Assembler *assembler, Words *words) {
  int64_t address = words_integer(words, "address", -1, 0, MAX_DRAM_BYTES);
  if (address >= 0 && assembler->data.length)
    words_fail(words, "there is one data section, so its address must come before its bytes");
  if (address >= 0)
    assembler->stream->data_address = address;
  for (const char *digits; (digits = words_operand(words));) {
    size_t length = strlen(digits);
    if (length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
      words_fail(words, "data is pairs of hexadecimal digits, not '%s'", digits);
    for (size_t i = 0; !words->error && i < length; i += 2) {
      char byte = (char)strtol((char[]){digits[i], digits[i + 1], 0}, NULL, 16);
      text_append(&assembler->data, &byte, 1);
    }
  }
}

static void parse_layer(Assembler *assembler, Words *words) {
  StreamLayer layer = {.name = parse_name(assembler, words),
                       .first_instruction = assembler->instruction_count};
  layer.macs = words_integer(words, "macs", 0, 0, INT64_MAX);
  for (Memory memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++) {
    const char *key = arena_printf(words->arena, "%s_bytes", memory_name(memory));
    layer.peak_bytes[memory] = words_integer(words, key, 0, 0, INT64_MAX);
  }
  const char **nodes = ARENA_NEW(assembler->arena, const char *, words->words.count);
  for (const char *node; (node = words_option(words, "node"));)
    nodes[layer.node_count++] = keep(assembler, node);
  layer.nodes = nodes;
  VEC_PUSH(assembler->arena, &assembler->layers, layer);
}

static void parse_instruction(Assembler *assembler, Words *words) {
  unsigned pops = parse_set(words, "engine", words_option(words, "pop"), engine_bit);
  unsigned pushes = parse_set(words, "engine", words_option(words, "push"), engine_bit);
  instruction_set(assembler->stream->machine.isa)->parse(words, pops, pushes, &assembler->code);
  assembler->instruction_count++;
}

static void parse_line(Assembler *assembler, Words *words) {
  static const struct {
    const char *name;
    void (*parse)(Assembler *, Words *);
  } directives[] = {{"version", parse_version}, {"machine", parse_machine}, {"dram", parse_dram},
                    {"input", parse_binding},   {"output", parse_binding},  {"data", parse_data},
                    {"layer", parse_layer}};
  void (*parse)(Assembler *, Words *) = parse_instruction;
  for (int i = 0; i < COUNT_OF(directives); i++)
    if (strcmp(words->mnemonic, directives[i].name) == 0)
      parse = directives[i].parse;
  parse(assembler, words);
  words_finish(words);
}

static NpucError *parse_lines(Assembler *assembler, const char *text, const char *end) {
  NpucError *error = NULL;
  for (long number = 1; !error && text < end; number++) {
    const char *stop = text;
    while (stop < end && *stop != '\n' && *stop != '\r')
      stop++;
    Arena arena = {0};
    Words words = words_split(&arena, text, (size_t)(stop - text));
    if (words.mnemonic && !words.error)
      parse_line(assembler, &words);
    if (words.error)
      error = error_new("line %ld: %s", number, words.error);
    arena_free(&arena);
    stop += end - stop > 1 && stop[0] == '\r' && stop[1] == '\n';
    text = stop + (stop < end);
  }
  return error;
}

NpucError *stream_assemble(Arena *arena, const char *text, size_t length, const Machine *machine,
                           Stream *stream) {
  *stream = (Stream){.machine = *machine};
  Assembler assembler = {
      .arena = arena, .stream = stream, .data.arena = arena, .code.arena = arena};
  NpucError *error = parse_lines(&assembler, text, text + length);
  if (error)
    return error;
  stream->bindings = assembler.bindings.items;
  stream->binding_count = assembler.bindings.count;
  stream->layers = assembler.layers.items;
  stream->layer_count = assembler.layers.count;
  stream->data = (const uint8_t *)text_string(&assembler.data);
  stream->data_bytes = (int64_t)assembler.data.length;
  stream->code = (const uint8_t *)text_string(&assembler.code);
  stream->code_bytes = (int64_t)assembler.code.length;
  return stream_check(stream);
}
