#include "report.h"

#include "runtime/npu_summary.h"
#include "support/json.h"

#include <inttypes.h>

void report_timing_text(Text *text, const Stream *stream, const Timing *timing) {
  const Counters *total = &timing->total;
  text_printf(text, "%" PRId64 " modelled cycles for %" PRId64 " instructions\n", total->cycles,
              total->instructions);
  text_printf(
      text, "%" PRId64 " DRAM bytes: %" PRId64 " loaded, %" PRId64 " stored, %" PRId64 " fetched\n",
      counters_dram_bytes(total), total->load_bytes, total->store_bytes, total->fetch_bytes);
  text_printf(text, "\n%-6s %10s %10s %10s %10s %10s %10s %10s\n", "engine", "busy", "token",
              "full queue", "latency", "channel", "fetch", "idle");
  NpucCounters counted = public_counters(total);
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    const NpucEngineCounters *c = &counted.engines[engine];
    uint64_t columns[] = {c->busy,         token_cycles(c), c->full_token_queue,
                          c->dram_latency, c->dram_channel, c->fetch,
                          c->idle};
    text_printf(text, "%-6s", engine_name(engine));
    for (int i = 0; i < COUNT_OF(columns); i++)
      text_printf(text, " %10" PRIu64, columns[i]);
    text_printf(text, "\n");
  }
  if (stream->layer_count)
    text_printf(text, "\n%10s %11s  %s\n", "cycles", "DRAM bytes", "layer");
  for (int i = 0; i < stream->layer_count; i++) {
    text_printf(text, "%10" PRId64 " %11" PRId64 "  ", timing->layers[i].cycles,
                counters_dram_bytes(&timing->layers[i]));
    words_print_string(text, stream->layers[i].name);
    text_printf(text, "\n");
  }
}

static void append_member(Text *text, const char *key, int64_t value) {
  text_printf(text, ", \"%s\": %" PRId64, key, value);
}

static void append_counters(Text *text, const Stream *stream, const Counters *counters,
                            uint64_t macs) {
  NpucCounters counted = public_counters(counters);
  npu_counters_json(text, &stream->machine, &counted, macs);
}

static void append_event(Text *text, const InstructionEvent *event) {
  text_printf(text, "{\"mnemonic\": \"%s\", \"engine\": \"%s\"", event->mnemonic,
              engine_name(event->engine));
  append_member(text, "fetched", event->fetched);
  append_member(text, "started", event->started);
  append_member(text, "requested", event->requested);
  append_member(text, "granted", event->granted);
  append_member(text, "finished", event->finished);
  append_member(text, "retired", event->retired);
  append_member(text, "dram_bytes", event->dram_bytes);
  text_printf(text, "}");
}

void report_timing_json(Text *text, const Stream *stream, const Timing *timing, bool with_events) {
  uint64_t macs = 0;
  for (int i = 0; i < stream->layer_count; i++)
    macs += (uint64_t)stream->layers[i].macs;
  text_printf(text, "{");
  append_counters(text, stream, &timing->total, macs);
  text_printf(text, ", \"layers\": [");
  for (int i = 0; i < stream->layer_count; i++) {
    text_printf(text, "%s{\"name\": ", i ? ", " : "");
    json_append_string(text, stream->layers[i].name);
    text_printf(text, ", ");
    append_counters(text, stream, &timing->layers[i], (uint64_t)stream->layers[i].macs);
    text_printf(text, "}");
  }
  text_printf(text, "]%s", with_events ? ", \"events\": [" : "");
  for (int i = 0; with_events && i < timing->event_count; i++) {
    text_printf(text, "%s", i ? ", " : "");
    append_event(text, &timing->events[i]);
  }
  text_printf(text, "%s}\n", with_events ? "]" : "");
}
