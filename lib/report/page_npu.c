// The HTML report's sections on an NPU: where its cycles go, and what stays on the host.
#include "report/page.h"

typedef enum {
  STATE_BUSY,
  STATE_TOKEN, // one for each engine
  STATE_FULL_QUEUE = STATE_TOKEN + ENGINE_COUNT,
  STATE_LATENCY,
  STATE_CHANNEL,
  STATE_FETCH,
  STATE_IDLE,
  STATE_COUNT,
} EngineState;

// The style sheet gives each its colour, as the class "s0", "s1" and so on.
static const char *const state_names[STATE_COUNT] = {
    "busy",
    "waits for load",
    "waits for matrix",
    "waits for vector",
    "waits for store",
    "full token queue",
    "DRAM latency",
    "DRAM channel taken",
    "waits for fetch",
    "idle",
};

static uint64_t state_cycles(const NpucEngineCounters *engine, int state) {
  const uint64_t cycles[STATE_COUNT] = {engine->busy,          engine->token_from[0],
                                        engine->token_from[1], engine->token_from[2],
                                        engine->token_from[3], engine->full_token_queue,
                                        engine->dram_latency,  engine->dram_channel,
                                        engine->fetch,         engine->idle};
  return cycles[state];
}

static double percent(double part, uint64_t whole) {
  return whole ? 100 * part / (double)whole : 0;
}

static double channel_cycles(const Machine *machine, const NpucCounters *counters) {
  return (double)dram_bytes_of(counters) / (double)machine->dram.bytes_per_cycle;
}

const char *layer_bottleneck(const Machine *machine, const NpucCounters *counters) {
  uint64_t matrix = counters->engines[ENGINE_MATRIX].busy;
  uint64_t vector = counters->engines[ENGINE_VECTOR].busy;
  if (channel_cycles(machine, counters) > (double)(matrix > vector ? matrix : vector))
    return "DRAM";
  return vector > matrix ? "vector" : "matrix";
}

static bool has_engine(const Machine *machine, int engine) {
  return machine->isa != ISA_VTA || engine != ENGINE_VECTOR;
}

void page_npu_figures(Text *text, const NpuSummary *npu) {
  Arena *arena = text->arena;
  const NpucCounters *total = &npu->total;
  page_figure(text, short_count(text, (double)total->cycles), "Modelled cycles",
              arena_printf(arena, "%s in %d layer%s", grouped_digits(text, total->cycles),
                           npu->layers.count, npu->layers.count == 1 ? "" : "s"));
  page_figure(
      text,
      arena_printf(arena, "%.1f%%", 100 * mac_utilization(npu->machine, npu->macs, total->cycles)),
      "MAC utilisation",
      arena_printf(arena, "%s MACs of the model", short_count(text, (double)npu->macs)));
  page_figure(text, byte_size(text, dram_bytes_of(total)), "DRAM traffic",
              arena_printf(arena, "%.0f%% of the channel's time",
                           percent(channel_cycles(npu->machine, total), total->cycles)));
  page_figure(text, arena_printf(arena, "%s MACs", short_count(text, (double)npu->host_macs)),
              "Left on the host",
              arena_printf(arena, "%s read and written", byte_size(text, npu->host_bytes)));
}

// The inside of an SVG element: one bar, as wide as that.
static void append_bar(Text *text, const NpucCounters *counters, int engine, int top, int height) {
  double left = 0;
  for (int state = 0; state < STATE_COUNT; state++) {
    uint64_t cycles = state_cycles(&counters->engines[engine], state);
    double width = percent((double)cycles, counters->cycles);
    if (width >= 0.05)
      text_printf(text,
                  "<rect class=\"s%d\" x=\"%.2f%%\" y=\"%d\" width=\"%.2f%%\" height=\"%d\">"
                  "<title>%s engine: %s, %s cycles (%.1f%%)</title></rect>",
                  state, left, top, width, height, engine_name((Engine)engine), state_names[state],
                  grouped_digits(text, cycles), width);
    left += width;
  }
}

static void append_legend(Text *text, const NpuSummary *npu) {
  text_printf(text, "<p class=\"legend\">");
  for (int state = 0; state < STATE_COUNT; state++) {
    uint64_t cycles = 0;
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
      cycles += state_cycles(&npu->total.engines[engine], state);
    if (cycles)
      text_printf(text, "<span><i class=\"s%d\"></i>%s</span> ", state, state_names[state]);
  }
  text_printf(text, "</p>\n");
}

