#include "runtime/npu_summary.h"

#include "support/json.h"

#include <assert.h>
#include <inttypes.h>

static_assert(ENGINE_COUNT == NPUC_ENGINE_COUNT && (int)ENGINE_LOAD == NPUC_ENGINE_LOAD &&
                  (int)ENGINE_MATRIX == NPUC_ENGINE_MATRIX &&
                  (int)ENGINE_VECTOR == NPUC_ENGINE_VECTOR,
              "the engines have the same numbers in public");

NpucCounters public_counters(const Counters *counters) {
  NpucCounters result = {.cycles = (uint64_t)counters->cycles,
                         .instructions = (uint64_t)counters->instructions,
                         .load_bytes = (uint64_t)counters->load_bytes,
                         .store_bytes = (uint64_t)counters->store_bytes,
                         .fetch_bytes = (uint64_t)counters->fetch_bytes};
  for (int i = 0; i < ENGINE_COUNT; i++) {
    const EngineCounters *engine = &counters->engines[i];
    result.engines[i] = (NpucEngineCounters){.busy = (uint64_t)engine->busy,
                                             .full_token_queue = (uint64_t)engine->full_token_queue,
                                             .dram_latency = (uint64_t)engine->dram_latency,
                                             .dram_channel = (uint64_t)engine->dram_channel,
                                             .fetch = (uint64_t)engine->fetch,
                                             .idle = (uint64_t)engine->idle};
    for (int from = 0; from < ENGINE_COUNT; from++)
      result.engines[i].token_from[from] = (uint64_t)engine->token_from[from];
  }
  return result;
}

void public_counters_add(NpucCounters *sum, const NpucCounters *other) {
  sum->cycles += other->cycles;
  sum->instructions += other->instructions;
  sum->load_bytes += other->load_bytes;
  sum->store_bytes += other->store_bytes;
  sum->fetch_bytes += other->fetch_bytes;
  for (int i = 0; i < ENGINE_COUNT; i++) {
    NpucEngineCounters *engine = &sum->engines[i];
    const NpucEngineCounters *added = &other->engines[i];
    engine->busy += added->busy;
    engine->full_token_queue += added->full_token_queue;
    engine->dram_latency += added->dram_latency;
    engine->dram_channel += added->dram_channel;
    engine->fetch += added->fetch;
    engine->idle += added->idle;
    for (int from = 0; from < ENGINE_COUNT; from++)
      engine->token_from[from] += added->token_from[from];
  }
}

NpucLayerInfo public_layer(Arena *arena, const StreamLayer *layer, size_t step) {
  Text nodes = {.arena = arena};
  for (int i = 0; i < layer->node_count; i++)
    text_printf(&nodes, "%s%s", i ? ", " : "", layer->nodes[i]);
  return (NpucLayerInfo){.name = layer->name,
                         .nodes = text_string(&nodes),
                         .step = step,
                         .macs = (uint64_t)layer->macs,
                         .activation_bytes = (uint64_t)layer->peak_bytes[MEMORY_ACTIVATION],
                         .weight_bytes = (uint64_t)layer->peak_bytes[MEMORY_WEIGHT],
                         .accumulator_bytes = (uint64_t)layer->peak_bytes[MEMORY_ACCUMULATOR],
                         .micro_op_bytes = (uint64_t)layer->peak_bytes[MEMORY_MICRO_OP]};
}

uint64_t dram_bytes_of(const NpucCounters *counters) {
  return counters->load_bytes + counters->store_bytes + counters->fetch_bytes;
}

uint64_t token_cycles(const NpucEngineCounters *engine) {
  uint64_t cycles = 0;
  for (int from = 0; from < ENGINE_COUNT; from++)
    cycles += engine->token_from[from];
  return cycles;
}

uint64_t stalled_cycles(const NpucEngineCounters *engine) {
  return token_cycles(engine) + engine->full_token_queue + engine->dram_latency +
         engine->dram_channel + engine->fetch;
}

