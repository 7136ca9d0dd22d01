// The drawings of the memory plan: each buffer's place in its arena, against the kernels' order.
#include "report/page.h"

#include "support/integer.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 1200, HEIGHT = 300, LEFT = 76, RIGHT = 1192, TOP = 10, BOTTOM = 260 };
enum { MOST_ARENAS = 8, MOST_BUFFERS = 2000, MOST_OFFSET_TICKS = 6, MOST_KERNEL_TICKS = 30 };

typedef struct {
  const ReportBuffer *buffers;
  int count;
  int first, end;    // kernels
  int64_t low, high; // bytes
} Plot;

static Plot plot_of(const ReportArena *arena) {
  const ReportBuffer *buffers = arena->buffers.items;
  Plot plot = {buffers, (int)min_i64(arena->buffers.count, MOST_BUFFERS),
               .first = buffers[0].first_kernel, .low = buffers[0].offset};
  for (int i = 0; i < plot.count; i++) {
    plot.end = (int)max_i64(plot.end, buffers[i].last_kernel + 1);
    plot.low = min_i64(plot.low, buffers[i].offset);
    plot.high = max_i64(plot.high, buffers[i].offset + max_i64(buffers[i].bytes, 1));
  }
  // What is not drawn must not look like free room.
  if (plot.count < arena->buffers.count)
    plot.end = (int)max_i64(buffers[plot.count].first_kernel, plot.first + 1);
  return plot;
}

static double x_of(const Plot *plot, double kernel) {
  return LEFT + ((kernel - plot->first) / (plot->end - plot->first) * (RIGHT - LEFT));
}

static double y_of(const Plot *plot, int64_t offset) {
  return BOTTOM -
         ((double)(offset - plot->low) / (double)(plot->high - plot->low) * (BOTTOM - TOP));
}

static int64_t most_live_bytes(Arena *scratch, const ReportArena *arena, int kernels) {
  int64_t *changes = ARENA_NEW(scratch, int64_t, kernels + 1), live = 0, most = 0;
  for (int i = 0; i < arena->buffers.count; i++) {
    const ReportBuffer *buffer = &arena->buffers.items[i];
    changes[buffer->first_kernel] += buffer->bytes;
    changes[buffer->last_kernel + 1] -= buffer->bytes;
  }
  for (int i = 0; i < kernels; i++) {
    live += changes[i];
    most = max_i64(most, live);
  }
  return most;
}

static void append_axes(Text *text, const Plot *plot) {
  int64_t bytes = 1;
  while ((plot->high - plot->low) / bytes > MOST_OFFSET_TICKS)
    bytes *= 2;
  for (int64_t above = 0; plot->low + above <= plot->high; above += bytes)
    text_printf(text,
                "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                LEFT, y_of(plot, plot->low + above), RIGHT, LEFT - 6,
                y_of(plot, plot->low + above) + 4, byte_size(text, (uint64_t)above));
  int step = 1;
  // 1, 2, 5, 10, 20, ...
  for (int i = 0; (plot->end - plot->first) / step > MOST_KERNEL_TICKS; i++)
    step = i % 3 == 1 ? step / 2 * 5 : step * 2;
  for (int kernel = (int)round_up(plot->first, step); kernel < plot->end; kernel += step)
    text_printf(text, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%d</text>\n",
                x_of(plot, kernel + 0.5), BOTTOM + 15, kernel);
  text_printf(text,
              "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">kernel</text>\n<text "
              "transform=\"translate(12 %d) rotate(-90)\" text-anchor=\"middle\">offset</text>\n",
              (LEFT + RIGHT) / 2, HEIGHT - 6, (TOP + BOTTOM) / 2);
}

static void append_buffer(Text *text, const ReportEntry *entry, int number, const Plot *plot,
                          const ReportBuffer *buffer) {
  const ReportKernel *first = &entry->kernels.items[buffer->first_kernel];
  double x = x_of(plot, buffer->first_kernel);
  double width = x_of(plot, fmin(buffer->last_kernel + 1, plot->end)) - x;
  double bottom = y_of(plot, buffer->offset);
  double height = fmax(bottom - y_of(plot, buffer->offset + buffer->bytes), 1);
  text_printf(text,
              "<a href=\"#kernel-%d-%d\"><rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" "
              "height=\"%.1f\"><title>%s: %s at offset %s&#10;Kernels %d to %d, from %s</title>"
              "</rect></a>\n",
              number, buffer->first_kernel, kernel_colour(text, entry, buffer->first_kernel), x,
              bottom - height, width, height, buffer->type,
              byte_size(text, (uint64_t)buffer->bytes),
              grouped_digits(text, (uint64_t)buffer->offset), buffer->first_kernel,
              buffer->last_kernel, html_escaped(text, *first->nodes ? first->nodes : first->name));
}

static const char *arena_title(Text *text, const ReportArena *arena, const Plot *plot) {
  if (strcmp(arena->device, "npu") == 0)
    return arena_printf(text->arena, "A stream's DRAM image, from address %s",
                        grouped_digits(text, (uint64_t)plot->low));
  return strcmp(arena->device, "gpu") == 0 ? "The GPU's arena" : "The host's arena";
}

static void append_arena(Text *text, const ReportEntry *entry, int number,
                         const ReportArena *arena) {
  Plot plot = plot_of(arena);
  text_printf(text, "<h3>%s</h3><p>Its buffers take at most %s at once.",
              arena_title(text, arena, &plot),
              byte_size(text, (uint64_t)most_live_bytes(text->arena, arena, entry->kernels.count)));
  if (plot.count < arena->buffers.count)
    text_printf(text, " Only the first %s of %s are drawn.",
                grouped_digits(text, (uint64_t)plot.count),
                grouped_digits(text, (uint64_t)arena->buffers.count));
  text_printf(text,
              "</p>\n<svg class=\"plot plan\" viewBox=\"0 0 %d %d\" role=\"img\" "
              "aria-label=\"Memory plan\">\n",
              WIDTH, HEIGHT);
  append_axes(text, &plot);
  for (int i = 0; i < plot.count; i++)
    append_buffer(text, entry, number, &plot, &plot.buffers[i]);
  text_printf(text, "</svg>\n");
}

void page_memory_plan(Text *text, const ReportEntry *entry, int number) {
  int count = entry->memory.arenas.count;
  if (!count)
    return;
  text_printf(text, "<h2>Memory plan</h2><p>A buffer is as high as it is large, and reaches from "
                    "the first kernel that uses it, whose colour it has, to the last.</p>\n");
  for (int i = 0; i < count && i < MOST_ARENAS; i++)
    append_arena(text, entry, number, &entry->memory.arenas.items[i]);
  if (count > MOST_ARENAS)
    text_printf(text, "<p>Only the first %d of %s arenas are drawn.</p>\n", MOST_ARENAS,
                grouped_digits(text, (uint64_t)count));
}
