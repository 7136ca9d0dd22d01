// npu-tune: searches for a model's fastest schedules within a budget, and merges databases.
#include "driver/flags.h"
#include "ir/module_parse.h"
#include "npuc/runtime.h"
#include "npuc/tuner.h"
#include "outcome.h"
#include "plot.h"
#include "progress.h"
#include "rpc/url.h"
#include "support/program.h"
#include "support/signals.h"
#include "support/spared_files.h"
#include "tune/shard.h"
#include "tuning_db/tuning_db.h"

#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
  OPTION_OUTPUT,
  OPTION_MERGE,
  OPTION_BUDGET,
  OPTION_TRIALS,
  OPTION_THREADS,
  OPTION_REMOTE,
  OPTION_DEVICE,
  OPTION_INPUT,
  OPTION_SEED,
  OPTION_STRATEGY,
  OPTION_SHARD,
  OPTION_PLOT,
  OPTION_JSON,
};

static const CommandOption options[] = {
    [OPTION_OUTPUT] = {.short_name = 'o',
                       .value_name = "DATABASE",
                       .needs_file = true,
                       .required = true,
                       .help = "the database to continue from and to append to"},
    [OPTION_MERGE] = {.name = "merge",
                      .help = "tune nothing, and add the records of the databases given to -o"},
    [OPTION_BUDGET] = {.name = "budget",
                       .value_name = "SECONDS",
                       .help = "the time for all of it, the last comparison included"},
    [OPTION_TRIALS] = {.name = "trials",
                       .value_name = "N",
                       .minimum = 1,
                       .maximum = INT_MAX,
                       .help = "the most schedules to try, with a budget or without"},
    [OPTION_THREADS] = {.name = "threads",
                        .value_name = "N",
                        .maximum = NPUC_MAX_THREADS,
                        .help = "the threads that the model will run on (default, or 0: the "
                                "device's cores)"},
    [OPTION_REMOTE] = {.name = "remote",
                       .value_name = "URL",
                       .repeatable = true,
                       .help = "measure on this device, as for npu-run; several share the work"},
    [OPTION_DEVICE] = {.name = "device",
                       .value_name = "N|NAME",
                       .help = "GPU: a device's number, or a part of its name, as for npu-run"},
    [OPTION_INPUT] = {.name = "input",
                      .value_name = "[NAME=]FILE",
                      .repeatable = true,
                      .help = "an input, as for npu-run; those not given get seeded values"},
    [OPTION_SEED] = {.name = "seed",
                     .value_name = "N",
                     .maximum = INT64_MAX,
                     .help = "for the search's random choices (default: 0)"},
    [OPTION_STRATEGY] = {.name = "strategy",
                         .value_name = "NAME",
                         .choices = "model,random",
                         .help = "what chooses the next trials (default: model)"},
    [OPTION_SHARD] = {.name = "shard",
                      .value_name = "I/N",
                      .help = "tune only the I-th of N shares of the kernels, from 1"},
    [OPTION_PLOT] = {.name = "plot",
                     .needs_file = true,
                     .value_name = "FILE",
                     .help = "draw the best time against the trials, as an SVG"},
    [OPTION_JSON] = {.name = "json", .help = "print one JSON object in place of the table"},
};

static const Command own_command = {
    .name = "npu-tune",
    .usage = "MODEL -o DATABASE --budget SECONDS [options]",
    .summary =
        "Tries other schedules for the kernels that cost a model most, and records those that "
        "make the whole model faster. 'npu-compile --tuning DATABASE' uses them. Ctrl-C "
        "loses only the batch under way, and the same command continues.",
    .options = options,
    .option_count = COUNT_OF(options),
    .positional_name = "MODEL",
    .minimum_positionals = 1,
    .maximum_positionals = INT_MAX,
    .examples = "npu-tune model.onnx -o tuning.jsonl --budget 300\n"
                "npu-tune model.onnx -o tuning.jsonl --budget 300 --target aarch64 --remote "
                "ssh://board\n"
                "npu-tune int8.onnx -o tuning.jsonl --trials 500 --target npu --plot trials.svg\n"
                "npu-tune --merge first.jsonl second.jsonl -o tuning.jsonl\n",
};

static Command with_compile_flags(Arena *arena, const Command *own) {
  Command whole = command_with_flags(arena, own);
  CommandOption *rows = arena_copy(arena, whole.options, (size_t)whole.option_count, sizeof *rows);
  for (int i = own->option_count; i < whole.option_count; i++)
    if (strcmp(rows[i].name, "tuning") == 0)
      rows[i].refusal = "--tuning is for npu-compile; a run continues from the database given to "
                        "-o, into which --merge can bring others";
  whole.options = rows;
  return whole;
}

// A signal handler can reach nothing else.
static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) {
  (void)number;
  is_interrupted = 1;
}

typedef struct {
  Progress progress;
  NpucTuneOptions options;
} Display;

static void print_warning(const char *message, void *display) {
  progress_clear(&((Display *)display)->progress);
  program_warn(message, (void *)own_command.name);
}

static void show_progress(const NpucTuneProgress *now, void *data) {
  Display *display = data;
  progress_update(&display->progress,
                  &(ProgressState){.elapsed_seconds = now->seconds,
                                   .budget_seconds = display->options.budget_seconds,
                                   .trials = (int64_t)now->trials,
                                   .most_trials = (int64_t)display->options.max_trials,
                                   .gain = now->trials ? now->estimated_speedup : 0,
                                   .activity = now->activity});
}

// Consumes the error.
static const char *as_misuse(Arena *arena, NpucError *error) {
  const char *text =
      error ? command_misuse(arena, &own_command, "%s", npuc_error_message(error)) : NULL;
  npuc_error_free(error);
  return text;
}

