// Executes a stream, bit-exactly, in the order that its timing gives.
#pragma once

#include "sim/timing.h"

// `dram` is the image: stream->dram_bytes bytes, which already hold the data section. Of the
// stream it needs only the machine, the code and that size; layers serve the counters. SRAM starts
// as garbage. On failure the image is as it was.
NPUC_MUST_USE NpucError *stream_run(Arena *arena, const Stream *stream, uint8_t *dram,
                                    TimingOptions options, Timing *timing);
