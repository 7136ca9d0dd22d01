// A run as a timeline in the Trace Event format. With an NPU, one unit of time is one cycle.
#include "report.h"

#include "runtime/model.h"
#include "support/json.h"

#include <inttypes.h>

enum { PROCESS_HOST = 1, PROCESS_NPU = 2 };
// The NPU's tracks are its layers, its engines, and then each engine's stalls.
enum { TRACK_KERNELS = 1, TRACK_LAYERS = 1, TRACK_ENGINES = 2 };

typedef struct {
  Text *text;
  const NpucEntry *entry;
  const JobResult *job;
  bool has_events;
} Trace;

static int engine_track(Engine engine) { return TRACK_ENGINES + (2 * (int)engine); }
static int stall_track(Engine engine) { return engine_track(engine) + 1; }

// Leaves the event open.
static void begin_event(Trace *trace, char phase, int process, int track, const char *name) {
  text_printf(trace->text,
              "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":", trace->has_events ? "," : "",
              phase, process, track);
  json_append_string(trace->text, name);
  trace->has_events = true;
}

// `kind` is "process" or "thread".
static void name_track(Trace *trace, const char *kind, int process, int track, const char *name) {
  Text *text = trace->text;
  begin_event(trace, 'M', process, track, arena_printf(text->arena, "%s_name", kind));
  text_printf(text, ",\"args\":{\"name\":");
  json_append_string(text, name);
  text_printf(text, "}}");
}

static void name_tracks(Trace *trace, const NpuSummary *summary) {
  name_track(trace, "process", PROCESS_HOST, 0, "host (1 us here = 1 ns measured)");
  name_track(trace, "thread", PROCESS_HOST, TRACK_KERNELS, "kernels");
  name_track(trace, "process", PROCESS_NPU, 0,
             summary->is_modelled ? "NPU (1 us here = 1 modelled cycle)"
                                  : "NPU (1 us here = 1 cycle)");
  name_track(trace, "thread", PROCESS_NPU, TRACK_LAYERS, "layers");
  for (int i = 0; i < ENGINE_COUNT; i++) {
    const char *name = engine_name((Engine)i);
    name_track(trace, "thread", PROCESS_NPU, engine_track((Engine)i), name);
    name_track(trace, "thread", PROCESS_NPU, stall_track((Engine)i),
               arena_printf(trace->text->arena, "%s stalls", name));
  }
}

// Leaves the event open.
static void begin_slice(Trace *trace, int track, const char *category, const char *name,
                        uint64_t start, uint64_t end) {
  begin_event(trace, 'X', PROCESS_NPU, track, name);
  text_printf(trace->text, ",\"cat\":\"%s\",\"ts\":%" PRIu64 ",\"dur\":%" PRIu64, category, start,
              end - start);
}

static void append_stall(Trace *trace, Engine engine, const char *cause, uint64_t start,
                         uint64_t end) {
  if (end <= start)
    return;
  begin_slice(trace, stall_track(engine), "stall", cause, start, end);
  text_printf(trace->text, "}");
}

static const char *token_cause(Arena *arena, unsigned pops) {
  Text cause = {.arena = arena};
  for (int i = 0; i < ENGINE_COUNT; i++)
    if (pops & (1U << i))
      text_printf(&cause, "%s%s", cause.length ? " and " : "token from ", engine_name((Engine)i));
  return cause.length ? text_string(&cause) : "waiting";
}

static void append_instructions(Trace *trace, const Program *program,
                                const NpucInstructionTimes *times, uint64_t origin) {
  const char *token_causes[1U << ENGINE_COUNT];
  for (unsigned pops = 0; pops < 1U << ENGINE_COUNT; pops++)
    token_causes[pops] = token_cause(trace->text->arena, pops);
  uint64_t free_since[ENGINE_COUNT] = {0};
  for (int i = 0; i < program->count; i++) {
    const Operation *operation = &program->operations[i];
    Engine engine = operation->engine;
    const NpucInstructionTimes *at = &times[i];
    uint64_t ready = at->fetched > free_since[engine] ? at->fetched : free_since[engine];
    append_stall(trace, engine, "fetch", origin + free_since[engine], origin + ready);
    append_stall(trace, engine, token_causes[operation->pops], origin + ready,
                 origin + at->started);
    append_stall(trace, engine, "DRAM latency", origin + at->started, origin + at->requested);
    append_stall(trace, engine, "DRAM channel", origin + at->requested, origin + at->granted);
    if (at->finished > at->granted) {
      begin_slice(trace, engine_track(engine), "busy", operation->mnemonic, origin + at->granted,
                  origin + at->finished);
      text_printf(trace->text, ",\"args\":{\"instruction\":%d}}", i);
    }
    append_stall(trace, engine, "full token queue", origin + at->finished, origin + at->retired);
    free_since[engine] = at->retired;
  }
}

