#include "outcome.h"

#include "plot.h"
#include "support/file.h"
#include "support/map.h"
#include "support/printable.h"
#include "support/shell.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

static double number(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

static const char *string(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool is_in_cycles(const json_t *summary) {
  return strcmp(string(summary, "unit"), "cycles") == 0;
}

static const char *cost_text(Arena *arena, const json_t *summary, const char *key) {
  return is_in_cycles(summary) ? arena_printf(arena, "%.0f cycles", number(summary, key))
                               : arena_printf(arena, "%.4g ms", number(summary, key) / 1e6);
}

static void add_tasks(Text *text, const json_t *tasks) {
  bool has_heading = false;
  for (size_t i = 0; i < json_array_size(tasks); i++) {
    const json_t *task = json_array_get(tasks, i);
    double trials = number(task, "trials") + number(task, "earlier_trials");
    if (trials == 0 && number(task, "speedup") == 1)
      continue;
    if (!has_heading)
      text_printf(text, " share  trials  speedup  kernel\n");
    has_heading = true;
    const char *nodes = printable(text->arena, string(task, "nodes"));
    text_printf(text, "%5.1f%%  %6.0f  %6.2fx  %s%s%s%s\n", 100 * number(task, "share"), trials,
                number(task, "speedup"), printable(text->arena, string(task, "kernel")),
                *nodes ? " (" : "", nodes, *nodes ? ")" : "");
  }
}

static const char *ending_text(const char *ending) {
  static const char *const texts[][2] = {
      {"interrupted", "; interrupted, and the same command continues"},
      {"exhausted", "; no schedule is left to try"},
      {"budget", "; the budget has no room to try and confirm more"}};
  for (int i = 0; i < COUNT_OF(texts); i++)
    if (strcmp(ending, texts[i][0]) == 0)
      return texts[i][1];
  return "";
}

void outcome_text(Text *text, const char *summary, const char *database_path) {
  json_t *root = json_loads(summary, 0, NULL);
  // The error then says it all.
  if (!root || (string(root, "error") && number(root, "trials") == 0)) {
    json_decref(root);
    return;
  }
  add_tasks(text, json_object_get(root, "tasks"));
  const json_t *algorithms = json_object_get(root, "algorithms");
  for (size_t i = 0; i < json_array_size(algorithms); i++) {
    const json_t *choice = json_array_get(algorithms, i);
    text_printf(text, "%14s  %6.2fx  algorithm %.0f in place of %.0f (%s)\n", "",
                number(choice, "speedup"), number(choice, "chosen"), number(choice, "default"),
                printable(text->arena, string(choice, "nodes")));
  }
  text_printf(text, "trials:  %.0f in %.1f s, of which %.0f failed", number(root, "trials"),
              number(root, "seconds"), number(root, "failed_trials"));
  if (number(root, "earlier_trials") > 0)
    text_printf(text, ", after %.0f in earlier runs", number(root, "earlier_trials"));
  text_printf(text, "%s\n", ending_text(string(root, "ended")));
  const json_t *devices = json_object_get(root, "devices");
  for (size_t i = 0; i < json_array_size(devices); i++)
    if (string(json_array_get(devices, i), "lost"))
      text_printf(text, "lost:    %s\n",
                  printable(text->arena, string(json_array_get(devices, i), "lost")));
  if (number(root, "default_cost") > 0)
    text_printf(text, "default: %s\n", cost_text(text->arena, root, "default_cost"));
  if (number(root, "speedup") > 1)
    text_printf(text, "tuned:   %s, %.3fx as fast; compile with --tuning %s\n",
                cost_text(text->arena, root, "cost"), number(root, "speedup"),
                printable(text->arena, shell_path(text->arena, database_path)));
  else if (number(root, "default_cost") > 0)
    text_printf(text, "tuned:   this run has confirmed no gain for the whole model\n");
  json_decref(root);
}

typedef struct {
  PlotSeries *series;
  double share, best_ratio;
} Curve;

// Each kernel's default is taken to cost what it does in the model, and its trials in proportion.
static void trace(Arena *arena, const json_t *root, const TuningDb *database, PlotSeries *series) {
  const json_t *tasks = json_object_get(root, "tasks");
  TuningUnit unit = is_in_cycles(root) ? TUNING_CYCLES : TUNING_NANOSECONDS;
  double whole = number(root, "default_cost"), left = 1;
  series[0] = (PlotSeries){"the whole model, as the trials suggest", unit, whole, {0}};
  Map curves = {0};
  for (size_t i = 0; i < json_array_size(tasks); i++) {
    const json_t *task = json_array_get(tasks, i);
    Curve curve = {&series[i + 1], number(task, "share"), 1};
    *curve.series =
        (PlotSeries){.name = string(task, "kernel"),
                     .unit = unit,
                     .default_cost = whole * curve.share / fmax(number(task, "launches"), 1)};
    map_put_string(arena, &curves, string(task, "key"), arena_copy(arena, &curve, 1, sizeof curve));
  }
  for (int i = 0; i < database->records.count; i++) {
    const TuningRecord *record = &database->records.items[i];
    Curve *curve = map_get_string(&curves, record->kernel);
    if (!curve || record->status != TUNING_TRIAL ||
        !tuning_same_target(record->target, string(root, "target")) ||
        (double)record->threads != number(root, "threads"))
      continue;
    double ratio = record->default_cost > 0 ? record->cost / record->default_cost : 0;
    VEC_PUSH(arena, &curve->series->costs, ratio * curve->series->default_cost);
    if (ratio > 0 && ratio < curve->best_ratio) {
      left -= curve->share * (curve->best_ratio - ratio);
      curve->best_ratio = ratio;
    }
    VEC_PUSH(arena, &series->costs, left * whole);
  }
}

NpucError *outcome_plot(const char *summary, const char *database_path, const char *title,
                        const char *path) {
  json_t *root = json_loads(summary, 0, NULL);
  if (!root)
    return error_new("out of memory");
  Arena arena = {0};
  TuningDb database;
  NpucError *error = tuning_db_open(&arena, database_path, &database);
  if (!error) {
    int count = (int)json_array_size(json_object_get(root, "tasks")) + 1;
    PlotSeries *series = ARENA_NEW(&arena, PlotSeries, count);
    trace(&arena, root, &database, series);
    const char *svg = plot_svg(&arena, title, series, count);
    error = file_write(path, svg, strlen(svg));
  }
  arena_free(&arena);
  json_decref(root);
  return error;
}
