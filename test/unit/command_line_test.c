#include "testing.h"

#include "support/command_line.h"

enum { OUTPUT, INPUT, THREADS, EMIT, JSON };

static const CommandOption options[] = {
    [OUTPUT] = {.name = "output",
                .short_name = 'o',
                .value_name = "FILE",
                .help = "where",
                .required = true},
    [INPUT] = {.name = "input", .value_name = "FILE", .help = "what", .repeatable = true},
    [THREADS] =
        {.name = "threads", .value_name = "N", .help = "how many", .minimum = 1, .maximum = 8},
    [EMIT] = {.name = "emit", .value_name = "KIND", .help = "which", .choices = "so,asm"},
    [JSON] = {.name = "json", .help = "how"},
};

static const Command command = {.name = "tool",
                                .usage = "MODEL",
                                .summary = "Does it.",
                                .options = options,
                                .option_count = COUNT_OF(options),
                                .positional_name = "MODEL",
                                .minimum_positionals = 1,
                                .maximum_positionals = 1,
                                .examples = "tool m -o x\n"};

static CommandLine parse(Arena *arena, const char *words) {
  VEC(char *) argv = {0};
  for (char *rest = arena_printf(arena, "tool %s", words); rest;)
    VEC_PUSH(arena, &argv, strsep(&rest, " "));
  return command_line_parse(arena, &command, argv.count, argv.items);
}

TEST(every_spelling_is_read) {
  Arena arena = {0};
  CommandLine line = parse(&arena, "--input a=1 -o - --input=b=2 --threads=3 --json -- --model");
  assert_int_equal(line.outcome, COMMAND_RUN);
  assert_int_equal(line.options[INPUT].count, 2);
  assert_string_equal(line.options[INPUT].items[0], "a=1");
  assert_string_equal(line.options[INPUT].items[1], "b=2");
  assert_string_equal(command_line_string(&line, OUTPUT, NULL), "-");
  assert_string_equal(command_line_string(&line, EMIT, "so"), "so");
  assert_int_equal(command_line_integer(&line, THREADS, 0), 3);
  assert_true(command_line_has(&line, JSON));
  assert_string_equal(line.positionals.items[0], "--model");
  line = parse(&arena, "m -ofile");
  assert_string_equal(command_line_string(&line, OUTPUT, NULL), "file");
  arena_free(&arena);
}

TEST(misuse_names_the_cause) {
  const char *cases[][2] = {
      {"m -o x --thraeds 2", "unknown option '--thraeds'; did you mean '--threads'?"},
      {"m -output x", "did you mean '--output'?"},
      {"m -o x --banana", "unknown option '--banana'\n"},
      {"m -o", "--output needs a value"},
      {"m -o --json", "--output needs a value"},
      {"m --output=", "--output needs a value"},
      {"m -o x -o y", "--output is given more than once"},
      {"m -o x --json=1", "--json takes no value"},
      {"m -o x --threads 9", "an integer from 1 to 8, not '9'"},
      {"m -o x --threads -1", "an integer from 1 to 8, not '-1'"},
      {"m -o x --emit s", "one of so, asm, not 's'"},
      {"-o x", "MODEL is missing"},
      {"m n -o x", "unexpected argument 'n'"},
      {"m", "--output is required"},
  };
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    CommandLine line = parse(&arena, cases[i][0]);
    assert_int_equal(line.outcome, COMMAND_MISUSE);
    assert_contains(line.text, cases[i][1]);
  }
  arena_free(&arena);
}

TEST(help_and_version_need_nothing_else) {
  Arena arena = {0};
  CommandLine line = parse(&arena, "--banana --help");
  assert_int_equal(line.outcome, COMMAND_INFORM);
  assert_contains(line.text, "  -o, --output FILE         where\n");
  assert_contains(line.text, "Examples:\n  tool m -o x\n");
  assert_string_equal(parse(&arena, "--version").text, "tool " NPUC_VERSION "\n");
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_spelling_is_read),
      cmocka_unit_test(misuse_names_the_cause),
      cmocka_unit_test(help_and_version_need_nothing_else),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
