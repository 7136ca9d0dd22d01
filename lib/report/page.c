// The HTML report, but for its drawings and its sections on an NPU.
#include "report/page.h"

#include "support/printable.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>

static const struct {
  const char *name, *text;
} styles[] = {
#include "report_style.inc"
};

const char *html_escaped(Text *text, const char *string) {
  Text escaped = {.arena = text->arena};
  for (size_t left = strlen(string); left;) {
    size_t size = printable_character_bytes(string, left);
    unsigned char first = (unsigned char)*string;
    if (!size)
      text_printf(&escaped, "&#xFFFD;");
    else if (strchr("&<>\"'", first))
      text_printf(&escaped, "&#%d;", first);
    else
      text_append(&escaped, string, size);
    string += size ? size : 1;
    left -= size ? size : 1;
  }
  return text_string(&escaped);
}

const char *grouped_digits(Text *text, uint64_t number) {
  return number < 1000 ? arena_printf(text->arena, "%" PRIu64, number)
                       : arena_printf(text->arena, "%s,%03" PRIu64,
                                      grouped_digits(text, number / 1000), number % 1000);
}

static const char *three_figures(Text *text, double value, const char *unit) {
  if (!*unit || value >= 99.95)
    return arena_printf(text->arena, "%.0f%s", value, unit);
  return arena_printf(text->arena, value >= 9.995 ? "%.1f%s" : "%.2f%s", value, unit);
}

const char *byte_size(Text *text, uint64_t bytes) {
  static const char *const units[] = {"", "&nbsp;KiB", "&nbsp;MiB", "&nbsp;GiB", "&nbsp;TiB"};
  double value = (double)bytes;
  int unit = 0;
  for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
    value /= 1024;
  if (unit && bytes % (UINT64_C(1) << (10 * unit)) == 0)
    return arena_printf(text->arena, "%.0f%s", value, units[unit]);
  return unit ? three_figures(text, value, units[unit])
              : arena_printf(text->arena, "%" PRIu64 "&nbsp;B", bytes);
}

