// The parts of the HTML report. A string that a function returns lives in the text's arena.
#pragma once

#include "report/report.h"

// A user's text, safe in an element and in a quoted attribute.
const char *html_escaped(Text *text, const char *string);
// Such as "1,234,567".
const char *grouped_digits(Text *text, uint64_t number);
// Such as "11.2 MiB".
const char *byte_size(Text *text, uint64_t bytes);
// Three figures and a suffix, such as "7.64 M".
const char *short_count(Text *text, double count);

// One of the large figures at the top. The strings are HTML.
void page_figure(Text *text, const char *value, const char *label, const char *detail);

// Rows of a description list.
void page_tiles(Text *text, const ReportKernel *kernel);

// The CSS class of a kernel's colour.
const char *kernel_colour(Text *text, const ReportEntry *entry, int kernel);

// `number` is the entry point's, for the links within the page.
void page_graphs(Text *text, const ReportEntry *entry, int number);
void page_memory_plan(Text *text, const ReportEntry *entry, int number);

void page_npu_figures(Text *text, const NpuSummary *npu);
void page_npu_sections(Text *text, const ReportEntry *entry, int number);
void page_roofline(Text *text, const NpuSummary *npu, int number);
void page_host_nodes(Text *text, NodePlacementList placement);

// What a layer keeps busiest: "matrix", "vector" or "DRAM".
const char *layer_bottleneck(const Machine *machine, const NpucCounters *counters);
static inline const char *layer_title(const NpucLayerInfo *layer) {
  return *layer->nodes ? layer->nodes : layer->name;
}
