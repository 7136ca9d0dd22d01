#include "report.h"

#include "support/json.h"

#include <inttypes.h>

static int64_t token_cycles(const EngineCounters *counters) {
  int64_t sum = 0;
  for (Engine from = 0; from < ENGINE_COUNT; from++)
    sum += counters->token[from];
  return sum;
}

void report_timing_text(Text *text, const Stream *stream, const Timing *timing) {
  const Counters *total = &timing->total;
  text_printf(text, "%" PRId64 " modelled cycles for %" PRId64 " instructions\n", total->cycles,
              total->instructions);
  text_printf(
      text, "%" PRId64 " DRAM bytes: %" PRId64 " loaded, %" PRId64 " stored, %" PRId64 " fetched\n",
      counters_dram_bytes(total), total->load_bytes, total->store_bytes, total->fetch_bytes);
  text_printf(text, "\n%-6s %10s %10s %10s %10s %10s %10s %10s\n", "engine", "busy", "token",
              "full queue", "latency", "channel", "fetch", "idle");
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    const EngineCounters *c = &total->engines[engine];
    int64_t columns[] = {c->busy,    token_cycles(c), c->full_queue, c->latency,
                         c->channel, c->fetch,        c->idle};
    text_printf(text, "%-6s", engine_name(engine));
    for (int i = 0; i < COUNT_OF(columns); i++)
      text_printf(text, " %10" PRId64, columns[i]);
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

static void append_engine(Text *text, const EngineCounters *counters) {
  text_printf(text, "{\"busy\": %" PRId64 ", \"token\": {", counters->busy);
  for (Engine from = 0; from < ENGINE_COUNT; from++)
    text_printf(text, "%s\"%s\": %" PRId64, from ? ", " : "", engine_name(from),
                counters->token[from]);
  text_printf(text, "}");
  append_member(text, "full_queue", counters->full_queue);
  append_member(text, "latency", counters->latency);
  append_member(text, "channel", counters->channel);
  append_member(text, "fetch", counters->fetch);
  append_member(text, "idle", counters->idle);
  text_printf(text, "}");
}

static void append_counters(Text *text, const Counters *counters) {
  text_printf(text, "\"cycles\": %" PRId64, counters->cycles);
  append_member(text, "instructions", counters->instructions);
  append_member(text, "dram_bytes", counters_dram_bytes(counters));
  append_member(text, "load_bytes", counters->load_bytes);
  append_member(text, "store_bytes", counters->store_bytes);
  append_member(text, "fetch_bytes", counters->fetch_bytes);
  text_printf(text, ", \"engines\": {");
  for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
    text_printf(text, "%s\"%s\": ", engine ? ", " : "", engine_name(engine));
    append_engine(text, &counters->engines[engine]);
  }
  text_printf(text, "}");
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
  text_printf(text, "{");
  append_counters(text, &timing->total);
  text_printf(text, ", \"layers\": [");
  for (int i = 0; i < stream->layer_count; i++) {
    text_printf(text, "%s{\"name\": ", i ? ", " : "");
    json_append_string(text, stream->layers[i].name);
    append_member(text, "macs", stream->layers[i].macs);
    text_printf(text, ", ");
    append_counters(text, &timing->layers[i]);
    text_printf(text, "}");
  }
  text_printf(text, "]%s", with_events ? ", \"events\": [" : "");
  for (int i = 0; with_events && i < timing->event_count; i++) {
    text_printf(text, "%s", i ? ", " : "");
    append_event(text, &timing->events[i]);
  }
  text_printf(text, "%s}\n", with_events ? "]" : "");
}
