// IR that verifies never crashes a pass. The first line names the passes:
//
//   // npuc-set-target{target=npu},graph-fuse
#include "compiler.h"
#include "token_mutator.h"

#include "passes/pipelines.h"
#include "passes/registry.h"

#include <string.h>

static const char *const targets[] = {"x86-64-v3", "x86-64-v4", "aarch64-dotprod", "npu", "vta",
                                      "opencl",    "cuda"};

// With its newline; 0 if the input has no such line.
static size_t header_size(const uint8_t *data, size_t size) {
  const uint8_t *end = memchr(data, '\n', size);
  return end && end - data > 3 && memcmp(data, "// ", 3) == 0 ? (size_t)(end - data) + 1 : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  size_t header = header_size(data, size);
  Session *session = fresh_session();
  if (!header || !parse_into(session, data, size))
    return -1;
  const char *passes = arena_string(&session->arena, (const char *)data + 3, header - 4);
  succeeded(session_run_passes(session, passes));
  return 0;
}

static const char *draw_pass(Random *random) {
  size_t count = 1;
  while (npuc_passes[count])
    count++;
  return npuc_passes[draw(random, count)]->name;
}

// Part of the pipeline, which takes a module to some stage, and then passes in no sensible order.
static void draw_header(Random *random, Text *header) {
  text_printf(header, "// npuc-set-target{target=%s}", targets[draw(random, COUNT_OF(targets))]);
  size_t style = draw(random, 4);
  const char *rest =
      style ? pipeline_text(header->arena, LEVEL_GRAPH, LEVEL_LLVM, (Placements){0}) : "";
  for (size_t taken = style == 1 ? SIZE_MAX : draw(random, 60); taken && *rest; taken--) {
    size_t length = pipeline_first_length(rest);
    if (style != 2 || draw(random, 8))
      text_printf(header, ",%.*s", (int)length, rest);
    rest += length + (rest[length] == ',');
  }
  for (size_t more = style == 1 ? 0 : 1 + draw(random, 3); more; more--)
    text_printf(header, ",%s", draw_pass(random));
  text_printf(header, "\n");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  Random random = {seed};
  size_t header = header_size(data, size);
  const char *body = (const char *)data + header;
  Arena arena = {0};
  Text mutant = {.arena = &arena};
  if (!header || !draw(&random, 4)) {
    draw_header(&random, &mutant);
    text_append(&mutant, body, size - header);
  } else {
    text_append(&mutant, data, header);
    mutate_tokens(&random, body, size - header, &mutant);
  }
  size = give_mutant(mutant, data, size, room);
  arena_free(&arena);
  return size;
}
