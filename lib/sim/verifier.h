// The static check of a stream. See docs/npu/streams.md.
#pragma once

#include "sim/stream.h"

// Proves that under any timing every instruction is legal, no two race, none reads SRAM that was
// never written, none waits for ever, and no token is left over. The error names the instructions.
NPUC_MUST_USE NpucError *stream_verify(const Stream *stream);
