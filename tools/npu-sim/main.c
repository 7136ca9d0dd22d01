// npu-sim: disassembles, assembles, verifies and runs a command stream.
#include "report.h"
#include "sim/assembly.h"
#include "sim/simulator.h"
#include "sim/verifier.h"
#include "support/encoding.h"
#include "support/file_kind.h"
#include "support/program.h"
#include "support/spared_files.h"
#include "target/target.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  OPTION_OUTPUT,
  OPTION_TARGET,
  OPTION_SET,
  OPTION_DRAM,
  OPTION_TIMING_SEED,
  OPTION_JSON,
  OPTION_EVENTS,
  OPTION_COUNT,
  FIRST_RUN_OPTION = OPTION_DRAM,
};

static const CommandOption options[OPTION_COUNT] = {
    [OPTION_OUTPUT] = {.short_name = 'o',
                       .value_name = "FILE",
                       .help = "where the text or the stream goes (default: standard output); for "
                               "run, the DRAM image after the run"},
    [OPTION_TARGET] = {.name = "target",
                       .value_name = "TARGET",
                       .help = "npu, vta or a JSON file, in place of the machine that the stream "
                               "records (default for text that has none: npu)"},
    [OPTION_SET] = {.name = "set",
                    .value_name = "KEY=VALUE",
                    .repeatable = true,
                    .help = "change one field of the machine, such as dram.bytes_per_cycle=8"},
    [OPTION_DRAM] = {.name = "dram",
                     .value_name = "FILE",
                     .help = "run: the DRAM image before the run (default: zeros)"},
    [OPTION_TIMING_SEED] = {.name = "timing-seed",
                            .value_name = "N",
                            .maximum = INT64_MAX,
                            .help = "run: slow the engines down at random, which changes the "
                                    "result only if a token is missing"},
    [OPTION_JSON] = {.name = "json", .help = "run: print the counters as one JSON object"},
    [OPTION_EVENTS] = {.name = "events",
                       .help = "run: the same, with the times of every instruction"},
};

static const Command command = {
    .name = "npu-sim",
    .usage = "disassemble|assemble|verify|run STREAM [options]",
    .summary = "Works on an NPU's command stream, in its binary or its text form. 'disassemble' "
               "writes the text and 'assemble' the binary. 'verify' proves the stream free of "
               "races and deadlock. 'run' simulates it and prints where the cycles go.",
    .options = options,
    .option_count = OPTION_COUNT,
    .positional_name = "ACTION or STREAM",
    .minimum_positionals = 2,
    .maximum_positionals = 2,
    .examples = "npu-sim disassemble model.stream -o model.txt\n"
                "npu-sim assemble model.txt -o model.stream\n"
                "npu-sim verify model.stream --set queues.tokens=4\n"
                "npu-sim run model.stream --dram before.bin -o after.bin --timing-seed 1\n",
};

// What an action works on. It leaves the text for standard output in `report`.
typedef struct {
  Arena *arena;
  const CommandLine *line;
  const char *path, *output;
  Stream stream;
  Text *report;
} Job;

static NpucError *read_stream(Job *job, const MappedFile *file) {
  const CommandValues *settings = &job->line->options[OPTION_SET];
  const char *target = command_line_string(job->line, OPTION_TARGET, NULL);
  Stream *stream = &job->stream;
  Machine machine;
  NpucError *error = machine_load(target ? target : "npu", NULL, 0, &machine);
  if (error)
    return error;
  if (file_starts_with(file, STREAM_MAGIC) || memchr(file->bytes, 0, file->size))
    error = stream_parse(job->arena, file->bytes, file->size, stream);
  else
    error = stream_assemble(job->arena, (const char *)file->bytes, file->size, &machine, stream);
  if (error)
    return error_wrap(file_explain(error, file, FILE_AS_STREAM), "%s", job->path);
  error = machine_load(target ? target : machine_json(job->arena, &stream->machine),
                       settings->items, settings->count, &machine);
  if (error)
    return error;
  if (machine.isa != stream->machine.isa)
    return error_new("%s: the stream is in the instruction set '%s', which the target does not run",
                     job->path, instruction_set(stream->machine.isa)->name);
  stream->machine = machine;
  return NULL;
}

// A DRAM image may begin as any kind of file does, so an earlier one is known by its size.
static NpucError *write_output(const Job *job, const void *bytes, size_t size) {
  struct stat status;
  bool is_earlier = stat(job->output, &status) == 0 && (size_t)status.st_size == size;
  NpucError *error = is_earlier ? NULL : file_spare(job->output);
  if (!error)
    error = file_spare_source(job->output, true);
  return error ? error : file_write(job->output, bytes, size);
}

static NpucError *deliver(const Job *job, const Text *text) {
  if (job->output)
    return write_output(job, text_string(text), text->length);
  *job->report = *text;
  return NULL;
}

static NpucError *disassemble(Job *job) {
  Text text = {.arena = job->arena};
  NpucError *error = stream_disassemble(&job->stream, &text);
  return error ? error_wrap(error, "%s", job->path) : deliver(job, &text);
}

