// A command stream with all that is needed to run it, and its file. See docs/npu/streams.md.
#pragma once

#include "support/text.h"
#include "target/machine.h"

#include <stdbool.h>

enum { STREAM_VERSION = 1 };

#define STREAM_MAGIC "NPUCSTRM"
#define MAX_DRAM_BYTES (INT64_C(1) << 40)

// Where an argument of the launch lies in DRAM.
typedef struct {
  const char *name;
  int64_t address, bytes;
  bool is_output;
} StreamBinding;

// A layer reaches to the next one's first instruction, which is not before its own.
typedef struct {
  const char *name;
  const char *const *nodes;
  int node_count;
  int first_instruction;
  int64_t macs;
  int64_t peak_bytes[MEMORY_COUNT]; // 0 for DRAM
} StreamLayer;

// It owns nothing, and no string is NULL. Every DRAM address counts from the start of its image.
typedef struct {
  Machine machine;
  int64_t dram_bytes;
  const StreamBinding *bindings;
  int binding_count;
  const StreamLayer *layers;
  int layer_count;
  // Constants that the host puts into DRAM, and that the stream never writes.
  const uint8_t *data;
  int64_t data_address, data_bytes;
  // The encoded instructions, which lie outside the image.
  const uint8_t *code;
  int64_t code_bytes;
} Stream;

// Appends the file.
void stream_write(const Stream *stream, Text *file);

// Reads a file and applies stream_check. The data and the code point into `bytes`.
NPUC_MUST_USE NpucError *stream_parse(Arena *arena, const void *bytes, size_t size, Stream *stream);

// Refuses a version, of the file or of the text, that this release does not read.
NPUC_MUST_USE NpucError *stream_check_version(uint64_t version);

// Whether the machine is possible, the tables fit, and the code is a sequence of instructions.
NPUC_MUST_USE NpucError *stream_check(const Stream *stream);
