#include "tools/npu-tune/progress.h"

#include "support/printable.h"
#include "support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_COLUMNS = 20, USUAL_COLUMNS = 80, PLAIN_LINES = 20 };

#define REDRAW_SECONDS 0.1
#define SHORTEST_LINE_SECONDS 1.0
#define LONGEST_LINE_SECONDS 60.0

Progress progress_start(FILE *stream) {
  const char *kind = getenv("TERM");
  bool is_dumb = kind && strcmp(kind, "dumb") == 0;
  return (Progress){.stream = stream, .is_terminal = isatty(fileno(stream)) && !is_dumb};
}

static double fraction_done(const ProgressState *state) {
  double of_time = state->budget_seconds > 0 ? state->elapsed_seconds / state->budget_seconds : 0;
  double of_trials = state->most_trials ? (double)state->trials / (double)state->most_trials : 0;
  return fmin(1, fmax(0, fmax(of_time, of_trials)));
}

static void append_duration(Text *text, double seconds) {
  int64_t whole = (int64_t)fmin(fmax(seconds, 0), 1e12);
  if (whole >= 3600)
    text_printf(text, "%" PRId64 ":%02" PRId64, whole / 3600, whole / 60 % 60);
  else
    text_printf(text, "%" PRId64, whole / 60);
  text_printf(text, ":%02" PRId64, whole % 60);
}

static void append_figures(Text *text, const ProgressState *state) {
  text_printf(text, "%3.0f%%  ", floor(100 * fraction_done(state)));
  append_duration(text, state->elapsed_seconds);
  if (state->budget_seconds > 0) {
    text_printf(text, " of ");
    append_duration(text, state->budget_seconds);
  }
  text_printf(text, "  %" PRId64 " trial%s", state->trials, state->trials == 1 ? "" : "s");
  if (state->gain > 0)
    text_printf(text, "  gain %.2fx", state->gain);
}

// A model's names must not steer the terminal. Beyond ASCII a character may take two columns.
static void append_name(Text *text, const char *name, int columns) {
  for (size_t left = strlen(name); left;) {
    size_t size = printable_character_bytes(name, left);
    bool is_control = !size;
    size += !size;
    columns -= is_control || size == 1 ? 1 : 2;
    if (columns < 0)
      return;
    text_append(text, is_control ? "?" : name, is_control ? 1 : size);
    name += size;
    left -= size;
  }
}

static void append_bar(Text *text, const Progress *progress, const ProgressState *state) {
  struct winsize window = {0};
  ioctl(fileno(progress->stream), TIOCGWINSZ, &window);
  // A line that reached the last column would wrap, and could not be drawn over.
  int columns = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
  Text figures = {.arena = text->arena};
  append_figures(&figures, state);
  text_printf(text, "\r");
  if (columns >= (int)figures.length + BAR_COLUMNS + 3) {
    int filled = (int)(fraction_done(state) * BAR_COLUMNS);
    text_printf(text, "[");
    for (int i = 0; i < BAR_COLUMNS; i++)
      text_printf(text, i < filled ? "#" : "-");
    text_printf(text, "] ");
    columns -= BAR_COLUMNS + 3;
  }
  if (state->activity)
    text_printf(&figures, "  %s", state->activity);
  append_name(text, text_string(&figures), columns);
  text_printf(text, "\033[K");
}

static void append_line(Text *text, const ProgressState *state) {
  text_printf(text, "tuning: ");
  append_figures(text, state);
  if (state->activity) {
    text_printf(text, "  ");
    append_name(text, state->activity, USUAL_COLUMNS);
  }
  text_printf(text, "\n");
}

static bool is_due(const Progress *progress, const ProgressState *state) {
  double waited = state->elapsed_seconds - progress->reported.elapsed_seconds;
  if (progress->is_terminal)
    return !progress->is_drawn || waited >= REDRAW_SECONDS;
  bool has_advanced =
      fraction_done(state) - fraction_done(&progress->reported) >= 1.0 / PLAIN_LINES;
  return !progress->has_reported || waited >= LONGEST_LINE_SECONDS ||
         (has_advanced && waited >= SHORTEST_LINE_SECONDS);
}

void progress_update(Progress *progress, const ProgressState *state) {
  if (!is_due(progress, state))
    return;
  Arena arena = {0};
  Text text = {.arena = &arena};
  if (progress->is_terminal)
    append_bar(&text, progress, state);
  else
    append_line(&text, state);
  fputs(text_string(&text), progress->stream);
  fflush(progress->stream);
  arena_free(&arena);
  progress->is_drawn = progress->is_terminal;
  progress->has_reported = true;
  progress->reported = *state;
  progress->reported.activity = NULL;
}

void progress_clear(Progress *progress) {
  if (progress->is_drawn) {
    fputs("\r\033[K", progress->stream);
    fflush(progress->stream);
  }
  progress->is_drawn = false;
}
