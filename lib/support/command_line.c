#include "support/command_line.h"

#include "support/file.h"
#include "support/parse.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 96 };

static const CommandOption help_option = {
    .name = "help", .short_name = 'h', .help = "print this help and exit"};
static const CommandOption version_option = {.name = "version",
                                             .help = "print the version and exit"};

typedef struct {
  Arena *arena;
  const Command *command;
  char *const *argv;
  int argc, next;
  CommandLine line;
} Parser;

// The command's rows, then the two that every command has, then NULL.
static const CommandOption *option_at(const Command *command, int index) {
  if (index < command->option_count)
    return &command->options[index];
  if (index == command->option_count)
    return &help_option;
  return index == command->option_count + 1 ? &version_option : NULL;
}

const char *command_option_spelling(Arena *arena, const CommandOption *option) {
  return option->name ? arena_printf(arena, "--%s", option->name)
                      : arena_printf(arena, "-%c", option->short_name);
}

static void append_wrapped(Text *text, const char *words, int indent) {
  int column = indent;
  while (*words) {
    int length = (int)strcspn(words, " ");
    if (column > indent && column + 1 + length > HELP_WIDTH) {
      text_printf(text, "\n%*s", indent, "");
      column = indent;
    }
    text_printf(text, "%s%.*s", column > indent ? " " : "", length, words);
    column += length + (column > indent);
    words += length;
    words += strspn(words, " ");
  }
  text_printf(text, "\n");
}

static void append_option_help(Text *text, const CommandOption *option) {
  size_t start = text->length;
  text_printf(text, "  ");
  if (option->short_name && option->name)
    text_printf(text, "-%c, ", option->short_name);
  text_printf(text, "%s", command_option_spelling(text->arena, option));
  if (option->value_name)
    text_printf(text, " %s", option->value_name);
  int column = (int)(text->length - start);
  if (column + 2 > HELP_COLUMN) {
    text_printf(text, "\n");
    column = 0;
  }
  text_printf(text, "%*s", HELP_COLUMN - column, "");
  append_wrapped(text, option->help, HELP_COLUMN);
}

static const char *help_text(Arena *arena, const Command *command) {
  Text text = {.arena = arena};
  text_printf(&text, "Usage: %s %s\n\n", command->name, command->usage);
  append_wrapped(&text, command->summary, 0);
  text_printf(&text, "\nOptions:\n");
  for (int i = 0; option_at(command, i); i++)
    if (!option_at(command, i)->refusal)
      append_option_help(&text, option_at(command, i));
  if (command->examples)
    text_printf(&text, "\nExamples:\n");
  for (const char *line = command->examples; line && *line;) {
    int length = (int)strcspn(line, "\n");
    text_printf(&text, "%s%.*s\n", length ? "  " : "", length, line);
    line += length + (line[length] != 0);
  }
  return text_string(&text);
}

const char *command_misuse(Arena *arena, const Command *command, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *cause = printable_lines(arena, arena_vprintf(arena, format, arguments));
  va_end(arguments);
  return arena_printf(arena, "%s: error: %s\nUsage: %s %s\nTry '%s --help' for more.\n",
                      command->name, cause, command->name, command->usage, command->name);
}

// Each function below returns the cause of a usage error, or NULL.

static const char *unknown_option(Parser *parser, const char *argument) {
  const char *typed = arena_string(parser->arena, argument, strcspn(argument, "="));
  Suggestion suggestion = {.typed = typed + strspn(typed, "-")};
  for (int i = 0; option_at(parser->command, i); i++)
    if (option_at(parser->command, i)->name && !option_at(parser->command, i)->refusal)
      suggestion_offer(&suggestion, option_at(parser->command, i)->name);
  if (access(argument, F_OK) == 0)
    return arena_printf(parser->arena, "unknown option '%s'; for the file, write './%s'", argument,
                        argument);
  if (!suggestion.best)
    return arena_printf(parser->arena, "unknown option '%s'", typed);
  return arena_printf(parser->arena, "unknown option '%s'; did you mean '--%s'?", typed,
                      suggestion.best);
}

static const char *check_choice(Arena *arena, const CommandOption *option, const char *value) {
  Text listed = {.arena = arena};
  const char *choice;
  size_t length;
  for (const char *rest = option->choices; parse_list_item(&rest, &choice, &length);) {
    if (strlen(value) == length && memcmp(value, choice, length) == 0)
      return NULL;
    text_printf(&listed, "%s%.*s", listed.length ? ", " : "", (int)length, choice);
  }
  return arena_printf(arena, "%s takes one of %s, not '%s'", command_option_spelling(arena, option),
                      text_string(&listed), value);
}

static const char *check_value(Arena *arena, const CommandOption *option, const char *value) {
  if (!value || !*value)
    return arena_printf(arena, "%s needs a value: %s", command_option_spelling(arena, option),
                        option->value_name);
  if (option->needs_file && path_is_standard_output(value))
    return arena_printf(arena,
                        "%s cannot write to standard output, where the results go; give a path",
                        command_option_spelling(arena, option));
  if (option->choices)
    return check_choice(arena, option, value);
  int64_t number;
  if (option->minimum != option->maximum &&
      (!parse_integer(value, &number) || number < option->minimum || number > option->maximum))
    return arena_printf(arena, "%s takes an integer from %" PRId64 " to %" PRId64 ", not '%s'",
                        command_option_spelling(arena, option), option->minimum, option->maximum,
                        value);
  return NULL;
}

