#include "report/report.h"

#include "support/json.h"

#include <inttypes.h>

// `before` is the punctuation and the key that precede the value. NULL becomes null.
static void append_string(Text *text, const char *before, const char *value) {
  text_printf(text, "%s%s", before, value ? "" : "null");
  if (value)
    json_append_string(text, value);
}

static void append_count(Text *text, const char *key, int64_t count) {
  text_printf(text, ", \"%s\": %" PRId64, key, count);
}

static void append_tensors(Text *text, const char *key, ReportTensors tensors) {
  text_printf(text, ", \"%s\": [", key);
  for (int i = 0; i < tensors.count; i++) {
    append_string(text, i ? ", {\"type\": " : "{\"type\": ", tensors.items[i].type);
    append_string(text, ", \"layout\": ", tensors.items[i].layout);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

static void append_schedule(Text *text, const ReportKernel *kernel) {
  text_printf(text, ", \"loops\": [");
  for (int i = 0; i < kernel->loops.count; i++) {
    const ReportLoop *loop = &kernel->loops.items[i];
    append_string(text, i ? ", {\"name\": " : "{\"name\": ", loop->name);
    append_count(text, "extent", loop->extent);
    append_string(text, ", \"kind\": ", loop->kind ? loop->kind : "serial");
    text_printf(text, "}");
  }
  text_printf(text, "], \"tiles\": [");
  for (int i = 0; i < kernel->tiles.count; i++) {
    const ReportTile *tile = &kernel->tiles.items[i];
    append_string(text, i ? ", {\"name\": " : "{\"name\": ", tile->name);
    append_string(text, ", \"memory\": ", tile->memory);
    append_string(text, ", \"type\": ", tile->type);
    append_count(text, "bytes", tile->bytes);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

static void append_grids(Text *text, const ReportKernel *kernel) {
  text_printf(text, ", \"grids\": [");
  for (int i = 0; i < kernel->grids.count; i++) {
    const int64_t *extents = kernel->grids.items[i].extents;
    text_printf(text, "%s{\"blocks\": [%" PRId64 ", %" PRId64 ", %" PRId64 "]", i ? ", " : "",
                extents[GRID_BLOCK_X], extents[GRID_BLOCK_Y], extents[GRID_BLOCK_Z]);
    text_printf(text, ", \"threads\": [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
                extents[GRID_THREAD_X], extents[GRID_THREAD_Y], extents[GRID_THREAD_Z]);
    append_count(text, "shared_bytes", kernel->grids.items[i].shared_bytes);
    text_printf(text, "}");
  }
  text_printf(text, "]");
}

static void append_kernel(Text *text, const ReportKernel *kernel) {
  append_string(text, "{\"name\": ", kernel->name);
  append_string(text, ", \"nodes\": ", kernel->nodes);
  append_string(text, ", \"device\": ",
                kernel->is_on_npu   ? "npu"
                : kernel->is_on_gpu ? "gpu"
                                    : "host");
  if (kernel->layer >= 0)
    append_count(text, "layer", kernel->layer);
  text_printf(text, ", \"operators\": [");
  for (int i = 0; i < kernel->group.operators.count; i++)
    append_string(text, i ? ", " : "", kernel->group.operators.items[i]);
  text_printf(text, "]");
  append_count(text, "flops", kernel->flops);
  append_count(text, "macs", kernel->macs);
  append_count(text, "bytes", kernel->bytes);
  append_tensors(text, "inputs", kernel->group.inputs);
  append_tensors(text, "outputs", kernel->group.outputs);
  append_schedule(text, kernel);
  if (kernel->is_on_gpu)
    append_grids(text, kernel);
  text_printf(text, "}");
}

static void append_arenas(Text *text, const ReportMemory *memory) {
  text_printf(text, ", \"arenas\": [");
  for (int i = 0; i < memory->arenas.count; i++) {
    const ReportArena *arena = &memory->arenas.items[i];
    append_string(text, i ? ",\n{\"device\": " : "\n{\"device\": ", arena->device);
    text_printf(text, ", \"buffers\": [");
    for (int k = 0; k < arena->buffers.count; k++) {
      const ReportBuffer *buffer = &arena->buffers.items[k];
      append_string(text, k ? ",\n{\"type\": " : "\n{\"type\": ", buffer->type);
      append_count(text, "offset", buffer->offset);
      append_count(text, "bytes", buffer->bytes);
      append_count(text, "first_kernel", buffer->first_kernel);
      append_count(text, "last_kernel", buffer->last_kernel);
      text_printf(text, "}");
    }
    text_printf(text, "]}");
  }
  text_printf(text, "]");
}

static void append_entry(Text *text, const ReportEntry *entry) {
  const ReportMemory *memory = &entry->memory;
  append_string(text, "{\"name\": ", entry->name);
  text_printf(text, ",\n\"memory\": {\"input_bytes\": %" PRId64, memory->input_bytes);
  append_count(text, "output_bytes", memory->output_bytes);
  append_count(text, "weight_bytes", memory->weight_bytes);
  append_count(text, "arena_bytes", memory->arena_bytes);
  append_count(text, "arena_bytes_without_reuse", memory->arena_bytes_without_reuse);
  if (entry->npu.machine) {
    append_count(text, "npu_dram_bytes", memory->npu_dram_bytes);
    append_count(text, "npu_instruction_bytes", memory->npu_instruction_bytes);
  }
  append_arenas(text, memory);
  text_printf(text, "},\n\"kernels\": [");
  for (int i = 0; i < entry->kernels.count; i++) {
    text_printf(text, "%s\n", i ? "," : "");
    append_kernel(text, &entry->kernels.items[i]);
  }
  text_printf(text, "]");
  if (entry->npu.machine) {
    text_printf(text, ",\n\"npu\": ");
    npu_summary_json(text, &entry->npu);
  }
  text_printf(text, "}");
}

static void append_node(Text *text, const NodePlacement *node) {
  append_string(text, "{\"nodes\": ", node->nodes);
  append_string(text, ", \"operator\": ", node->kind);
  append_string(text, ", \"device\": ", node->is_on_npu ? "npu" : "host");
  append_string(text, ", \"reason\": ", node->is_on_npu ? NULL : node->reason);
  text_printf(text, ", \"fallback\": %s}", node->is_fallback ? "true" : "false");
}

static void append_tuned(Text *text, const Tuned *tuned) {
  append_string(text, "{\"kind\": ", tuned->kind);
  append_string(text, ", \"name\": ", tuned->name);
  append_string(text, ", \"key\": ", tuned->key);
  append_string(text, ", \"record\": ", tuned->source);
  text_printf(text, ", \"speedup\": %s}", speedup_text(text->arena, tuned));
}

void report_json(const Report *report, Text *text) {
  append_string(text, "{\"producer\": ", "npuc " NPUC_VERSION);
  append_string(text, ", \"model\": ", report->model);
  text_printf(text, ",\n\"target\": %s,\n\"entries\": [",
              target_json(report->arena, report->target, TARGET_JSON_COMPACT));
  for (int i = 0; i < report->entries.count; i++) {
    text_printf(text, "%s\n", i ? "," : "");
    append_entry(text, &report->entries.items[i]);
  }
  text_printf(text, "],\n\"tuning\": [");
  for (int i = 0; i < report->tuned.count; i++) {
    text_printf(text, "%s\n", i ? "," : "");
    append_tuned(text, &report->tuned.items[i]);
  }
  text_printf(text, "],\n\"placement\": [");
  for (int i = 0; i < report->placement.count; i++) {
    text_printf(text, "%s\n", i ? "," : "");
    append_node(text, &report->placement.items[i]);
  }
  text_printf(text, "]}\n");
}
