// A line of a stream's text form: a mnemonic, then operands and options such as `loops=4,8`.
#pragma once

#include "support/text.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const char *key; // NULL for an operand
  const char *text;
  bool is_used;
} Word;

// After a failure the functions below return harmless values.
typedef struct {
  Arena *arena;
  const char *mnemonic; // NULL on an empty line
  VEC(Word) words;
  const char *error; // the first
} Words;

// Spaces part words, except within double quotes, and `#` starts a comment.
Words words_split(Arena *arena, const char *line, size_t length);

void words_fail(Words *words, const char *format, ...) PRINTF_LIKE(2);

// Takes the next operand. NULL when there is none.
const char *words_operand(Words *words);
// Takes the next option with that key. NULL when there is none.
const char *words_option(Words *words, const char *key);
// Takes an operand that is exactly `flag`, if there is one.
bool words_flag(Words *words, const char *flag);

// The value of `text`, which is decimal or starts with 0x. `what` serves the message.
int64_t words_number(Words *words, const char *what, const char *text, int64_t min, int64_t max);
// The same for up to `capacity` numbers between commas. Returns their count: 0 for NULL.
int words_numbers(Words *words, const char *what, const char *text, int64_t *values, int capacity);
// The value of an option, or `absent`.
int64_t words_integer(Words *words, const char *key, int64_t absent, int64_t min, int64_t max);

// Fails if a word has not been taken.
void words_finish(Words *words);

// Appends numbers between commas.
void words_print_numbers(Text *text, const int64_t *values, int count);
// Appends a quoted string that words_split reads back.
void words_print_string(Text *text, const char *string);
