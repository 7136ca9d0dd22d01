#include "sim/assembly.h"

#include "sim/machine_numbers.h"
#include "sim/program.h"
#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

enum { DATA_BYTES_PER_LINE = 32 };

static void print_machine(const Program *program, Text *text) {
  Machine machine = program->stream->machine;
  text_printf(text, "machine isa=%s", program->set->name);
  const char *previous = "";
  for (int i = 0; i < MACHINE_NUMBER_COUNT; i++) {
    const char *key = machine_number_key(i);
    bool is_new_part = strncmp(key, previous, strcspn(key, ".")) != 0;
    text_printf(text, "%s %s=%" PRId64, is_new_part ? "\nmachine" : "", key,
                *machine_number(&machine, i));
    previous = key;
  }
  text_printf(text, "\nmachine vector.ops=");
  const char *separator = "";
  for (VectorOp op = 0; op < VECTOR_OP_COUNT; op++) {
    if (machine.vector.ops >> op & 1) {
      text_printf(text, "%s%s", separator, vector_op_name(op));
      separator = ",";
    }
  }
  text_printf(text, "\n");
}

static void print_dram(const Stream *stream, Text *text) {
  text_printf(text, "\ndram bytes=%" PRId64 "\n", stream->dram_bytes);
  for (int i = 0; i < stream->binding_count; i++) {
    const StreamBinding *binding = &stream->bindings[i];
    text_printf(text, "%s ", binding->is_output ? "output" : "input");
    words_print_string(text, binding->name);
    text_printf(text, " address=%" PRId64 " bytes=%" PRId64 "\n", binding->address, binding->bytes);
  }
  if (stream->data_address || stream->data_bytes)
    text_printf(text, "data address=%" PRId64 "\n", stream->data_address);
  for (int64_t first = 0; first < stream->data_bytes; first += DATA_BYTES_PER_LINE) {
    text_printf(text, "data");
    for (int64_t i = first; i < min_i64(first + DATA_BYTES_PER_LINE, stream->data_bytes); i++)
      text_printf(text, "%s%02x", i % 4 ? "" : " ", stream->data[i]);
    text_printf(text, "\n");
  }
}

static void print_layer(const StreamLayer *layer, Text *text) {
  text_printf(text, "\nlayer ");
  words_print_string(text, layer->name);
  text_printf(text, " macs=%" PRId64, layer->macs);
  for (Memory memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++)
    if (layer->peak_bytes[memory])
      text_printf(text, " %s_bytes=%" PRId64, memory_name(memory), layer->peak_bytes[memory]);
  for (int i = 0; i < layer->node_count; i++) {
    text_printf(text, " node=");
    words_print_string(text, layer->nodes[i]);
  }
  text_printf(text, "\n");
}

static void print_tokens(const char *key, unsigned engines, Text *text) {
  if (engines)
    text_printf(text, " %s=", key);
  for (; engines; engines &= engines - 1)
    text_printf(text, "%s%s", engine_name(__builtin_ctz(engines)),
                engines & (engines - 1) ? "," : "");
}

static void print_code(const Program *program, Text *text) {
  const Stream *stream = program->stream;
  for (int i = 0, layer = 0; i <= program->count; i++) {
    while (layer < stream->layer_count && stream->layers[layer].first_instruction == i)
      print_layer(&stream->layers[layer++], text);
    if (i == program->count)
      break;
    const Operation *operation = &program->operations[i];
    text_printf(text, "%s", i == 0 && layer == 0 ? "\n" : "");
    program->set->print(operation, text);
    print_tokens("pop", operation->pops, text);
    print_tokens("push", operation->pushes, text);
    text_printf(text, "  # %d\n", i);
  }
}

NpucError *stream_disassemble(const Stream *stream, Text *text) {
  Arena arena = {0};
  Program program;
  NpucError *error = program_decode(&arena, stream, &program);
  if (!error) {
    text_printf(text, "version %d\n", STREAM_VERSION);
    print_machine(&program, text);
    print_dram(stream, text);
    print_code(&program, text);
  }
  arena_free(&arena);
  return error;
}
