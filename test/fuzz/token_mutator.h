// Changes text a word or a line at a time, so that most of it still parses.
#pragma once

#include "fuzz.h"

// Appends the changed text to `mutant`.
void mutate_tokens(Random *random, const char *text, size_t size, Text *mutant);

// A whole LLVMFuzzerCustomMutator, which leaves one change in `byte_odds` to libFuzzer's own.
size_t mutate_text(uint8_t *data, size_t size, size_t room, unsigned seed, size_t byte_odds);