static void append_states(Text *text, const Machine *machine, const NpucCounters *counters) {
  text_printf(text, "<table class=\"states\"><thead><tr><th>Cycles</th>");
  for (int engine = 0; engine < ENGINE_COUNT; engine++)
    if (has_engine(machine, engine))
      text_printf(text, "<th class=\"n\">%s</th>", engine_name((Engine)engine));
  text_printf(text, "</tr></thead><tbody>");
  for (int state = 0; state < STATE_COUNT; state++) {
    Text cells = {.arena = text->arena};
    bool occurs = false;
    for (int engine = 0; engine < ENGINE_COUNT; engine++) {
      uint64_t cycles = state_cycles(&counters->engines[engine], state);
      if (!has_engine(machine, engine))
        continue;
      occurs |= cycles > 0;
      text_printf(&cells, "<td class=\"n\">%s</td>", cycles ? grouped_digits(text, cycles) : "");
    }
    if (occurs)
      text_printf(text, "<tr><td class=\"whole\"><i class=\"s%d\"></i>%s</td>%s</tr>", state,
                  state_names[state], text_string(&cells));
  }
  text_printf(text, "</tbody></table>\n");
}

static void append_engines(Text *text, const NpuSummary *npu) {
  text_printf(text, "<section><h2>Where the cycles go</h2><p>Each engine over the whole run, with "
                    "its stalls by cause.</p><div class=\"engines\">\n");
  for (int engine = 0; engine < ENGINE_COUNT; engine++) {
    if (!has_engine(npu->machine, engine))
      continue;
    text_printf(text, "<span>%s</span><svg height=\"22\">", engine_name((Engine)engine));
    append_bar(text, &npu->total, engine, 0, 22);
    text_printf(text, "</svg><span class=\"n\">%.1f%% busy</span>\n",
                percent((double)npu->total.engines[engine].busy, npu->total.cycles));
  }
  text_printf(text, "</div>\n");
  append_states(text, npu->machine, &npu->total);
  text_printf(text, "</section>\n");
}

static void append_meter(Text *text, const char *value, double share) {
  text_printf(text,
              "<td class=\"n\">%s<svg class=\"meter\" height=\"3\"><rect x=\"%.1f%%\" "
              "width=\"%.1f%%\" height=\"3\"/></svg></td>",
              value, 100 - share, share);
}

static void append_layer_details(Text *text, const ReportEntry *entry, int number, int index) {
  const NpuLayer *layer = &entry->npu.layers.items[index];
  const NpucCounters *counters = &layer->counters;
  text_printf(text,
              "<dl><dt>nodes</dt><dd>%s</dd><dt>work</dt><dd>%s MACs in %s instructions</dd>"
              "<dt>DRAM</dt><dd>%s loaded, %s stored, %s fetched</dd>",
              html_escaped(text, layer_title(&layer->info)), grouped_digits(text, layer->info.macs),
              grouped_digits(text, counters->instructions), byte_size(text, counters->load_bytes),
              byte_size(text, counters->store_bytes), byte_size(text, counters->fetch_bytes));
  for (int i = 0; i < entry->kernels.count; i++) {
    const ReportKernel *kernel = &entry->kernels.items[i];
    if (kernel->layer != index)
      continue;
    text_printf(text, "<dt>kernel</dt><dd><a href=\"#kernel-%d-%d\">%s</a></dd>", number, i,
                html_escaped(text, kernel->name));
    page_tiles(text, kernel);
  }
  text_printf(text, "</dl>");
  append_states(text, entry->npu.machine, counters);
}

