#include "sim/words.h"

#include "support/parse.h"
#include "support/printable.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void words_fail(Words *words, const char *format, ...) {
  if (words->error)
    return;
  va_list arguments;
  va_start(arguments, format);
  words->error = arena_vprintf(words->arena, format, arguments);
  va_end(arguments);
}

static bool is_space(char c) { return c == ' ' || c == '\t'; }

// Starts after a backslash.
static const char *read_escape(Words *words, const char *at, const char *end, Text *text) {
  if (at < end && (*at == '"' || *at == '\\')) {
    text_append(text, at, 1);
    return at + 1;
  }
  bool is_hex = end - at >= 3 && at[0] == 'x' && isxdigit((unsigned char)at[1]) &&
                isxdigit((unsigned char)at[2]);
  char byte = is_hex ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0;
  if (!byte) {
    words_fail(words, "a string's escapes are \\\", \\\\ and \\x01 to \\xff");
    return end;
  }
  text_append(text, &byte, 1);
  return at + 3;
}

// Starts after the opening quote.
static const char *read_string(Words *words, const char *at, const char *end, const char **string) {
  Text text = {.arena = words->arena};
  while (at < end && *at != '"') {
    if (*at == '\\')
      at = read_escape(words, at + 1, end, &text);
    else
      text_append(&text, at++, 1);
  }
  *string = text_string(&text);
  if (at < end)
    return at + 1;
  words_fail(words, "a string has no closing quote");
  return end;
}

static const char *read_word(Words *words, const char *at, const char *end, Word *word) {
  const char *start = at;
  for (; at < end && !is_space(*at) && *at != '#'; at++) {
    if (*at == '"' && at == start)
      return read_string(words, at + 1, end, &word->text);
    if (*at == '=' && !word->key) {
      word->key = arena_string(words->arena, start, (size_t)(at - start));
      start = at + 1;
    }
  }
  word->text = arena_string(words->arena, start, (size_t)(at - start));
  return at;
}

Words words_split(Arena *arena, const char *line, size_t length) {
  Words words = {.arena = arena};
  if (memchr(line, 0, length))
    words_fail(&words, "it holds a zero byte, so this is not UTF-8 text");
  for (const char *at = line, *end = line + length; !words.error && at < end && *at != '#';) {
    if (is_space(*at)) {
      at++;
      continue;
    }
    Word word = {0};
    at = read_word(&words, at, end, &word);
    if (words.mnemonic)
      VEC_PUSH(arena, &words.words, word);
    else if (word.key)
      words_fail(&words, "expected a mnemonic before '%s='", word.key);
    else
      words.mnemonic = word.text;
  }
  return words;
}

// A NULL key finds an operand, and a NULL text any.
static const char *take(Words *words, const char *key, const char *text) {
  for (int i = 0; i < words->words.count; i++) {
    Word *word = &words->words.items[i];
    bool has_key = key && word->key ? strcmp(key, word->key) == 0 : key == word->key;
    if (!word->is_used && has_key && (!text || strcmp(text, word->text) == 0)) {
      word->is_used = true;
      return word->text;
    }
  }
  return NULL;
}

const char *words_operand(Words *words) { return take(words, NULL, NULL); }
const char *words_option(Words *words, const char *key) { return take(words, key, NULL); }
bool words_flag(Words *words, const char *flag) { return take(words, NULL, flag) != NULL; }

static bool parse_number(const char *text, int64_t *value) {
  if (strncmp(text, "0x", 2) != 0 || !isxdigit((unsigned char)text[2]))
    return parse_integer(text, value);
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 16);
  return !*end && !errno;
}

int64_t words_number(Words *words, const char *what, const char *text, int64_t min, int64_t max) {
  int64_t value;
  if (!text)
    words_fail(words, "%s is missing", what);
  else if (!parse_number(text, &value))
    words_fail(words, "%s must be an integer, not '%s'", what, text);
  else if (value < min || value > max)
    words_fail(words, "%s must be from %" PRId64 " to %" PRId64 ", not %s", what, min, max, text);
  else
    return value;
  return min;
}

int words_numbers(Words *words, const char *what, const char *text, int64_t *values, int capacity) {
  int count = 0;
  while (text && count < capacity) {
    size_t length = strcspn(text, ",");
    const char *item = arena_string(words->arena, text, length);
    values[count++] = words_number(words, what, item, 0, INT64_MAX);
    text = text[length] ? text + length + 1 : NULL;
  }
  if (text)
    words_fail(words, "%s takes at most %d numbers", what, capacity);
  return count;
}

int64_t words_integer(Words *words, const char *key, int64_t absent, int64_t min, int64_t max) {
  const char *text = words_option(words, key);
  return text ? words_number(words, key, text, min, max) : absent;
}

void words_finish(Words *words) {
  for (int i = 0; i < words->words.count; i++) {
    const Word *word = &words->words.items[i];
    for (int k = 0; !word->is_used && word->key && k < i; k++)
      if (words->words.items[k].key && strcmp(words->words.items[k].key, word->key) == 0)
        words_fail(words, "the option '%s' is given too often", word->key);
    if (!word->is_used)
      words_fail(words, "'%s' takes no %s'%s%s%s'", words->mnemonic, word->key ? "option " : "",
                 word->key ? word->key : "", word->key ? "=" : "", word->text);
  }
}

void words_print_numbers(Text *text, const int64_t *values, int count) {
  for (int i = 0; i < count; i++)
    text_printf(text, "%s%" PRId64, i ? "," : "", values[i]);
}

void words_print_string(Text *text, const char *string) {
  text_printf(text, "\"");
  for (const char *end = string + strlen(string); string < end;) {
    size_t length = printable_character_bytes(string, (size_t)(end - string));
    unsigned char byte = (unsigned char)*string;
    if (!length) {
      text_printf(text, "\\x%02x", byte);
      string++;
      continue;
    }
    text_printf(text, "%s%.*s", byte == '"' || byte == '\\' ? "\\" : "", (int)length, string);
    string += length;
  }
  text_printf(text, "\"");
}
