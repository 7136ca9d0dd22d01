// The text form of a stream. See docs/npu/streams.md.
#pragma once

#include "sim/stream.h"

// Appends text that assembles to the same file.
NPUC_MUST_USE NpucError *stream_disassemble(const Stream *stream, Text *text);

// The text's `machine` lines change a copy of `machine`. A fault in a line names its number.
NPUC_MUST_USE NpucError *stream_assemble(Arena *arena, const char *text, size_t length,
                                         const Machine *machine, Stream *stream);
