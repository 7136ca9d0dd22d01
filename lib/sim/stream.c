#include "sim/stream.h"

#include "sim/bytes.h"
#include "sim/machine_numbers.h"
#include "sim/program.h"
#include "support/map.h"

#include <inttypes.h>
#include <string.h>

enum {
  MAGIC_BYTES = sizeof STREAM_MAGIC - 1,
  CHECKSUM_BYTES = 8,
  // With empty names and no nodes.
  MIN_BINDING_BYTES = 24,
  MIN_LAYER_BYTES = 52,
  MIN_STRING_BYTES = 4,
};

static void put_string(Text *file, const char *string) {
  bytes_put(file, strlen(string), 4);
  text_append(file, string, strlen(string));
}

static void put_machine(Text *file, Machine machine) {
  bytes_put(file, machine.isa, 4);
  bytes_put(file, machine.vector.ops, 4);
  for (int i = 0; i < MACHINE_NUMBER_COUNT; i++)
    bytes_put(file, *machine_number(&machine, i), 8);
}

static void put_layer(Text *file, const StreamLayer *layer) {
  put_string(file, layer->name);
  bytes_put(file, layer->first_instruction, 4);
  bytes_put(file, layer->macs, 8);
  for (Memory memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++)
    bytes_put(file, layer->peak_bytes[memory], 8);
  bytes_put(file, layer->node_count, 4);
  for (int i = 0; i < layer->node_count; i++)
    put_string(file, layer->nodes[i]);
}

void stream_write(const Stream *stream, Text *file) {
  size_t start = file->length;
  text_append(file, STREAM_MAGIC, MAGIC_BYTES);
  bytes_put(file, STREAM_VERSION, 8);
  put_machine(file, stream->machine);
  bytes_put(file, stream->dram_bytes, 8);
  bytes_put(file, stream->code_bytes, 8);
  bytes_put(file, stream->data_address, 8);
  bytes_put(file, stream->data_bytes, 8);
  bytes_put(file, stream->binding_count, 4);
  bytes_put(file, stream->layer_count, 4);
  if (stream->code_bytes)
    text_append(file, stream->code, (size_t)stream->code_bytes);
  if (stream->data_bytes)
    text_append(file, stream->data, (size_t)stream->data_bytes);
  for (int i = 0; i < stream->binding_count; i++) {
    const StreamBinding *binding = &stream->bindings[i];
    put_string(file, binding->name);
    bytes_put(file, binding->address, 8);
    bytes_put(file, binding->bytes, 8);
    bytes_put(file, binding->is_output, 4);
  }
  for (int i = 0; i < stream->layer_count; i++)
    put_layer(file, &stream->layers[i]);
  bytes_put(file, hash_bytes(file->bytes + start, file->length - start), CHECKSUM_BYTES);
}

typedef struct {
  Arena *arena;
  ByteReader bytes;
  const char *fault; // other than running out
} Reader;

static int64_t take(Reader *reader, int size) { return (int64_t)bytes_take(&reader->bytes, size); }

// The count of items of at least `item_bytes`, so that it is safe to allocate them.
static int take_count(Reader *reader, int item_bytes) {
  uint64_t count = bytes_take(&reader->bytes, 4);
  reader->bytes.ran_out |= count > INT32_MAX || count > reader->bytes.left / (uint64_t)item_bytes;
  return reader->bytes.ran_out ? 0 : (int)count;
}

static const char *take_string(Reader *reader) {
  size_t length = (size_t)take_count(reader, 1);
  const char *bytes = (const char *)bytes_skip(&reader->bytes, length);
  if (bytes && memchr(bytes, 0, length))
    reader->fault = "a name holds a zero byte";
  return bytes ? arena_string(reader->arena, bytes, length) : "";
}

static void take_machine(Reader *reader, Machine *machine) {
  machine->isa = (Isa)take(reader, 4);
  machine->vector.ops = (unsigned)take(reader, 4);
  for (int i = 0; i < MACHINE_NUMBER_COUNT; i++)
    *machine_number(machine, i) = take(reader, 8);
}

static void take_binding(Reader *reader, StreamBinding *binding) {
  binding->name = take_string(reader);
  binding->address = take(reader, 8);
  binding->bytes = take(reader, 8);
  int64_t direction = take(reader, 4);
  if (direction > 1)
    reader->fault = "a binding is neither an input nor an output";
  binding->is_output = direction;
}

static void take_layer(Reader *reader, StreamLayer *layer) {
  layer->name = take_string(reader);
  layer->first_instruction = (int)take(reader, 4);
  layer->macs = take(reader, 8);
  for (Memory memory = MEMORY_ACTIVATION; memory < MEMORY_COUNT; memory++)
    layer->peak_bytes[memory] = take(reader, 8);
  layer->node_count = take_count(reader, MIN_STRING_BYTES);
  const char **nodes = ARENA_NEW(reader->arena, const char *, layer->node_count);
  for (int i = 0; i < layer->node_count; i++)
    nodes[i] = take_string(reader);
  layer->nodes = nodes;
}

