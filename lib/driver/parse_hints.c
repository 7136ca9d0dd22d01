#include "driver/parse_hints.h"

#include "passes/registry.h"
#include "support/spelling.h"

#include <ctype.h>
#include <string.h>

// What follows the prefix, or NULL.
static const char *after(const char *text, const char *prefix) {
  return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Names are compared without the dialect, which would make all of them look alike.
static void suggest_op(Text *text, const DialectDef *dialect, const char *typed) {
  Suggestion suggestion = {.typed = typed};
  Text names = {.arena = text->arena};
  for (const OpTable *const *table = dialect->tables; *table; table++)
    for (int row = 0; row < (*table)->count; row++) {
      const char *name = op_table_row(*table, row)->name + strlen(dialect->name) + 1;
      suggestion_offer(&suggestion, name);
      text_printf(&names, "%s%s", names.length ? ", " : "", name);
    }
  if (suggestion.best)
    text_printf(text, "; did you mean '%s.%s'?", dialect->name, suggestion.best);
  else
    text_printf(text, "; the ops of %s are %s", dialect->name, text_string(&names));
}

// `quoted` begins with the op's name, up to a quote.
static void hint_at_op(Text *text, MlirContext context, const char *quoted) {
  const char *name = arena_string(text->arena, quoted, strcspn(quoted, "'"));
  for (const DialectDef *const *dialect = npuc_dialects; *dialect; dialect++) {
    const char *typed = after(after(name, (*dialect)->name), ".");
    if (!typed)
      continue;
    suggest_op(text, dialect_in(context, *dialect), typed);
    if (after(name, "graph.") || after(name, "schedule."))
      text_printf(text, " (an op of a plugin needs --plugin)");
  }
}

static size_t offset_of(MlirStringRef source, MlirLocation position) {
  size_t offset = 0;
  for (int line = mlirLocationFileLineColRangeGetStartLine(position);
       line > 1 && offset < source.length; offset++)
    line -= source.data[offset] == '\n';
  return offset + (size_t)mlirLocationFileLineColRangeGetStartColumn(position) - 1;
}

static bool continues_name(char c) { return isalnum((unsigned char)c) || (c && strchr("$._-", c)); }

static void hint_at_value(Text *text, MlirStringRef source, size_t start) {
  if (start >= source.length || source.data[start] != '%')
    return;
  size_t end = start + 1;
  while (end < source.length && continues_name(source.data[end]))
    end++;
  const char *name = arena_string(text->arena, source.data + start, end - start);
  text_printf(text, " '%s'", name);
  if (strchr(name, '-'))
    text_printf(text, "; a name may hold '-', so to subtract, put spaces around the minus");
}

void append_parse_hint(Text *text, const char *message, MlirStringRef source,
                       MlirLocation position) {
  const char *custom = after(message, "custom op '");
  const char *generic = after(message, "unregistered operation '");
  if (custom && after(strchr(custom, '\''), "' is unknown"))
    hint_at_op(text, mlirLocationGetContext(position), custom);
  else if (generic)
    hint_at_op(text, mlirLocationGetContext(position), generic);
  else if (strcmp(message, "use of undeclared SSA value name") == 0)
    hint_at_value(text, source, offset_of(source, position));
}
