#include "testing.h"
#include "tools/npu-tune/plot.h"
#include "tools/npu-tune/progress.h"

#include <fcntl.h>
#include <sys/ioctl.h>

TEST(a_log_gets_a_few_plain_lines) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  Progress progress = progress_start(stream);
  for (int tenth = 0; tenth <= 3000; tenth++)
    progress_update(&progress, &(ProgressState){tenth / 10.0, 300, tenth, 0, 1.25, "a\033[2J\nb"});
  progress_clear(&progress);
  fclose(stream);
  int lines = 0;
  for (const char *at = text; *at; at++)
    lines += *at == '\n';
  assert_in_range(lines, 19, 21);
  assert_contains(text, "tuning:   5%  0:15 of 5:00  150 trials  gain 1.25x  a?[2J?b\n");
  assert_null(strpbrk(text, "\r\033"));
  free(text);
}

static void assert_terminal_shows(unsigned short columns, const char *expected) {
  int master = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(master >= 0 && !grantpt(master) && !unlockpt(master), "no pseudo-terminal");
  int terminal = open(ptsname(master), O_WRONLY | O_NOCTTY);
  REQUIRE(terminal >= 0, "cannot open the pseudo-terminal");
  FILE *stream = fdopen(terminal, "w");
  REQUIRE(stream && !ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_col = columns}), "no size");
  Progress progress = progress_start(stream);
  progress_update(&progress, &(ProgressState){3725, 0, 1, 4, 0, "a_long_name"});
  progress_clear(&progress);
  fclose(stream);
  char shown[256] = {0};
  for (ssize_t length = 0, count = 1; count > 0; length += count)
    count = read(master, shown + length, sizeof shown - 1 - (size_t)length);
  close(master);
  assert_string_equal(shown, expected);
}

TEST(a_bar_fits_its_terminal) {
  setenv("TERM", "xterm", 1);
  assert_terminal_shows(54,
                        "\r[#####---------------]  25%  1:02:05  1 trial  a_long\033[K\r\033[K");
  assert_terminal_shows(14, "\r 25%  1:02:05\033[K\r\033[K");
}

TEST(a_plot_keeps_names_as_text_and_follows_the_best) {
  Arena arena = {0};
  double costs[] = {4e6, 0, 9e9, 3e6, 3.5e6, 2e6}, failures[] = {0, 0};
  PlotSeries series[] = {{"model", TUNING_NANOSECONDS, 4e6, {costs, 6, 6}},
                         {"<a>&\xFF\x01\xEF\xBF\xBF", TUNING_CYCLES, 4e6, {costs, 6, 6}},
                         {"untried", TUNING_CYCLES, 1, {0}},
                         {"broken", TUNING_CYCLES, 0, {failures, 2, 2}}};
  const char *svg = plot_svg(&arena, "</title><script>", series, COUNT_OF(series));
  assert_contains(svg, "&#60;/title&#62;&#60;script&#62;");
  assert_contains(svg, ">&#60;a&#62;&#38;&#xFFFD;&#xFFFD;&#xFFFD;<");
  assert_contains(svg, "4 to 2 ms, gain 2.00x");
  assert_contains(svg, "4 to 2 million cycles");
  // Steps at the fourth and the sixth trial, on a scale from 1.5 to 4.5 ms.
  assert_contains(svg, "d=\"M60 150.0H644.0V226.0H936.0V302.0H936.0\"");
  assert_contains(svg, "nothing was measured");
  assert_true(!strstr(svg, "untried") && !strstr(svg, "nan") && !strstr(svg, "inf"));
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_log_gets_a_few_plain_lines),
      cmocka_unit_test(a_bar_fits_its_terminal),
      cmocka_unit_test(a_plot_keeps_names_as_text_and_follows_the_best),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
