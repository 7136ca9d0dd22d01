#include "ir/excess.h"

#include "bridge/nesting.h"
#include "support/input_limits.h"
#include "support/integer.h"

#include <ctype.h>
#include <string.h>

typedef struct {
  char opener;
  int operators; // of an index expression, since the last comma
} Bracket;

// The size of an attribute or a type with its aliases written out.
typedef struct {
  int depth; // of brackets
  int64_t parts;
} AliasSize;

// A level may take several, as in loc(callsite(...)). find_module_excess counts the levels.
enum { DEEPEST_ALIAS_BRACKETS = 4 * DEEPEST_NESTING };

// It knows just enough of the syntax to follow the parser's recursion.
typedef struct {
  Arena *arena;
  const char *at, *end;
  Bracket open[DEEPEST_NESTING + 2]; // the first stands for the file
  int depth, operators;
  bool follows_number;               // or the like, so that a '<' compares
  bool follows_value, awaits_result; // the latter after "%x#" or "%x:"
  MlirStringRef last_word;
  int axes_depth;        // one more than that of the op whose list of axes is to come; or 0
  Map aliases;           // to their AliasSize
  MlirStringRef defined; // the alias whose definition this is, if any
  AliasSize definition;  // so far
  const char *fault;     // that MLIR would not survive
} Scanner;

static const char *too_deep(Arena *arena, const char *things) {
  return arena_printf(arena, "%s are nested more than %d deep, which is the limit", things,
                      DEEPEST_NESTING);
}

static const char *deep_attribute(Arena *arena) {
  return too_deep(arena, "attributes, types or locations");
}

static const char *large_attribute(Arena *arena) {
  return arena_printf(arena,
                      "an attribute, a type or a location has more than %d parts once its "
                      "aliases are written out, which is the limit",
                      MOST_ATTRIBUTE_PARTS);
}

//===--- Text ---===//

static bool is_in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_$.%", c)); }

static bool take(Scanner *s, char c) {
  bool matches = s->at < s->end && *s->at == c;
  s->at += matches;
  return matches;
}

static void skip_string(Scanner *s) {
  while (s->at < s->end && !take(s, '"') && *s->at != '\n')
    s->at += *s->at == '\\' && s->at + 1 < s->end ? 2 : 1;
}

static void skip_comment(Scanner *s) {
  while (s->at < s->end && *s->at != '\n' && *s->at != '\r')
    s->at++;
}

static void count_operator(Scanner *s) {
  Bracket *inner = &s->open[s->depth];
  // Elsewhere, these are the signs of numbers in one op after another.
  if (inner->opener == '(' || inner->opener == '[') {
    inner->operators++;
    s->operators++;
  }
}

static void end_expression(Scanner *s) {
  s->operators -= s->open[s->depth].operators;
  s->open[s->depth].operators = 0;
}

static void close_bracket(Scanner *s) {
  end_expression(s);
  s->depth -= s->depth > 0;
}

static bool take_token(Scanner *s, char c) {
  for (; s->at < s->end; s->at += s->at < s->end) {
    if (s->end - s->at >= 2 && memcmp(s->at, "//", 2) == 0)
      skip_comment(s);
    else if (!isspace((unsigned char)*s->at))
      break;
  }
  return take(s, c);
}

static bool take_axis(Scanner *s) {
  enum { MOST_DIGITS = 18 }; // that always fit
  take_token(s, '-');
  const char *start = s->at;
  while (s->at < s->end && isdigit((unsigned char)*s->at))
    s->at++;
  return s->at > start && s->at - start <= MOST_DIGITS;
}

static bool take_axes(Scanner *s) {
  if (!take_token(s, '=') || !take_token(s, '['))
    return false;
  if (take_token(s, ']'))
    return true;
  while (take_axis(s))
    if (!take_token(s, ','))
      return take_token(s, ']');
  return false;
}

static bool is_word(MlirStringRef word, const char *text) {
  return mlirStringRefEqual(word, string_ref(text));
}

// The parser of these ops goes on with a null attribute after a bad list.
static void check_axes(Scanner *s, MlirStringRef word) {
  if (is_word(word, "linalg.broadcast") || is_word(word, "linalg.reduce") ||
      is_word(word, "linalg.transpose")) {
    s->axes_depth = s->depth + 1;
  } else if (s->axes_depth == s->depth + 1 &&
             (is_word(word, "dimensions") || is_word(word, "permutation"))) {
    s->axes_depth = 0;
    if (!take_axes(s))
      s->fault = "expected a list of axes in decimal, such as '= [0, 2]'";
  }
}

_Static_assert(MOST_RESULTS == 65536, "scan_word states the limit");

