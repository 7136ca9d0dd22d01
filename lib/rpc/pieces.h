// Cutting what is to be sent into pieces that a server may already have.
#pragma once

#include "rpc/protocol.h"

Blob pieces_of_bytes(Arena *arena, const void *bytes, size_t size);

// Of an inspected model's file, which keeps them. A large weight starts and ends a piece, so that
// it makes the same pieces wherever it lies and whatever the code is.
NPUC_MUST_USE NpucError *pieces_of_model(NpucModel *model, Blob *blob);