static const char *read_limits(Arena *arena, const CommandLine *line, NpucTuneOptions *tuning) {
  const char *budget = command_line_string(line, OPTION_BUDGET, NULL);
  tuning->max_trials = (uint64_t)command_line_integer(line, OPTION_TRIALS, 0);
  if (!budget)
    return tuning->max_trials ? NULL
                              : command_misuse(arena, &own_command,
                                               "give it a time with --budget SECONDS, or a number "
                                               "of trials with --trials N");
  char *end;
  tuning->budget_seconds = strtod(budget, &end);
  if (end != budget && !*end && isfinite(tuning->budget_seconds) && tuning->budget_seconds > 0)
    return NULL;
  return command_misuse(arena, &own_command,
                        "--budget takes a positive number of seconds, not '%s'", budget);
}

// NULL, or the complaint.
static const char *read_options(Arena *arena, const CommandLine *line, NpucTuneOptions *tuning) {
  if (line->positionals.count > 1)
    return command_misuse(arena, &own_command, "one model is tuned at a time, so '%s' is too many",
                          line->positionals.items[1]);
  bool is_random = strcmp(command_line_string(line, OPTION_STRATEGY, "model"), "random") == 0;
  *tuning = (NpucTuneOptions){.struct_size = sizeof *tuning,
                              .threads = (size_t)command_line_integer(line, OPTION_THREADS, 0),
                              .seed = (uint64_t)command_line_integer(line, OPTION_SEED, 0),
                              .strategy = is_random ? NPUC_TUNE_RANDOM : NPUC_TUNE_MODEL,
                              .remotes = line->options[OPTION_REMOTE].items,
                              .remote_count = (size_t)line->options[OPTION_REMOTE].count,
                              .inputs = line->options[OPTION_INPUT].items,
                              .input_count = (size_t)line->options[OPTION_INPUT].count,
                              .device = command_line_string(line, OPTION_DEVICE, NULL),
                              .progress = show_progress,
                              .stop = &is_interrupted};
  const char *complaint = read_limits(arena, line, tuning);
  for (size_t i = 0; !complaint && i < tuning->remote_count; i++)
    complaint = rpc_url_misuse(arena, &own_command, tuning->remotes[i]);
  Shard shard = {1, 1};
  if (!complaint && command_line_has(line, OPTION_SHARD))
    complaint = as_misuse(arena, shard_parse(command_line_string(line, OPTION_SHARD, ""), &shard));
  tuning->shard = (size_t)shard.number;
  tuning->shard_count = (size_t)shard.count;
  return complaint;
}

// Before the run, so that a mistyped path does not cost it.
static NpucError *check_plot(const char *path, const char *model, const char *database) {
  if (strcmp(path, database) == 0 || file_is_same(path, database) || file_is_same(path, model))
    return error_new("--plot %s: that is the %s; give the plot another name", path,
                     file_is_same(path, model) ? "model" : "database");
  NpucError *error = file_spare_all_but(path, PLOT_START, "plot");
  return error ? error : output_file_try(path);
}

static NpucError *tune(const CommandLine *line, Display *display, Text *report) {
  const char *model = line->positionals.items[0];
  const char *database = command_line_string(line, OPTION_OUTPUT, NULL);
  const char *plot = command_line_string(line, OPTION_PLOT, NULL);
  NpucError *error = plot ? check_plot(plot, model, database) : NULL;
  if (error)
    return error;
  signals_handle(interrupt);
  // These two also where they were ignored, as in a job that a script put in the background.
  struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  NpucCompileOptions *compile_options =
      flags_to_options(flags_given(report->arena, &own_command, line), false);
  npuc_compile_options_set_warning_handler(compile_options, print_warning, display);
  display->options.user_data = display;
  char *summary;
  error = npuc_tune(model, database, compile_options, &display->options, &summary);
  npuc_compile_options_free(compile_options);
  progress_clear(&display->progress);
  if (!summary)
    return error;
  if (command_line_has(line, OPTION_JSON))
    text_printf(report, "%s\n", summary);
  else
    outcome_text(report, summary, database);
  if (!error && plot)
    error = outcome_plot(summary, database, model, plot);
  free(summary);
  return error;
}

static const char *check_merge(Arena *arena, const Command *command, const CommandLine *line) {
  for (int i = OPTION_MERGE + 1; i < command->option_count; i++)
    if (command_line_has(line, i))
      return command_misuse(arena, command, "--merge takes only databases and -o, and no --%s",
                            command->options[i].name);
  return NULL;
}

static NpucError *merge(const CommandLine *line, Display *display, Text *report) {
  const char *output = command_line_string(line, OPTION_OUTPUT, NULL);
  TuningMerge merged = {0};
  NpucError *error = tuning_db_merge(report->arena, line->positionals.items,
                                     line->positionals.count, output, &merged);
  for (int i = 0; i < merged.warnings.count; i++)
    print_warning(merged.warnings.items[i], display);
  if (!error)
    text_printf(report, "%s has %d records; %d duplicates were dropped\n", output, merged.records,
                merged.duplicates);
  return error;
}

static NpucError *act(Invocation *call) {
  const CommandLine *line = &call->line;
  Display display = {.progress = progress_start(stderr)};
  bool merges = command_line_has(line, OPTION_MERGE);
  call->complaint = merges ? check_merge(call->arena, call->command, line)
                           : read_options(call->arena, line, &display.options);
  return call->complaint ? NULL : (merges ? merge : tune)(line, &display, &call->report);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {
      .command = &own_command, .extend = with_compile_flags, .act = act};
  module_parse_distrust_bytecode();
  return program_main(&program, argc, argv);
}