static NpucError *assemble(Job *job) {
  if (!job->output && isatty(STDOUT_FILENO))
    return error_new("a binary stream is not written to a terminal; name a file with -o");
  Text file = {.arena = job->arena};
  stream_write(&job->stream, &file);
  return deliver(job, &file);
}

static NpucError *verify(Job *job) {
  NpucError *error = stream_verify(&job->stream);
  if (!error)
    text_printf(job->report, "%s: no race and no deadlock under any timing\n", job->path);
  return error_wrap(error, "%s", job->path);
}

static NpucError *fill_image(const Job *job, uint8_t *image) {
  const Stream *stream = &job->stream;
  const char *path = command_line_string(job->line, OPTION_DRAM, NULL);
  MappedFile file = {0};
  NpucError *error = path ? file_map(path, &file) : NULL;
  if (!error && path)
    error = error_wrap(file_refuse_misfit(&file, FILE_AS_MEMORY), "%s", path);
  if (!error && file.size > (uint64_t)stream->dram_bytes)
    error = error_new("%s: the image has %zu bytes, but the stream's DRAM has %" PRId64, path,
                      file.size, stream->dram_bytes);
  if (!error && file.size)
    memcpy(image, file.bytes, file.size);
  file_unmap(&file);
  memcpy(image + stream->data_address, stream->data, (size_t)stream->data_bytes);
  return error;
}

static NpucError *run_on(Job *job, uint8_t *image) {
  const CommandLine *line = job->line;
  TimingOptions pace = {.is_random = command_line_has(line, OPTION_TIMING_SEED),
                        .seed = (uint64_t)command_line_integer(line, OPTION_TIMING_SEED, 0)};
  Timing timing;
  NpucError *error = stream_run(job->arena, &job->stream, image, pace, &timing);
  if (error)
    return error_wrap(error, "%s", job->path);
  error = job->output ? write_output(job, image, (size_t)job->stream.dram_bytes) : NULL;
  if (error)
    return error;
  bool with_events = command_line_has(line, OPTION_EVENTS);
  if (with_events || command_line_has(line, OPTION_JSON))
    report_timing_json(job->report, &job->stream, &timing, with_events);
  else
    report_timing_text(job->report, &job->stream, &timing);
  return NULL;
}

static NpucError *run(Job *job) {
  size_t size = (size_t)job->stream.dram_bytes + 1;
  uint8_t *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (image == MAP_FAILED)
    return error_new("%s: there is no memory for its %" PRId64 " bytes of DRAM", job->path,
                     job->stream.dram_bytes);
  NpucError *error = fill_image(job, image);
  if (!error)
    error = run_on(job, image);
  munmap(image, size);
  return error;
}

typedef NpucError *Action(Job *job);

static Action *action_named(const char *name) {
  static const struct {
    const char *name;
    Action *action;
  } actions[] = {
      {"disassemble", disassemble}, {"assemble", assemble}, {"verify", verify}, {"run", run}};
  for (int i = 0; i < COUNT_OF(actions); i++)
    if (strcmp(name, actions[i].name) == 0)
      return actions[i].action;
  return NULL;
}

static bool writes_standard_output(const CommandLine *line) {
  return path_is_standard_output(command_line_string(line, OPTION_OUTPUT, ""));
}

// NULL if there is none.
static const char *find_misuse(Arena *arena, const CommandLine *line) {
  const char *name = line->positionals.items[0];
  Action *action = action_named(name);
  if (!action)
    return command_misuse(arena, &command,
                          "unknown action '%s'; there are disassemble, assemble, verify and run",
                          name);
  for (int option = 0; option < OPTION_COUNT; option++) {
    bool applies =
        option == OPTION_OUTPUT ? action != verify : option < FIRST_RUN_OPTION || action == run;
    if (!applies && command_line_has(line, option))
      return command_misuse(arena, &command, "'%s' takes no %s", name,
                            command_option_spelling(arena, &options[option]));
  }
  if (action == run && writes_standard_output(line))
    return command_misuse(arena, &command, "'run' prints its counters, so -o must name a file");
  return NULL;
}

static NpucError *execute(const CommandLine *line, Text *report) {
  Job job = {.arena = report->arena,
             .line = line,
             .path = line->positionals.items[1],
             .output = writes_standard_output(line)
                           ? NULL
                           : command_line_string(line, OPTION_OUTPUT, NULL),
             .report = report};
  if (job.output && file_is_same(job.output, job.path))
    return error_new("%s: the output would replace the stream; name another file", job.output);
  if (job.output && file_is_same(job.output, command_line_string(line, OPTION_TARGET, "")))
    return error_new("%s: the output would replace the target; name another file", job.output);
  MappedFile file;
  NpucError *error = file_map(job.path, &file);
  if (!error)
    error = error_wrap(file_decode_text(&file), "%s", job.path);
  if (!error)
    error = read_stream(&job, &file);
  if (!error)
    error = action_named(line->positionals.items[0])(&job);
  file_unmap(&file);
  return error;
}

static NpucError *act(Invocation *call) {
  call->complaint = find_misuse(call->arena, &call->line);
  return call->complaint ? NULL : execute(&call->line, &call->report);
}

int main(int argc, char **argv) {
  static const ProgramDef program = {.command = &command, .act = act};
  return program_main(&program, argc, argv);
}
