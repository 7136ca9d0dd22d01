// npu-run: runs a compiled model.
#include "report.h"

#include "rpc/url.h"
#include "runtime/model.h"
#include "runtime/tensor_file.h"
#include "support/clock.h"
#include "support/program.h"
#include "support/spared_files.h"

enum {
  OPTION_INPUT,
  OPTION_RANDOM_INPUTS,
  OPTION_OUTPUT_DIR,
  OPTION_ENTRY,
  OPTION_THREADS,
  OPTION_BENCH,
  OPTION_PROFILE,
  OPTION_TRACE,
  OPTION_REMOTE,
  OPTION_TIMEOUT,
  OPTION_DEVICE,
  OPTION_LIST_DEVICES,
  OPTION_DRIVER,
  OPTION_DRIVER_TIMEOUT,
  OPTION_TIMING_SEED,
  OPTION_DUMP_STREAMS,
  OPTION_JSON,
  OPTION_SIGNATURE,
};

static const CommandOption options[] = {
    [OPTION_INPUT] = {.name = "input",
                      .value_name = "[NAME=]FILE",
                      .repeatable = true,
                      .help =
                          "an input, as .npy, .npz or ONNX .pb; without a name, the next in the "
                          "model's order that has no default. An .npz may hold several"},
    [OPTION_RANDOM_INPUTS] = {.name = "random-inputs",
                              .help = "use seeded values for the inputs not given"},
    [OPTION_OUTPUT_DIR] = {.name = "output-dir",
                           .needs_file = true,
                           .value_name = "DIR",
                           .help = "write output_0.npy, output_1.npy, ... in the model's order"},
    [OPTION_ENTRY] = {.name = "entry",
                      .value_name = "NAME",
                      .help = "the entry point (default: the first that the inputs fit)"},
    [OPTION_THREADS] = {.name = "threads",
                        .value_name = "N",
                        .maximum = NPUC_MAX_THREADS,
                        .help = "threads to use (default, or 0: the cores the process may use)"},
    [OPTION_BENCH] = {.name = "bench",
                      .value_name = "N",
                      .minimum = 1,
                      .maximum = JOB_MOST_RUNS,
                      .help = "time N runs after a warm-up; loading is not timed"},
    [OPTION_PROFILE] = {.name = "profile",
                        .help = "show each kernel's time, GFLOP/s and share of the measured peak, "
                                "and each NPU layer's cycles, under the model's node names"},
    [OPTION_TRACE] = {.name = "trace",
                      .needs_file = true,
                      .value_name = "FILE",
                      .help = "write a timeline of the last run, which Perfetto opens"},
    [OPTION_REMOTE] = {.name = "remote",
                       .value_name = "URL",
                       .help = "run in an npu-rpc: ssh://[USER@]HOST[:PORT], tcp://HOST:PORT or "
                               "exec:COMMAND"},
    [OPTION_TIMEOUT] = {.name = "remote-timeout",
                        .value_name = "MS",
                        .minimum = 1,
                        .maximum = INT64_MAX,
                        .help = "stop the remote runs after so long (default: never)"},
    [OPTION_DEVICE] = {.name = "device",
                       .value_name = "N|NAME",
                       .help = "GPU: a device's number, or a part of its name (default: the first "
                               "GPU, or else the first device)"},
    [OPTION_LIST_DEVICES] = {.name = "list-devices",
                             .help =
                                 "GPU: print the devices of the artifact's kind, and run nothing"},
    [OPTION_DRIVER] = {.name = "driver",
                       .value_name = "FILE",
                       .help = "NPU: a shared library that implements npuc/driver.h, in place of "
                               "the simulator"},
    [OPTION_DRIVER_TIMEOUT] = {.name = "driver-timeout",
                               .value_name = "MS",
                               .minimum = 1,
                               .maximum = INT64_MAX,
                               .help = "NPU: how long a driver may take for a stream (default: "
                                       "60000)"},
    [OPTION_TIMING_SEED] = {.name = "timing-seed",
                            .value_name = "N",
                            .maximum = INT64_MAX,
                            .help = "NPU: slow the engines down at random; no output may change"},
    [OPTION_DUMP_STREAMS] = {.name = "dump-streams",
                             .needs_file = true,
                             .value_name = "DIR",
                             .help = "NPU: write each command stream with its DRAM image before "
                                     "and after"},
    [OPTION_JSON] = {.name = "json", .help = "print the result as one JSON object"},
    [OPTION_SIGNATURE] = {.name = "signature",
                          .help = "print the inputs and outputs, and run nothing"},
};

static const Command command = {
    .name = "npu-run",
    .usage = "ARTIFACT [options]",
    .summary = "Runs a model that npu-compile has compiled, and prints a summary of its outputs.",
    .options = options,
    .option_count = COUNT_OF(options),
    .positional_name = "ARTIFACT",
    .minimum_positionals = 1,
    .maximum_positionals = 1,
    .examples = "npu-run model.so --signature\n"
                "npu-run model.so --input image.npy --output-dir results\n"
                "npu-run model.so --input tokens=ids.npy --input mask=mask.pb\n"
                "npu-run model.so --random-inputs --threads 2 --bench 50 --profile\n"
                "npu-run for_arm.so --input image.npy --bench 50 --remote ssh://pi@board\n"
                "npu-run for_gpu.so --input image.npy --device 1 --bench 50\n"
                "npu-run for_npu.so --input image.npy --profile --trace timeline.json\n",
};