uint64_t macs_per_cycle(const Machine *machine) {
  return (uint64_t)(machine->matrix.size * machine->matrix.size * machine->matrix.rows);
}

double mac_utilization(const Machine *machine, uint64_t macs, uint64_t cycles) {
  return cycles ? (double)macs / ((double)cycles * (double)macs_per_cycle(machine)) : 0;
}

static void append_count(Text *text, const char *key, uint64_t count) {
  text_printf(text, ", \"%s\": %" PRIu64, key, count);
}

static void append_engine(Text *text, const NpucEngineCounters *engine) {
  text_printf(text, "{\"busy\": %" PRIu64, engine->busy);
  append_count(text, "stalled", stalled_cycles(engine));
  append_count(text, "idle", engine->idle);
  text_printf(text, ", \"stalls\": {");
  for (int from = 0; from < ENGINE_COUNT; from++)
    text_printf(text, "%s\"token_from_%s\": %" PRIu64, from ? ", " : "", engine_name((Engine)from),
                engine->token_from[from]);
  append_count(text, "full_token_queue", engine->full_token_queue);
  append_count(text, "dram_latency", engine->dram_latency);
  append_count(text, "dram_channel", engine->dram_channel);
  append_count(text, "fetch", engine->fetch);
  text_printf(text, "}}");
}

void npu_counters_json(Text *text, const Machine *machine, const NpucCounters *counters,
                       uint64_t macs) {
  text_printf(text, "\"cycles\": %" PRIu64, counters->cycles);
  append_count(text, "macs", macs);
  text_printf(text, ", \"mac_utilization\": ");
  json_append_number(text, mac_utilization(machine, macs, counters->cycles));
  append_count(text, "dram_bytes", dram_bytes_of(counters));
  append_count(text, "load_bytes", counters->load_bytes);
  append_count(text, "store_bytes", counters->store_bytes);
  append_count(text, "fetch_bytes", counters->fetch_bytes);
  append_count(text, "instructions", counters->instructions);
  text_printf(text, ", \"engines\": {");
  for (int i = 0; i < ENGINE_COUNT; i++) {
    text_printf(text, "%s\"%s\": ", i ? ", " : "", engine_name((Engine)i));
    append_engine(text, &counters->engines[i]);
  }
  text_printf(text, "}");
}

static void append_layer(Text *text, const Machine *machine, const NpuLayer *layer) {
  const NpucLayerInfo *info = &layer->info;
  text_printf(text, "{\"name\": ");
  json_append_string(text, info->name);
  text_printf(text, ", \"nodes\": ");
  json_append_string(text, info->nodes);
  text_printf(text, ", \"step\": %zu, ", info->step);
  npu_counters_json(text, machine, &layer->counters, info->macs);
  append_count(text, "host_macs", 0);
  text_printf(text, ", \"peak_sram_bytes\": {\"activation\": %" PRIu64, info->activation_bytes);
  append_count(text, "weight", info->weight_bytes);
  append_count(text, "accumulator", info->accumulator_bytes);
  append_count(text, "micro_op", info->micro_op_bytes);
  text_printf(text, "}}");
}

void npu_summary_json(Text *text, const NpuSummary *summary) {
  text_printf(text, "{\"modelled\": %s, \"random_timing\": %s, ",
              summary->is_modelled ? "true" : "false",
              summary->has_random_timing ? "true" : "false");
  npu_counters_json(text, summary->machine, &summary->total, summary->macs);
  append_count(text, "host_macs", summary->host_macs);
  append_count(text, "host_bytes", summary->host_bytes);
  text_printf(text, ", \"layers\": [");
  for (int i = 0; i < summary->layers.count; i++) {
    text_printf(text, "%s", i ? ", " : "");
    append_layer(text, summary->machine, &summary->layers.items[i]);
  }
  text_printf(text, "]}");
}
