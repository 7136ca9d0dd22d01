// What a run has done, as the JSON object of docs/tuning/README.md.
#include "tune/tuner.h"

#include "support/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const endings[] = {[ENDED_BY_NOTHING] = "budget",
                                      [ENDED_BY_BUDGET] = "budget",
                                      [ENDED_BY_TRIALS] = "trials",
                                      [ENDED_BY_SPACE] = "exhausted",
                                      [ENDED_BY_USER] = "interrupted"};

static void add_key(Text *text, const char *key) {
  text_printf(text, "%s\"%s\": ", text->bytes[text->length - 1] == '{' ? "" : ", ", key);
}

static void add_text(Text *text, const char *key, const char *value) {
  add_key(text, key);
  if (value)
    json_append_string(text, value);
  else
    text_printf(text, "null");
}

static void add_number(Text *text, const char *key, double value) {
  add_key(text, key);
  json_append_number(text, value);
}

static void add_count(Text *text, const char *key, int64_t value) {
  add_key(text, key);
  text_printf(text, "%" PRId64, value);
}

static void open_item(Text *text, int position) { text_printf(text, "%s{", position ? ", " : ""); }

static int compare_tasks(const void *left, const void *right) {
  double a = (*(Task *const *)left)->cost, b = (*(Task *const *)right)->cost;
  return (a < b) - (a > b);
}

static void add_tasks(Text *text, const Tuner *tuner, Tasks tasks) {
  add_key(text, "tasks");
  text_printf(text, "[");
  for (int i = 0; i < tasks.count; i++) {
    const Task *task = tasks.items[i];
    open_item(text, i);
    add_text(text, "kernel", task->name);
    add_text(text, "nodes", task->nodes);
    add_text(text, "key", task->key);
    add_count(text, "launches", task->launches);
    add_number(text, "share", task->cost / fmax(tuner->variant_cost, 1));
    add_count(text, "trials", task->trials);
    add_count(text, "failed_trials", task->failures);
    add_count(text, "earlier_trials", task->earlier_trials);
    add_number(text, "speedup", task->winner ? 1 / task->winner->in_model.ratio : 1);
    add_text(text, "problem", task->problem);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

static void add_algorithms(Text *text, const Tuner *tuner) {
  add_key(text, "algorithms");
  text_printf(text, "[");
  for (int i = 0; i < tuner->algorithms.count; i++) {
    const AlgorithmChoice *choice = &tuner->algorithms.items[i];
    open_item(text, i);
    add_text(text, "nodes", choice->point->nodes);
    add_text(text, "key", choice->point->point.name);
    add_count(text, "default", choice->point->point.values.items[0]);
    add_count(text, "chosen", choice->value);
    add_number(text, "speedup", 1 / choice->in_model.ratio);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

static void add_devices(Text *text, const Devices *devices) {
  add_key(text, "devices");
  text_printf(text, "[");
  for (int i = 0; i < devices->count; i++) {
    open_item(text, i);
    add_text(text, "url", devices->items[i].url);
    add_count(text, "trials", devices->items[i].trials);
    add_text(text, "lost",
             devices->items[i].loss ? npuc_error_message(devices->items[i].loss) : NULL);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

const char *tuner_summary(Tuner *tuner, const NpucError *error) {
  Tasks tasks = tuner->variant ? tuner->variant->tasks : (Tasks){0};
  if (tasks.count)
    qsort((void *)tasks.items, (size_t)tasks.count, sizeof *tasks.items, compare_tasks);
  int64_t failures = 0, earlier = tuner->earlier_algorithm_trials;
  for (int i = 0; i < tasks.count; i++) {
    failures += tasks.items[i]->failures;
    earlier += tasks.items[i]->earlier_trials;
  }
  bool is_measured = tuner->result.other_cost > 0;
  Text text = {.arena = tuner->arena};
  text_printf(&text, "{");
  add_text(&text, "target", tuner->target_key);
  add_count(&text, "threads", (int64_t)tuner->threads);
  add_text(&text, "ended", error ? "failed" : endings[tuner->ending]);
  add_text(&text, "error", error ? npuc_error_message(error) : NULL);
  add_number(&text, "seconds", budget_now(&tuner->budget));
  add_count(&text, "trials", tuner->trials);
  add_count(&text, "failed_trials", failures);
  add_count(&text, "earlier_trials", earlier);
  add_text(&text, "unit", tuner->is_exact ? "cycles" : "ns");
  add_number(&text, "default_cost", is_measured ? round(tuner->result.other_cost) : NAN);
  add_number(&text, "cost", is_measured ? round(tuner->result.cost) : NAN);
  add_number(&text, "speedup", is_measured ? 1 / tuner->result.ratio : 1);
  add_algorithms(&text, tuner);
  add_tasks(&text, tuner, tasks);
  add_devices(&text, &tuner->devices);
  text_printf(&text, "}");
  return text_string(&text);
}