static NpucError *show_signature(const CommandLine *line, const NpucModel *model, Text *report) {
  const char *name = command_line_string(line, OPTION_ENTRY, NULL);
  const NpucEntry *only = NULL;
  NpucError *error = name ? feed_find_entry(model, name, &only) : NULL;
  if (error)
    return error;
  if (command_line_has(line, OPTION_JSON))
    report_signature_json(report, model, only);
  else
    report_signature_text(report, model, only);
  return NULL;
}

// `first` and `last` are rows of the table.
static NpucError *refuse_options(const CommandLine *line, int first, int last, const char *device,
                                 const char *targets) {
  for (int i = first; i <= last; i++)
    if (command_line_has(line, i))
      return error_new("--%s needs %s, and %s was compiled for none; compile it with %s",
                       options[i].name, device, line->positionals.items[0], targets);
  return NULL;
}

static JobOptions job_options(const CommandLine *line) {
  return (JobOptions){.threads = (size_t)command_line_integer(line, OPTION_THREADS, 0),
                      .device = command_line_string(line, OPTION_DEVICE, NULL),
                      .driver = command_line_string(line, OPTION_DRIVER, NULL),
                      .driver_timeout_ms =
                          (uint64_t)command_line_integer(line, OPTION_DRIVER_TIMEOUT, 0),
                      .random_timing = command_line_has(line, OPTION_TIMING_SEED),
                      .timing_seed = (uint64_t)command_line_integer(line, OPTION_TIMING_SEED, 0),
                      .dump_directory = command_line_string(line, OPTION_DUMP_STREAMS, NULL),
                      .runs = (size_t)command_line_integer(line, OPTION_BENCH, 1),
                      .warm_up = command_line_has(line, OPTION_BENCH),
                      .profile = command_line_has(line, OPTION_PROFILE),
                      .measures_peak = command_line_has(line, OPTION_PROFILE),
                      .timeline = command_line_has(line, OPTION_TRACE),
                      .lists_devices = command_line_has(line, OPTION_LIST_DEVICES),
                      .timeout_ms = (uint64_t)command_line_integer(line, OPTION_TIMEOUT, 0)};
}

// Here or remotely. The caller closes `*client`, which stays NULL for a job that is done here.
static NpucError *do_job(Arena *arena, const CommandLine *line, JobSubject subject,
                         RpcClient **client, JobResult *result) {
  Job job = {&subject, 1, job_options(line)};
  const char *url = command_line_string(line, OPTION_REMOTE, NULL);
  if (!url)
    return job_run(arena, &job, result);
  NpucError *error = rpc_connect(url, NULL, client);
  return error ? error : rpc_run(*client, arena, &job, result, NULL);
}

static NpucError *show_devices(const CommandLine *line, const NpucModel *model, Text *report) {
  RpcClient *client = NULL;
  JobResult result;
  NpucError *error =
      do_job(report->arena, line, (JobSubject){.entry = model->entries}, &client, &result);
  if (!error && command_line_has(line, OPTION_JSON))
    report_devices_json(report, result.devices);
  else if (!error)
    report_devices_text(report, result.devices);
  rpc_close(client);
  return error;
}

static const char *output_path(Arena *arena, const char *directory, int index) {
  return arena_printf(arena, "%s/output_%d.npy", directory, index);
}

// All or none, so that the outputs of two runs never mix.
static NpucError *write_outputs(Arena *arena, const char *directory, const Feed *feed) {
  int count = (int)npuc_entry_output_count(feed->entry);
  OutputFile **files = ARENA_NEW(arena, OutputFile *, count);
  NpucError *error = directory_create(directory);
  for (int i = 0; !error && i < count; i++)
    error = npy_prepare(output_path(arena, directory, i), &feed->output_tensors[i], &files[i]);
  if (!error)
    return output_files_commit(files, count);
  output_files_discard(files, count);
  return error;
}

static void warn_about_older_outputs(Arena *arena, const char *directory, int count) {
  const char *next = output_path(arena, directory, count);
  if (file_has_content(next))
    program_warn(arena_printf(arena,
                              "'%s' and any later output are not from this run, which has %d", next,
                              count),
                 (void *)command.name);
}

// Before the run, which may be long.
static NpucError *check_trace(const CommandLine *line) {
  const char *path = command_line_string(line, OPTION_TRACE, NULL);
  return path ? file_spare_all_but(path, TRACE_START, "trace") : NULL;
}