static void scan_word(Scanner *s) {
  const char *start = s->at - 1;
  while (s->at < s->end && is_in_word(*s->at))
    s->at++;
  int64_t number = 0;
  const char *digit = start;
  for (; digit < s->at && isdigit((unsigned char)*digit); digit++)
    number = min_i64((10 * number) + (*digit - '0'), INT32_MAX);
  // The parser makes room for so many before it knows whether there are.
  if (s->awaits_result && number > MOST_RESULTS)
    s->fault = "the limit for an op's results is 65536";
  MlirStringRef word = mlirStringRefCreate(start, (size_t)(s->at - start));
  if (mlirStringRefEqual(word, string_ref("index")) && s->open[s->depth].opener == '<' &&
      mlirStringRefEqual(s->last_word, string_ref("array")))
    s->fault = "an 'array' cannot hold 'index'; use i64";
  s->last_word = word;
  static const char *const operators[] = {"mod", "floordiv", "ceildiv"};
  for (int i = 0; i < COUNT_OF(operators); i++)
    if (mlirStringRefEqual(word, string_ref(operators[i])))
      count_operator(s);
  s->follows_number = digit == s->at || *start == '%';
  check_axes(s, word);
}

static void end_definition(Scanner *s) {
  if (s->defined.length)
    map_put_bytes(s->arena, &s->aliases, s->defined.data, s->defined.length,
                  arena_copy(s->arena, &s->definition, 1, sizeof s->definition));
  s->defined.length = 0;
}

static void use_alias(Scanner *s, MlirStringRef name) {
  const AliasSize *used = map_get_bytes(&s->aliases, name.data, name.length);
  if (!used)
    return;
  s->definition.depth = (int)max_i64(s->definition.depth, s->depth + used->depth);
  s->definition.parts += max_i64(used->parts, 1);
  if (s->definition.depth > DEEPEST_ALIAS_BRACKETS)
    s->fault = deep_attribute(s->arena);
  else if (s->definition.parts > MOST_ATTRIBUTE_PARTS)
    s->fault = large_attribute(s->arena);
}

static const char *after_spaces(const Scanner *s, const char *at) {
  while (at < s->end && isspace((unsigned char)*at))
    at++;
  return at;
}

// After a '#' or a '!'.
static void scan_alias(Scanner *s) {
  const char *start = s->at - 1, *end = s->at;
  while (end < s->end && (is_in_word(*end) || *end == '-'))
    end++;
  MlirStringRef name = mlirStringRefCreate(start, (size_t)(end - start));
  const char *next = after_spaces(s, end);
  if (!s->depth && next < s->end && *next == '=') {
    end_definition(s);
    s->defined = name;
    s->definition = (AliasSize){0};
    s->at = after_spaces(s, next + 1);
  } else if (s->defined.length) {
    use_alias(s, name);
  }
}

static void open_bracket(Scanner *s, char opener) {
  s->open[++s->depth] = (Bracket){.opener = opener};
  s->definition.depth = (int)max_i64(s->definition.depth, s->depth);
}

static void scan_token(Scanner *s) {
  char c = *s->at++;
  if (c == '\n' && !s->depth)
    end_definition(s);
  if (isspace((unsigned char)c) || !c)
    return;
  if (c == '/' && take(s, '/')) {
    skip_comment(s);
    return;
  }
  bool compares = s->follows_number;
  s->follows_number = c == ')';
  if (is_in_word(c)) {
    scan_word(s);
  } else if (c == '"') {
    skip_string(s);
  } else if (c == '(' || c == '[' || c == '{' || (c == '<' && !compares)) {
    open_bracket(s, c);
  } else if (c == '#' || c == '!') {
    scan_alias(s);
  } else if (c == ')' || c == ']' || c == '}') {
    while (s->open[s->depth].opener == '<')
      close_bracket(s);
    close_bracket(s);
  } else if (c == '>' && s->open[s->depth].opener == '<') {
    close_bracket(s);
  } else if (c == ',') {
    end_expression(s);
  } else if (c == '+' || c == '*' || (c == '-' && !take(s, '>'))) {
    count_operator(s);
  }
  s->awaits_result = s->follows_value && (c == '#' || c == ':');
  s->follows_value = c == '%';
}

TextExcess find_text_excess(Arena *arena, MlirStringRef text) {
  Scanner s = {.arena = arena, .at = text.data, .end = text.data + text.length};
  while (s.depth <= DEEPEST_NESTING && s.operators <= MOST_INDEX_OPERATORS && !s.fault) {
    if (s.at == s.end)
      return (TextExcess){0};
    scan_token(&s);
  }
  TextExcess excess = {.line = 1};
  for (const char *at = text.data; at < s.at; at++) {
    excess.line += *at == '\n';
    excess.column = *at == '\n' ? 0 : excess.column + 1;
  }
  if (s.depth > DEEPEST_NESTING)
    excess.problem = too_deep(arena, "brackets");
  else if (s.fault)
    excess.problem = s.fault;
  else
    excess.problem = arena_printf(arena, "an index has more than %d operators, which is the limit",
                                  MOST_INDEX_OPERATORS);
  return excess;
}

//===--- A module ---===//

const char *find_module_excess(Arena *arena, MlirOperation module) {
  switch (bridge_measure(module, (BridgeBounds){DEEPEST_NESTING, MOST_ATTRIBUTE_PARTS, MOST_OPS})) {
  case BRIDGE_DEEP_REGIONS:
    return too_deep(arena, "regions");
  case BRIDGE_DEEP_ATTRIBUTE:
    return deep_attribute(arena);
  case BRIDGE_LARGE_ATTRIBUTE:
    return large_attribute(arena);
  case BRIDGE_MANY_OPS:
    return arena_printf(arena, "the module has more than %d ops, which is the limit", MOST_OPS);
  default:
    return NULL;
  }
}
