// What the fuzz targets share. See docs/fuzzing.md.
#pragma once

#include "support/file.h"
#include "support/random.h"
#include "support/text.h"

#include <stdint.h>

// libFuzzer chooses these names. A target defines the first, and may define the second.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// Frees the error. Returns whether there was none.
bool succeeded(NpucError *error);

// These abort, which is how a target reports a fault.
void require(bool condition, const char *promise);
void require_success(NpucError *error, const char *promise);
void require_same(Text a, Text b, const char *promise);

// A path to these bytes, for a reader that takes only files. It lasts until the next call.
const char *as_file(Arena *arena, const void *bytes, size_t size);

// From 0 to count - 1.
size_t draw(Random *random, size_t count);
// A number at which arithmetic tends to go wrong, or one near `old`.
int64_t draw_number(Random *random, int64_t old);

// Replaces a mutator's input by the text if that fits, and returns the input's size.
size_t give_mutant(Text mutant, uint8_t *data, size_t size, size_t room);