static void append_layer(Text *text, const ReportEntry *entry, int number, int index,
                         uint64_t longest) {
  const Machine *machine = entry->npu.machine;
  const NpucLayerInfo *info = &entry->npu.layers.items[index].info;
  const NpucCounters *counters = &entry->npu.layers.items[index].counters;
  text_printf(text,
              "<tr id=\"layer-%d-%d\"><td class=\"n dim\">%d</td><td class=\"name\"><details>"
              "<summary>%s</summary>",
              number, index, index, html_escaped(text, layer_title(info)));
  append_layer_details(text, entry, number, index);
  text_printf(text, "</details></td>");
  append_meter(text, grouped_digits(text, counters->cycles),
               percent((double)counters->cycles, longest));
  double utilization = 100 * mac_utilization(machine, info->macs, counters->cycles);
  append_meter(text, info->macs ? arena_printf(text->arena, "%.1f%%", utilization) : "&ndash;",
               utilization > 100 ? 100 : utilization);
  text_printf(text, "<td class=\"n\">%s</td><td>%s</td><td><svg class=\"bars\" height=\"27\">",
              byte_size(text, dram_bytes_of(counters)), layer_bottleneck(machine, counters));
  for (int engine = 0, row = 0; engine < ENGINE_COUNT; engine++)
    if (has_engine(machine, engine))
      append_bar(text, counters, engine, 7 * row++, 6);
  text_printf(text, "</svg></td>");
  const uint64_t peaks[] = {[MEMORY_ACTIVATION] = info->activation_bytes,
                            [MEMORY_WEIGHT] = info->weight_bytes,
                            [MEMORY_ACCUMULATOR] = info->accumulator_bytes};
  for (int memory = MEMORY_ACTIVATION; memory < COUNT_OF(peaks); memory++)
    append_meter(text, byte_size(text, peaks[memory]),
                 percent((double)peaks[memory], (uint64_t)machine->sram_bytes[memory]));
  text_printf(text, "</tr>\n");
}

static void append_layers(Text *text, const ReportEntry *entry, int number) {
  const NpuSummary *npu = &entry->npu;
  text_printf(text,
              "<h2>Layers</h2><p>Open a layer for its tiles and stalls. The bars show the load, "
              "matrix%s and store engines, from the top.</p>\n",
              has_engine(npu->machine, ENGINE_VECTOR) ? ", vector" : "");
  append_legend(text, npu);
  text_printf(text, "<div class=\"table\"><table><thead><tr><th class=\"n\">#</th><th>Nodes</th>"
                    "<th class=\"n\">Modelled<br>cycles</th><th class=\"n\">MAC<br>utilisation</th>"
                    "<th class=\"n\">DRAM<br>traffic</th><th>Busiest</th><th>Engines</th>"
                    "<th class=\"n\">Activation<br>SRAM</th><th class=\"n\">Weight<br>SRAM</th>"
                    "<th class=\"n\">Accumulator<br>SRAM</th></tr></thead><tbody>\n");
  uint64_t longest = 0;
  for (int i = 0; i < npu->layers.count; i++)
    if (npu->layers.items[i].counters.cycles > longest)
      longest = npu->layers.items[i].counters.cycles;
  for (int i = 0; i < npu->layers.count; i++)
    append_layer(text, entry, number, i, longest);
  text_printf(text, "</tbody></table></div>\n");
}

void page_host_nodes(Text *text, NodePlacementList placement) {
  Text rows = {.arena = text->arena};
  for (int i = 0; i < placement.count; i++) {
    const NodePlacement *node = &placement.items[i];
    if (!node->is_on_npu)
      text_printf(&rows,
                  "<tr><td class=\"nodes\">%s</td><td><span class=\"op\">%s</span></td>"
                  "<td>%sIt %s.</td></tr>\n",
                  html_escaped(text, node->nodes), html_escaped(text, node->kind),
                  node->is_fallback ? "<b class=\"fallback\">fallback</b> " : "",
                  html_escaped(text, node->reason));
  }
  if (rows.length)
    text_printf(text,
                "<h2>On the host</h2><p>The modelled cycles leave these nodes out.</p>"
                "<div class=\"table\"><table><thead><tr><th>Node</th><th>Operator</th><th>Why</th>"
                "</tr></thead><tbody>\n%s</tbody></table></div>\n",
                text_string(&rows));
}

void page_npu_sections(Text *text, const ReportEntry *entry, int number) {
  if (entry->npu.total.cycles) {
    text_printf(text, "<div class=\"pair\">\n");
    append_engines(text, &entry->npu);
    page_roofline(text, &entry->npu, number);
    text_printf(text, "</div>\n");
  }
  if (entry->npu.layers.count)
    append_layers(text, entry, number);
}