static NpucError *write_files(Arena *arena, const CommandLine *line, const RunResult *result) {
  const char *directory = command_line_string(line, OPTION_OUTPUT_DIR, NULL);
  NpucError *error = directory ? write_outputs(arena, directory, result->feed) : NULL;
  if (!error && directory)
    warn_about_older_outputs(arena, directory, (int)npuc_entry_output_count(result->feed->entry));
  const char *trace_path = command_line_string(line, OPTION_TRACE, NULL);
  if (error || !trace_path)
    return error;
  Text trace = {.arena = arena};
  error = report_trace(&trace, result);
  return error ? error : file_write(trace_path, trace.bytes, trace.length);
}

static const NpuSummary *summarize_npu(Arena *arena, const CommandLine *line,
                                       const NpucEntry *entry, const JobResult *job) {
  NpuSummary *summary = ARENA_NEW(arena, NpuSummary, 1);
  summary->machine = entry->model->npu;
  summary->is_modelled = job->is_modelled;
  summary->has_random_timing = command_line_has(line, OPTION_TIMING_SEED);
  summary->total = job->counters;
  for (size_t i = 0; i < npuc_entry_step_count(entry); i++) {
    const NpucStepInfo *step = npuc_entry_step(entry, i);
    summary->host_macs += step->is_on_npu ? 0 : step->macs;
    summary->host_bytes += step->is_on_npu ? 0 : step->bytes;
  }
  for (size_t i = 0; i < npuc_entry_layer_count(entry); i++) {
    NpuLayer layer = {*npuc_entry_layer(entry, i), job->layers[i]};
    summary->macs += layer.info.macs;
    VEC_PUSH(arena, &summary->layers, layer);
  }
  return summary;
}

static NpucError *show_run(const CommandLine *line, const Feed *feed, const JobResult *job,
                           const RpcClient *client, Text *report) {
  feed_take_shapes(feed, job);
  RunResult result = {
      .feed = feed,
      .job = job,
      .npu = job->has_counters ? summarize_npu(report->arena, line, feed->entry, job) : NULL,
      .remote = client ? rpc_device(client) : NULL,
      .sent_bytes = client ? rpc_bytes_sent(client) : 0,
      .show_profile = command_line_has(line, OPTION_PROFILE)};
  NpucError *error = write_files(report->arena, line, &result);
  if (!error && command_line_has(line, OPTION_JSON))
    report_run_json(report, &result);
  else if (!error)
    report_run_text(report, &result);
  return error;
}

static NpucError *run_model(const CommandLine *line, const NpucModel *model, double load_ms,
                            Text *report) {
  FeedRequest request = {.arguments = line->options[OPTION_INPUT].items,
                         .argument_count = line->options[OPTION_INPUT].count,
                         .entry_name = command_line_string(line, OPTION_ENTRY, NULL),
                         .random = command_line_has(line, OPTION_RANDOM_INPUTS)};
  Feed feed;
  RpcClient *client = NULL;
  JobResult job = {0};
  NpucError *error = feed_create(model, &request, &feed);
  for (int i = 0; i < feed.store.warnings.count; i++)
    program_warn(feed.store.warnings.items[i], (void *)command.name);
  if (!error && !model->npu)
    error = refuse_options(line, OPTION_DRIVER, OPTION_DUMP_STREAMS, "an NPU",
                           "--target npu or --target vta");
  if (!error)
    error = check_trace(line);
  if (!error)
    error = do_job(report->arena, line, (JobSubject){feed.entry, feed.inputs, feed.outputs, NULL},
                   &client, &job);
  job.load_ms += client ? 0 : load_ms;
  if (!error)
    error = show_run(line, &feed, &job, client, report);
  rpc_close(client);
  feed_free(&feed);
  return error;
}

static NpucError *execute(const CommandLine *line, Text *report) {
  const char *path = line->positionals.items[0];
  NpucModel *model;
  uint64_t start = clock_nanoseconds();
  bool runs_here =
      !command_line_has(line, OPTION_REMOTE) && !command_line_has(line, OPTION_SIGNATURE);
  NpucError *error = runs_here ? npuc_model_load(path, &model) : model_inspect(path, &model);
  double load_ms = (double)(clock_nanoseconds() - start) / 1e6;
  if (error)
    return error;
  if (!model->gpu)
    error = refuse_options(line, OPTION_DEVICE, OPTION_LIST_DEVICES, "a GPU",
                           "--target opencl or --target cuda");
  if (!error && command_line_has(line, OPTION_LIST_DEVICES))
    error = show_devices(line, model, report);
  else if (!error)
    error = command_line_has(line, OPTION_SIGNATURE) ? show_signature(line, model, report)
                                                     : run_model(line, model, load_ms, report);
  npuc_model_unload(model);
  return error;
}

// NULL, or the complaint.
static const char *check_remote_options(Arena *arena, const CommandLine *line) {
  const char *url = command_line_string(line, OPTION_REMOTE, NULL);
  if (!url && command_line_has(line, OPTION_TIMEOUT))
    return command_misuse(arena, &command, "--remote-timeout needs --remote");
  return rpc_url_misuse(arena, &command, url);
}

static NpucError *act(Invocation *call) {
  call->complaint = check_remote_options(call->arena, &call->line);
  return call->complaint ? NULL : execute(&call->line, &call->report);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .act = act};
  return program_main(&program, argc, argv);
}
