#include "token_mutator.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A token is mostly replaced by one of its own kind.
typedef enum { NUMBER, ELEMENT, VALUE, SYMBOL, STRING, TYPE, WORD, MARK, LINE, KIND_COUNT } Kind;

typedef struct {
  size_t start, end;
} Span;

typedef struct {
  Random *random;
  Arena *arena;
  const char *text;
  size_t size;
  VEC(Span) tokens[KIND_COUNT];
} Source;

static const char *const elements[] = {"f32", "f16", "bf16", "f64", "i1",    "i8", "ui8",
                                       "i16", "i32", "ui32", "i64", "index", "i4", "si8"};

static bool is_in_name(char c) { return isalnum((unsigned char)c) || c == '_' || c == '.'; }

static bool is_at(const Source *s, size_t at, const char *prefix) {
  return s->size - at >= strlen(prefix) && memcmp(s->text + at, prefix, strlen(prefix)) == 0;
}

static size_t find(const Source *s, size_t at, char c) {
  const char *found = memchr(s->text + at, c, s->size - at);
  return found ? (size_t)(found - s->text) + 1 : s->size;
}

static void add(Source *s, Kind kind, size_t start, size_t end) {
  VEC_PUSH(s->arena, &s->tokens[kind], (Span){start, end});
}

static size_t scan_name(Source *s, size_t start) {
  size_t end = start + 1;
  while (end < s->size && is_in_name(s->text[end]))
    end++;
  Kind kind = s->text[start] == '%' ? VALUE : s->text[start] == '@' ? SYMBOL : WORD;
  for (int i = 0; i < COUNT_OF(elements); i++)
    if (end - start == strlen(elements[i]) && is_at(s, start, elements[i]))
      kind = ELEMENT;
  if (is_at(s, start, "tensor<") || is_at(s, start, "memref<") || is_at(s, start, "vector<"))
    add(s, TYPE, start, find(s, start, '>'));
  else
    add(s, s->text[start] == '!' ? TYPE : kind, start, end);
  return end;
}

static size_t scan_token(Source *s, size_t start) {
  char c = s->text[start];
  size_t end = start + 1;
  if (isdigit((unsigned char)c)) {
    while (end < s->size && isdigit((unsigned char)s->text[end]))
      end++;
    add(s, NUMBER, start, end);
    return end + is_at(s, end, "x"); // in a shape
  }
  if (isalpha((unsigned char)c) || c == '%' || c == '@' || c == '!')
    return scan_name(s, start);
  if (c == '"')
    end = find(s, end, '"');
  if (!isspace((unsigned char)c))
    add(s, c == '"' ? STRING : MARK, start, end);
  return end;
}

static Span pick(const Source *s, Kind kind) {
  return s->tokens[kind].items[draw(s->random, (size_t)s->tokens[kind].count)];
}

static const char *text_of(const Source *s, Span span) {
  return arena_string(s->arena, s->text + span.start, span.end - span.start);
}

// Names nearby are more often in scope.
static Span pick_near(const Source *s, Kind kind, Span old) {
  Span best = pick(s, kind);
  for (size_t tries = draw(s->random, 12); tries > 0; tries--) {
    Span other = pick(s, kind);
    if (other.start < old.start && (best.start >= old.start || other.start > best.start))
      best = other;
  }
  return best;
}

static const char *replacement_for(const Source *s, Kind kind, Span old) {
  const char *own = text_of(s, old), *other = text_of(s, pick_near(s, kind, old));
  if (kind == NUMBER && draw(s->random, 4))
    return arena_printf(s->arena, "%" PRId64, draw_number(s->random, strtoll(own, NULL, 10)));
  if (kind == ELEMENT)
    return elements[draw(s->random, COUNT_OF(elements))];
  if (kind == TYPE && strchr(own, '<') && !draw(s->random, 3)) {
    static const char *const dimensions[] = {"1x", "0x", "2x", "?x"};
    const char *shape = strchr(own, '<') + 1, *rest = strchr(shape, 'x');
    bool drops = rest && draw(s->random, 2);
    return arena_printf(s->arena, "%.*s%s%s", (int)(shape - own), own,
                        drops ? "" : dimensions[draw(s->random, COUNT_OF(dimensions))],
                        drops ? rest + 1 : shape);
  }
  if (kind < WORD)
    return other;
  size_t choice = draw(s->random, 3);
  return choice == 0 ? "" : choice == 1 ? other : arena_printf(s->arena, "%s%s", own, other);
}

// An item of a list, with the comma before it.
static Span list_item(const Source *s) {
  size_t start = find(s, draw(s->random, s->size), ','), end = start;
  while (end < s->size && !strchr(",)]}>:\n", s->text[end]))
    end++;
  return (Span){start - 1, end};
}

void mutate_tokens(Random *random, const char *text, size_t size, Text *mutant) {
  static const Kind kinds[] = {NUMBER, NUMBER, NUMBER, NUMBER, ELEMENT, VALUE, VALUE, VALUE, SYMBOL,
                               STRING, TYPE,   TYPE,   WORD,   WORD,    MARK,  LINE,  LINE,  LINE};
  if (!size)
    return;
  Source s = {random, mutant->arena, text, .size = size};
  for (size_t at = 0; at < size;)
    at = scan_token(&s, at);
  for (size_t at = 0; at < size; at = find(&s, at, '\n'))
    add(&s, LINE, at, find(&s, at, '\n'));
  Kind kind = kinds[draw(random, COUNT_OF(kinds))];
  kind = s.tokens[kind].count ? kind : LINE;
  bool changes_list = kind == MARK && draw(random, 4);
  Span old = changes_list ? list_item(&s) : pick(&s, kind);
  const char *own = text_of(&s, old);
  const char *new = !changes_list     ? replacement_for(&s, kind, old)
                    : draw(random, 2) ? arena_printf(s.arena, "%s%s", own, own)
                                      : "";
  // A size or a type is mostly stated in several places, which must agree.
  bool is_everywhere = (kind == NUMBER || kind == ELEMENT || kind == TYPE) && draw(random, 3);
  size_t done = 0;
  for (int i = 0; i < (is_everywhere ? s.tokens[kind].count : 1); i++) {
    Span span = is_everywhere ? s.tokens[kind].items[i] : old;
    if (span.start < done || strcmp(text_of(&s, span), own) != 0)
      continue;
    text_append(mutant, text + done, span.start - done);
    text_append(mutant, new, strlen(new));
    done = span.end;
  }
  text_append(mutant, text + done, size - done);
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, unsigned seed, size_t byte_odds) {
  Random random = {seed};
  if (!size || !draw(&random, byte_odds))
    return LLVMFuzzerMutate(data, size, room);
  Arena arena = {0};
  Text mutant = {.arena = &arena};
  mutate_tokens(&random, (const char *)data, size, &mutant);
  size = give_mutant(mutant, data, size, room);
  arena_free(&arena);
  return size;
}
