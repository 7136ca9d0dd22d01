// Command streams, as files or as text: reading, writing, verifying and simulating them.
#include "token_mutator.h"

#include "sim/assembly.h"
#include "sim/simulator.h"
#include "sim/verifier.h"
#include "target/target.h"

#include <string.h>

// A legal stream may rightly take hours, or a terabyte.
enum { MOST_DRAM_BYTES = 1 << 20, MOST_CYCLES = 1 << 17 };

static const Machine *default_machine(void) {
  static Machine machine;
  static bool is_loaded;
  if (!is_loaded)
    require_success(machine_load("npu", NULL, 0, &machine), "the default machine loads");
  is_loaded = true;
  return &machine;
}

static void check_forms(Arena *arena, const Stream *stream) {
  Text file = {.arena = arena}, text = {.arena = arena}, other = {.arena = arena};
  Stream again;
  stream_write(stream, &file);
  require_success(stream_parse(arena, file.bytes, file.length, &again), "a written stream is read");
  if (!succeeded(stream_disassemble(stream, &text)))
    return;
  require_success(stream_assemble(arena, text.bytes, text.length, default_machine(), &again),
                  "a disassembled stream assembles");
  stream_write(&again, &other);
  require_same(file, other, "a disassembled stream assembles to the same file");
}

// Empty if the stream does not run.
static Text image_after(Arena *arena, const Stream *stream, TimingOptions options) {
  size_t size = (size_t)stream->dram_bytes;
  char *image = arena_alloc(arena, size + 1, 1);
  if (stream->data_bytes)
    memcpy(image + stream->data_address, stream->data, (size_t)stream->data_bytes);
  bool has_run = succeeded(stream_run(arena, stream, (uint8_t *)image, options, &(Timing){0}));
  return has_run ? (Text){arena, image, size, size} : (Text){.arena = arena};
}

static void check_runs(Arena *arena, const Stream *stream) {
  Timing timing;
  bool is_timed = succeeded(stream_time(arena, stream, (TimingOptions){0}, &timing));
  if (is_timed && timing.total.cycles > MOST_CYCLES)
    return;
  bool is_verified = succeeded(stream_verify(stream));
  require(is_timed || !is_verified, "a stream that verifies is legal and does not deadlock");
  if (!is_timed || stream->dram_bytes > MOST_DRAM_BYTES)
    return;
  Text image = image_after(arena, stream, (TimingOptions){0});
  if (is_verified)
    require_same(image, image_after(arena, stream, (TimingOptions){true, 1}),
                 "a stream that verifies gives one result under any timing");
}

static bool is_binary(const uint8_t *data, size_t size) {
  return file_starts_with(&(MappedFile){.bytes = data, .size = size}, STREAM_MAGIC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Arena arena = {0};
  Stream stream;
  if (succeeded(is_binary(data, size) ? stream_parse(&arena, data, size, &stream)
                                      : stream_assemble(&arena, (const char *)data, size,
                                                        default_machine(), &stream))) {
    check_forms(&arena, &stream);
    check_runs(&arena, &stream);
  }
  arena_free(&arena);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  // A file states its own length.
  if (is_binary(data, size))
    return LLVMFuzzerMutate(data, size, seed % 4 ? size : room);
  return mutate_text(data, size, room, seed, 8);
}