static void append_layers(Trace *trace, const NpuSummary *summary, const Step *step,
                          uint64_t start) {
  Text *text = trace->text;
  for (int i = 0; i < step->stream->layer_count; i++) {
    const NpuLayer *layer = &summary->layers.items[step->first_layer + (size_t)i];
    const NpucLayerInfo *info = &layer->info;
    uint64_t cycles = layer->counters.cycles;
    begin_slice(trace, TRACK_LAYERS, "layer", *info->nodes ? info->nodes : info->name, start,
                start + cycles);
    text_printf(text, ",\"args\":{\"kernel\":");
    json_append_string(text, info->name);
    text_printf(text,
                ",\"cycles\":%" PRIu64 ",\"macs\":%" PRIu64 ",\"dram_bytes\":%" PRIu64
                ",\"mac_utilization\":",
                cycles, info->macs, dram_bytes_of(&layer->counters));
    json_append_number(text, mac_utilization(summary->machine, info->macs, cycles));
    text_printf(text, "}}");
    start += cycles;
  }
}

static NpucError *append_stream(Trace *trace, const NpuSummary *summary, size_t index,
                                uint64_t start) {
  const Step *step = &trace->entry->steps[index];
  append_layers(trace, summary, step, start);
  const JobStep *run = &trace->job->steps[index];
  if (!run->instruction_count)
    return NULL;
  Program program;
  NpucError *error = program_decode(trace->text->arena, step->stream, &program);
  if (!error && run->instruction_count != (size_t)program.count)
    error = error_new("the device has timed %zu instructions of a stream that has %d",
                      run->instruction_count, program.count);
  if (!error)
    append_instructions(trace, &program, run->instructions, start);
  return error;
}

static void append_kernel(Trace *trace, const NpucStepInfo *step, double start, double duration) {
  Text *text = trace->text;
  begin_event(trace, 'X', PROCESS_HOST, TRACK_KERNELS, *step->nodes ? step->nodes : step->kernel);
  text_printf(text, ",\"ts\":");
  json_append_number(text, start);
  text_printf(text, ",\"dur\":");
  json_append_number(text, duration);
  text_printf(text, ",\"args\":");
  report_step_json(text, step);
  text_printf(text, "}}");
}

NpucError *report_trace(Text *text, const RunResult *result) {
  Trace trace = {.text = text, .entry = result->feed->entry, .job = result->job};
  text_printf(text, TRACE_START);
  if (result->npu)
    name_tracks(&trace, result->npu);
  if (result->job->device)
    name_track(&trace, "process", PROCESS_HOST, 0, result->job->device);
  if (result->job->is_emulated)
    name_track(&trace, "thread", PROCESS_HOST, TRACK_KERNELS,
               "kernels under emulation, not performance");
  NpucError *error = NULL;
  uint64_t now = 0;
  for (size_t i = 0; !error && i < npuc_entry_step_count(trace.entry); i++) {
    const NpucStepInfo *step = npuc_entry_step(trace.entry, i);
    const NpucStepTime *time = &trace.job->steps[i].last;
    if (!result->npu) {
      append_kernel(&trace, step, (double)time->start_ns / 1e3, (double)time->duration_ns / 1e3);
    } else if (step->is_on_npu) {
      error = append_stream(&trace, result->npu, i, now);
      now += trace.job->steps[i].counters.cycles;
    } else {
      append_kernel(&trace, step, (double)now, (double)time->duration_ns);
      now += time->duration_ns;
    }
  }
  text_printf(text, "\n]}\n");
  return error;
}