const char *short_count(Text *text, double count) {
  static const char *const units[] = {"", "&nbsp;k", "&nbsp;M", "&nbsp;G", "&nbsp;T"};
  int unit = 0;
  for (; count >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
    count /= 1000;
  return three_figures(text, count, units[unit]);
}

void page_figure(Text *text, const char *value, const char *label, const char *detail) {
  text_printf(text, "<div><span>%s</span><b>%s</b><small>%s</small></div>\n", label, value, detail);
}

static void append_cpu_figures(Text *text, const ReportEntry *entry) {
  double flops = 0;
  int operators = 0;
  for (int i = 0; i < entry->kernels.count; i++) {
    flops += (double)entry->kernels.items[i].flops;
    operators += entry->kernels.items[i].group.operators.count;
  }
  const ReportMemory *memory = &entry->memory;
  page_figure(text, grouped_digits(text, (uint64_t)entry->kernels.count), "Kernels launched",
              operators ? arena_printf(text->arena, "from %d operators", operators) : "");
  page_figure(text, short_count(text, flops), "Arithmetic operations", "in one run");
  page_figure(text, byte_size(text, (uint64_t)memory->weight_bytes), "Weights", "as stored");
  page_figure(text, byte_size(text, (uint64_t)memory->arena_bytes), "Arena",
              arena_printf(text->arena, "%s without reuse",
                           byte_size(text, (uint64_t)memory->arena_bytes_without_reuse)));
}

static void append_tensors(Text *text, const char *role, ReportTensors tensors) {
  for (int i = 0; i < tensors.count; i++) {
    const ReportTensor *tensor = &tensors.items[i];
    text_printf(text, "<dt>%s</dt><dd><code>%s</code> %s</dd>", i ? "" : role, tensor->type,
                tensor->layout ? html_escaped(text, tensor->layout) : "row-major");
  }
}

void page_tiles(Text *text, const ReportKernel *kernel) {
  for (int i = 0; i < kernel->tiles.count; i++) {
    const ReportTile *tile = &kernel->tiles.items[i];
    text_printf(text, "<dt>%s</dt><dd><code>%s</code> %s <span class=\"dim\">%s, %s</span></dd>",
                i ? "" : "tiles", tile->type, html_escaped(text, tile->name),
                byte_size(text, (uint64_t)tile->bytes), html_escaped(text, tile->memory));
  }
}

static const char *three_sizes(Text *text, const int64_t *sizes) {
  return arena_printf(text->arena, "<code>%" PRId64 "x%" PRId64 "x%" PRId64 "</code>", sizes[0],
                      sizes[1], sizes[2]);
}

static void append_kernel_details(Text *text, const ReportKernel *kernel) {
  text_printf(text, "<dl><dt>kernel</dt><dd><code>%s</code></dd>",
              html_escaped(text, kernel->name));
  append_tensors(text, "reads", kernel->group.inputs);
  append_tensors(text, "writes", kernel->group.outputs);
  for (int i = 0; i < kernel->loops.count; i++) {
    const ReportLoop *loop = &kernel->loops.items[i];
    text_printf(text, "%s<code>%s&lt;%" PRId64 "</code>%s%s%s", i ? ", " : "<dt>loops</dt><dd>",
                html_escaped(text, loop->name), loop->extent, loop->kind ? " " : "",
                loop->kind ? loop->kind : "", i + 1 == kernel->loops.count ? "</dd>" : "");
  }
  for (int i = 0; i < kernel->grids.count; i++) {
    const ReportGrid *grid = &kernel->grids.items[i];
    text_printf(text, "<dt>%s</dt><dd>%s blocks of %s threads, %s shared</dd>", i ? "" : "grids",
                three_sizes(text, grid->extents + GRID_BLOCK_X),
                three_sizes(text, grid->extents + GRID_THREAD_X),
                byte_size(text, (uint64_t)grid->shared_bytes));
  }
  page_tiles(text, kernel);
  text_printf(text, "</dl>");
}

static void append_kernel(Text *text, const ReportKernel *kernel, int number, int index) {
  const ReportGroup *group = &kernel->group;
  text_printf(text,
              "<tr id=\"kernel-%d-%d\"><td class=\"n dim\">%d</td><td class=\"name\"><details>"
              "<summary>%s</summary>",
              number, index, index,
              html_escaped(text, *kernel->nodes ? kernel->nodes : kernel->name));
  append_kernel_details(text, kernel);
  text_printf(text, "</details></td><td>");
  for (int i = 0; i < group->operators.count; i++)
    text_printf(text, "<span class=\"op\">%s</span> ",
                html_escaped(text, group->operators.items[i]));
  text_printf(text, "</td><td><code>%s</code></td><td class=\"whole\">",
              group->outputs.count ? group->outputs.items[0].type : "");
  if (kernel->layer >= 0)
    text_printf(text, "<a href=\"#layer-%d-%d\">NPU layer %d</a>", number, kernel->layer,
                kernel->layer);
  else
    text_printf(text, "%s", kernel->is_on_npu ? "NPU" : kernel->is_on_gpu ? "GPU" : "host");
  text_printf(text, "</td><td class=\"n\">%s</td><td class=\"n\">%s</td></tr>\n",
              short_count(text, (double)kernel->flops), byte_size(text, (uint64_t)kernel->bytes));
}

static void append_kernels(Text *text, const ReportEntry *entry, int number) {
  text_printf(
      text,
      "<h2>Kernels</h2><p>In the order of their launches. Open one for its layouts%s and the "
      "loops around its largest stage.</p>\n<div class=\"table\"><table><thead><tr>"
      "<th class=\"n\">#</th><th>Nodes</th><th>Fused operators</th><th>Result</th>"
      "<th>Runs on</th><th class=\"n\">Operations</th><th class=\"n\">Operands</th></tr>"
      "</thead><tbody>\n",
      entry->npu.machine ? ", its tiles"
      : entry->is_on_gpu ? ", its grids"
                         : "");
  for (int i = 0; i < entry->kernels.count; i++)
    append_kernel(text, &entry->kernels.items[i], number, i);
  text_printf(text, "</tbody></table></div>\n");
}

static void append_tuning(Text *text, TunedList tuned) {
  if (!tuned.count)
    return;
  text_printf(text, "<h2>Tuning</h2><p>The records that were applied, and how much faster than "
                    "the default each was when it was measured.</p>\n<div class=\"table\"><table>"
                    "<thead><tr><th>Applied to</th><th>Decides</th><th>Record</th>"
                    "<th class=\"n\">Speedup</th></tr></thead><tbody>\n");
  for (int i = 0; i < tuned.count; i++) {
    const Tuned *one = &tuned.items[i];
    text_printf(text,
                "<tr><td><code>%s</code></td><td>%s</td><td>%s</td>"
                "<td class=\"n\">%s&times;</td></tr>\n",
                html_escaped(text, one->name), html_escaped(text, one->kind),
                html_escaped(text, one->source), speedup_text(text->arena, one));
  }
  text_printf(text, "</tbody></table></div>\n");
}

static void append_memory(Text *text, const ReportEntry *entry) {
  const ReportMemory *memory = &entry->memory;
  const struct {
    const char *label;
    int64_t bytes;
    bool is_shown;
  } rows[] = {
      {"Inputs", memory->input_bytes, true},
      {"Outputs", memory->output_bytes, true},
      {"Weights", memory->weight_bytes, true},
      {"The host's arena, for tensors between kernels", memory->arena_bytes, !entry->is_on_gpu},
      {"The GPU's arena, for tensors between kernels", memory->arena_bytes, entry->is_on_gpu},
      {"The same if no tensor reused another's place", memory->arena_bytes_without_reuse, true},
      {"The NPU's DRAM images, weights included", memory->npu_dram_bytes, entry->npu.machine},
      {"The NPU's instructions", memory->npu_instruction_bytes, entry->npu.machine},
  };
  text_printf(text, "<h2>Memory</h2><div class=\"table narrow\"><table><tbody>\n");
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (rows[i].is_shown)
      text_printf(text,
                  "<tr><td>%s</td><td class=\"n\">%s</td><td class=\"n dim\">%s bytes</td></tr>\n",
                  rows[i].label, byte_size(text, (uint64_t)rows[i].bytes),
                  grouped_digits(text, (uint64_t)rows[i].bytes));
  text_printf(text, "</tbody></table></div>\n");
}

static void append_entry(Text *text, const Report *report, int number) {
  const ReportEntry *entry = &report->entries.items[number];
  if (report->entries.count > 1)
    text_printf(text, "<h1 class=\"entry\">Entry point %s</h1>\n", html_escaped(text, entry->name));
  text_printf(text, "<div class=\"figures\">\n");
  if (entry->npu.machine)
    page_npu_figures(text, &entry->npu);
  else
    append_cpu_figures(text, entry);
  text_printf(text, "</div>\n");
  if (entry->npu.machine)
    page_npu_sections(text, entry, number);
  // The entry points share their nodes.
  if (!number) {
    page_host_nodes(text, report->placement);
    append_tuning(text, report->tuned);
  }
  page_graphs(text, entry, number);
  page_memory_plan(text, entry, number);
  append_memory(text, entry);
  append_kernels(text, entry, number);
}

static void append_machine(Text *text, const Target *target) {
  const Machine *npu = target->npu;
  text_printf(text, "<p>Compiled by npuc " NPUC_VERSION " for <b>%s</b>: ",
              html_escaped(text, target->name));
  if (npu)
    text_printf(text,
                "%" PRIu64 " MACs a cycle, %" PRId64 " lanes, %s of activations, "
                "%s of weights, %s of accumulators, DRAM at %" PRId64 " bytes a cycle.",
                macs_per_cycle(npu), npu->vector.lanes,
                byte_size(text, (uint64_t)npu->sram_bytes[MEMORY_ACTIVATION]),
                byte_size(text, (uint64_t)npu->sram_bytes[MEMORY_WEIGHT]),
                byte_size(text, (uint64_t)npu->sram_bytes[MEMORY_ACCUMULATOR]),
                npu->dram.bytes_per_cycle);
  else if (target->gpu)
    text_printf(text,
                "a GPU of %" PRId64 " units, with up to %" PRId64
                " threads and %s of shared memory in a block.",
                target->gpu->units, target->gpu->threads.per_block,
                byte_size(text, (uint64_t)target->gpu->memory.shared_bytes));
  else
    text_printf(text, "%s with %" PRId64 " vector registers of %" PRId64 " bytes.",
                html_escaped(text, target->llvm.cpu), target->vector.registers,
                target->vector.bytes);
  text_printf(text, "</p>\n");
}

static void append_description(Text *text, const Target *target) {
  text_printf(text, "<h2>Target</h2><details><summary>The whole description</summary><pre>");
  const char *json = target_json(text->arena, target, TARGET_JSON_PRETTY);
  for (size_t length; *json; json += length + (json[length] == '\n')) {
    length = strcspn(json, "\n");
    text_printf(text, "%s\n", html_escaped(text, arena_string(text->arena, json, length)));
  }
  text_printf(text, "</pre></details>\n");
}

static void append_page(const Report *report, Text *text) {
  const char *slash = strrchr(report->model, '/');
  const char *model = html_escaped(text, slash ? slash + 1 : report->model);
  text_printf(text,
              "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<title>%s on %s</title>\n<style>\n%s</style></head><body>\n<h1>%s</h1>\n",
              model, html_escaped(text, report->target->name), styles[0].text, model);
  append_machine(text, report->target);
  for (int i = 0; i < report->entries.count; i++)
    append_entry(text, report, i);
  append_description(text, report->target);
  text_printf(text, "</body></html>\n");
}

void report_html(const Report *report, Text *text) {
  // The host program's locale may have a decimal comma, which SVG reads as two numbers.
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  locale_t earlier = uselocale(plain);
  append_page(report, text);
  uselocale(earlier);
  if (plain)
    freelocale(plain);
}
