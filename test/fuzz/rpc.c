// The decoders of npu-rpc's messages. Nothing is sent, loaded or run. The first byte is a frame's
// type, or 0 for a result, and the rest is the payload.
#include "fuzz.h"

#include "rpc/protocol.h"

#include <string.h>

static void check_frame(Arena *arena, FrameHeader header, const uint8_t *payload) {
  Frame frame;
  if (!succeeded(frame_decode(arena, header, payload, &frame)) || frame.data)
    return;
  Text given = {.arena = arena}, written = {.arena = arena};
  text_append(&given, payload, header.bytes);
  frame_encode(&written, frame);
  require_same(given, written, "a frame has one encoding");
}

static void check_result(Arena *arena, const uint8_t *payload, size_t size) {
  JobResult result;
  const uint8_t *next = payload;
  if (!succeeded(result_decode(arena, &next, &size, &result)))
    return;
  Text given = {.arena = arena}, written = {.arena = arena};
  text_append(&given, payload, (size_t)(next - payload));
  result_encode(&written, result);
  require_same(given, written, "a result has one encoding");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Greeting greeting;
  if (size == sizeof greeting)
    succeeded(greeting_check(memcpy(&greeting, data, size), "client"));
  Arena arena = {0};
  if (size && data[0])
    check_frame(&arena, (FrameHeader){data[0], (uint32_t)size - 1}, data + 1);
  else if (size)
    check_result(&arena, data + 1, size - 1);
  arena_free(&arena);
  return 0;
}
