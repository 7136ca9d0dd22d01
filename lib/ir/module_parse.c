#include "ir/module_parse.h"

#include "bridge/nesting.h"
#include "support/input_limits.h"

#include <ctype.h>
#include <string.h>

typedef struct {
  char opener;
  int operators; // of an index expression, since the last comma
} Bracket;

// It knows just enough of the syntax to follow the parser's recursion.
typedef struct {
  const char *at, *end;
  Bracket open[DEEPEST_NESTING + 2]; // the first stands for the file
  int depth, operators;
  bool follows_number; // or the like, so that a '<' compares
} Scanner;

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

static void scan_word(Scanner *s) {
  const char *start = s->at - 1;
  bool is_number = isdigit((unsigned char)*start);
  for (; s->at < s->end && is_in_word(*s->at); s->at++)
    is_number &= isdigit((unsigned char)*s->at) != 0;
  MlirStringRef word = mlirStringRefCreate(start, (size_t)(s->at - start));
  static const char *const operators[] = {"mod", "floordiv", "ceildiv"};
  for (int i = 0; i < COUNT_OF(operators); i++)
    if (mlirStringRefEqual(word, string_ref(operators[i])))
      count_operator(s);
  s->follows_number = is_number || *start == '%';
}

static void scan_token(Scanner *s) {
  char c = *s->at++;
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
    s->open[++s->depth] = (Bracket){.opener = c};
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
}

static const char *too_deep(Arena *arena, const char *things) {
  return arena_printf(arena, "%s are nested more than %d deep, which is the limit", things,
                      DEEPEST_NESTING);
}

TextExcess find_text_excess(Arena *arena, MlirStringRef source) {
  static const char bytecode[] = "ML\xEFR";
  if (source.length < strlen(bytecode) || memcmp(source.data, bytecode, strlen(bytecode)) == 0)
    return (TextExcess){0};
  Scanner s = {.at = source.data, .end = source.data + source.length};
  while (s.depth <= DEEPEST_NESTING && s.operators <= MOST_INDEX_OPERATORS) {
    if (s.at == s.end)
      return (TextExcess){0};
    scan_token(&s);
  }
  TextExcess excess = {.line = 1};
  for (const char *at = source.data; at < s.at; at++) {
    excess.line += *at == '\n';
    excess.column = *at == '\n' ? 0 : excess.column + 1;
  }
  excess.problem =
      s.depth > DEEPEST_NESTING
          ? too_deep(arena, "brackets")
          : arena_printf(arena, "an index has more than %d operators, which is the limit",
                         MOST_INDEX_OPERATORS);
  return excess;
}

// What bytecode or aliases can build without a bracket. NULL if the module is within the limits.
static const char *module_excess(Arena *arena, MlirOperation module) {
  switch (bridge_measure(module, (BridgeBounds){DEEPEST_NESTING, MOST_ATTRIBUTE_PARTS, MOST_OPS})) {
  case BRIDGE_DEEP_REGIONS:
    return too_deep(arena, "regions");
  case BRIDGE_DEEP_ATTRIBUTE:
    return too_deep(arena, "attributes, types or locations");
  case BRIDGE_LARGE_ATTRIBUTE:
    return arena_printf(arena,
                        "an attribute, a type or a location has more than %d parts once its "
                        "aliases are written out, which is the limit",
                        MOST_ATTRIBUTE_PARTS);
  case BRIDGE_MANY_OPS:
    return arena_printf(arena, "the module has more than %d ops, which is the limit", MOST_OPS);
  default:
    return NULL;
  }
}

MlirModule module_parse(MlirContext context, MlirStringRef source, const char *file_name) {
  Arena arena = {0};
  TextExcess excess = find_text_excess(&arena, source);
  MlirModule module =
      excess.problem ? (MlirModule){NULL} : bridge_parse_module(context, source, file_name);
  if (module.ptr)
    excess.problem = module_excess(&arena, mlirModuleGetOperation(module));
  if (excess.problem)
    ir_error(mlirLocationFileLineColGet(context, string_ref(file_name), (unsigned)excess.line,
                                        (unsigned)excess.column),
             "%s", excess.problem);
  if (module.ptr && (excess.problem || !mlirOperationVerify(mlirModuleGetOperation(module)))) {
    bridge_dismantle(mlirModuleGetOperation(module));
    module = (MlirModule){NULL};
  }
  arena_free(&arena);
  return module;
}
