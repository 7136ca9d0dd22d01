#pragma once

#include <stddef.h>
#include <stdint.h>

// Moves the corner of a row-major array whose sizes are `shape` to the start of its memory, where
// it is dense. No size exceeds its bound. Returns the bytes that the corner takes.
size_t array_compact(void *data, size_t element_bytes, const int64_t *bounds, const int64_t *shape,
                     size_t rank);