static bool has_name(const CommandOption *option, const char *text) {
  size_t length = strcspn(text, "=");
  return option->name && strlen(option->name) == length && memcmp(option->name, text, length) == 0;
}

// The option's index, or -1. `*attached` is a value given in the same argument.
static int find_option(const Command *command, const char *argument, const char **attached) {
  bool is_long = argument[1] == '-';
  for (int i = 0; option_at(command, i); i++) {
    if (has_name(option_at(command, i), argument + 1 + is_long)) {
      const char *equals = strchr(argument, '=');
      *attached = equals ? equals + 1 : NULL;
      // `-output` must not be taken for `-o utput`.
      return is_long ? i : -1;
    }
  }
  for (int i = 0; !is_long && option_at(command, i); i++) {
    const CommandOption *option = option_at(command, i);
    if (option->short_name == argument[1] && (option->value_name || !argument[2])) {
      *attached = argument[2] ? argument + 2 + (argument[2] == '=') : NULL;
      return i;
    }
  }
  return -1;
}

static const char *parse_option(Parser *parser, const char *argument) {
  Arena *arena = parser->arena;
  const char *value = NULL;
  int index = find_option(parser->command, argument, &value);
  if (index < 0)
    return unknown_option(parser, argument);
  const CommandOption *option = option_at(parser->command, index);
  if (option->refusal)
    return option->refusal;
  CommandValues *values = &parser->line.options[index];
  if (!option->value_name) {
    if (value)
      return arena_printf(arena, "%s takes no value", command_option_spelling(arena, option));
    VEC_PUSH(arena, values, "");
    return NULL;
  }
  // An option that follows means that the value was forgotten.
  if (!value && parser->next < parser->argc && strncmp(parser->argv[parser->next], "--", 2) != 0)
    value = parser->argv[parser->next++];
  if (values->count && !option->repeatable)
    return arena_printf(arena, "%s is given more than once",
                        command_option_spelling(arena, option));
  VEC_PUSH(arena, values, value);
  while (option->takes_list && parser->next < parser->argc && parser->argv[parser->next][0] != '-')
    VEC_PUSH(arena, values, parser->argv[parser->next++]);
  return check_value(arena, option, value);
}

// An option that takes a list also takes a positional argument that follows it.
static const char *missing_positional(const Parser *parser) {
  const Command *command = parser->command;
  const char *name = command->positional_name;
  for (int i = 0; i < command->option_count; i++) {
    const CommandValues *values = &parser->line.options[i];
    if (!command->options[i].takes_list || values->count < 2 || !values->items[values->count - 1])
      continue;
    const char *option = command_option_spelling(parser->arena, &command->options[i]);
    return arena_printf(parser->arena,
                        "%s is missing: %s took every argument up to '%s'; put %s before %s", name,
                        option, values->items[values->count - 1], name, option);
  }
  return arena_printf(parser->arena, "%s is missing", name);
}

static const char *check_complete(Parser *parser) {
  const Command *command = parser->command;
  const CommandValues *positionals = &parser->line.positionals;
  if (positionals->count < command->minimum_positionals)
    return missing_positional(parser);
  if (positionals->items && positionals->count > command->maximum_positionals)
    return arena_printf(parser->arena, "unexpected argument '%s'",
                        positionals->items[command->maximum_positionals]);
  for (int i = 0; i < command->option_count; i++)
    if (command->options[i].required && !command_line_has(&parser->line, i))
      return arena_printf(parser->arena, "%s is required",
                          command_option_spelling(parser->arena, &command->options[i]));
  return NULL;
}

CommandLine command_line_parse(Arena *arena, const Command *command, int argc, char *const *argv) {
  Parser parser = {.arena = arena, .command = command, .argv = argv, .argc = argc, .next = 1};
  CommandLine *line = &parser.line;
  line->options = ARENA_NEW(arena, CommandValues, command->option_count + 2);
  const char *first_cause = NULL;
  bool options_ended = false;
  while (parser.next < argc) {
    const char *argument = argv[parser.next++];
    if (options_ended || argument[0] != '-' || !argument[1]) {
      VEC_PUSH(arena, &line->positionals, argument);
    } else if (strcmp(argument, "--") == 0) {
      options_ended = true;
    } else {
      const char *cause = parse_option(&parser, argument);
      first_cause = first_cause ? first_cause : cause;
    }
  }
  first_cause = first_cause ? first_cause : check_complete(&parser);

  if (command_line_has(line, command->option_count)) {
    line->outcome = COMMAND_INFORM;
    line->text = help_text(arena, command);
  } else if (command_line_has(line, command->option_count + 1)) {
    line->outcome = COMMAND_INFORM;
    line->text = arena_printf(arena, "%s %s\n", command->name, NPUC_VERSION);
  } else if (first_cause) {
    line->outcome = COMMAND_MISUSE;
    line->text = command_misuse(arena, command, "%s", first_cause);
  }
  return *line;
}

bool command_line_has(const CommandLine *line, int option) {
  return line->options[option].count > 0;
}

const char *command_line_string(const CommandLine *line, int option, const char *absent) {
  const CommandValues *values = &line->options[option];
  return values->count ? values->items[values->count - 1] : absent;
}

int64_t command_line_integer(const CommandLine *line, int option, int64_t absent) {
  int64_t value;
  return parse_integer(command_line_string(line, option, ""), &value) ? value : absent;
}