static void take_stream(Reader *reader, Stream *stream) {
  take_machine(reader, &stream->machine);
  stream->dram_bytes = take(reader, 8);
  stream->code_bytes = take(reader, 8);
  stream->data_address = take(reader, 8);
  stream->data_bytes = take(reader, 8);
  stream->binding_count = take_count(reader, MIN_BINDING_BYTES);
  stream->layer_count = take_count(reader, MIN_LAYER_BYTES);
  stream->code = bytes_skip(&reader->bytes, (uint64_t)stream->code_bytes);
  stream->data = bytes_skip(&reader->bytes, (uint64_t)stream->data_bytes);
  StreamBinding *bindings = ARENA_NEW(reader->arena, StreamBinding, stream->binding_count);
  for (int i = 0; i < stream->binding_count; i++)
    take_binding(reader, &bindings[i]);
  StreamLayer *layers = ARENA_NEW(reader->arena, StreamLayer, stream->layer_count);
  for (int i = 0; i < stream->layer_count; i++)
    take_layer(reader, &layers[i]);
  stream->bindings = bindings;
  stream->layers = layers;
}

NpucError *stream_check_version(uint64_t version) {
  if (version >= 1 && version <= STREAM_VERSION)
    return NULL;
  return error_new("the stream has format version %" PRIu64
                   ", and this release reads up to version %d; use a newer npuc",
                   version, STREAM_VERSION);
}

NpucError *stream_parse(Arena *arena, const void *bytes, size_t size, Stream *stream) {
  *stream = (Stream){0};
  Reader reader = {.arena = arena, .bytes = {.next = bytes, .left = size}};
  const uint8_t *magic = bytes_skip(&reader.bytes, MAGIC_BYTES);
  if (!magic || memcmp(magic, STREAM_MAGIC, MAGIC_BYTES) != 0)
    return error_new("not a command stream: it does not start with " STREAM_MAGIC);
  uint64_t version = bytes_take(&reader.bytes, 8);
  NpucError *error = reader.bytes.ran_out ? NULL : stream_check_version(version);
  if (error)
    return error;
  take_stream(&reader, stream);
  uint64_t checksum = bytes_take(&reader.bytes, CHECKSUM_BYTES);
  if (reader.bytes.ran_out)
    return error_new("the stream is truncated or damaged: it ends within its contents");
  if (reader.bytes.left)
    return error_new("the stream is damaged: %" PRIu64 " bytes follow its end", reader.bytes.left);
  if (checksum != hash_bytes(bytes, size - CHECKSUM_BYTES))
    return error_new("the stream is damaged: its checksum is wrong");
  return reader.fault ? error_new("the stream is damaged: %s", reader.fault) : stream_check(stream);
}

static NpucError *check_in_dram(const Stream *stream, int64_t address, int64_t bytes) {
  if (address >= 0 && bytes >= 0 && address <= stream->dram_bytes - bytes)
    return NULL;
  return error_new("its %" PRId64 " bytes at %" PRId64 " lie outside the %" PRId64 " bytes of DRAM",
                   bytes, address, stream->dram_bytes);
}

static NpucError *check_layer(const StreamLayer *layer, int earliest, int instruction_count) {
  if (layer->first_instruction < earliest || layer->first_instruction > instruction_count)
    return error_new("its first instruction must be from %d to %d, not %d", earliest,
                     instruction_count, layer->first_instruction);
  bool is_negative = layer->macs < 0;
  for (Memory memory = 0; memory < MEMORY_COUNT; memory++)
    is_negative |= layer->peak_bytes[memory] < 0;
  return is_negative ? error_new("a count is negative") : NULL;
}

NpucError *stream_check(const Stream *stream) {
  if (stream->dram_bytes < 0 || stream->dram_bytes > MAX_DRAM_BYTES)
    return error_new("the size of DRAM must be from 0 to %" PRId64 ", not %" PRId64, MAX_DRAM_BYTES,
                     stream->dram_bytes);
  Arena arena = {0};
  Program program;
  NpucError *error = program_decode(&arena, stream, &program);
  arena_free(&arena);
  if (!error)
    error = error_wrap(check_in_dram(stream, stream->data_address, stream->data_bytes), "the data");
  for (int i = 0; !error && i < stream->binding_count; i++) {
    const StreamBinding *binding = &stream->bindings[i];
    error = error_wrap(check_in_dram(stream, binding->address, binding->bytes), "binding \"%s\"",
                       binding->name);
  }
  for (int i = 0; !error && i < stream->layer_count; i++) {
    const StreamLayer *layer = &stream->layers[i];
    error = error_wrap(check_layer(layer, i ? layer[-1].first_instruction : 0, program.count),
                       "layer \"%s\"", layer->name);
  }
  return error;
}
