#include "report/diagram.h"

#include "report/layers.h"
#include "report/page.h"
#include "support/integer.h"
#include "support/json.h"

#include <limits.h>
#include <string.h>

enum { CELL_WIDTH = 7, LINE_HEIGHT = 13, PADDING = 4, LAYER_GAP = 16 };
enum { COLUMN_HEIGHT = 760, COLUMN_GAP = 36, MARGIN = 8 };

typedef struct {
  int column, y;   // of the top of its boxes
  int left, right; // of its items
  int arrivals;    // the edges from the layer before
} Row;

typedef struct {
  Text *text;
  DiagramBoxes boxes;
  Layers layers;
  int box_width, box_height, width, height;
  Row *rows;
  IntList starts, shifts; // each column's left side, and what it adds to an item's x
} Diagram;

// The bytes of as much of the line as fits `*cells`, which becomes what that takes. Beyond Latin,
// Greek and Cyrillic, a character may be twice as wide.
static size_t fitting_bytes(const char *line, int *cells) {
  size_t length = strlen(line), bytes = 0;
  int taken = 0;
  while (bytes < length) {
    size_t size = utf8_character_bytes(line + bytes, length - bytes);
    int width = size > 2 ? 2 : 1;
    if (taken + width > *cells)
      break;
    taken += width;
    bytes += size ? size : 1;
  }
  *cells = taken;
  return bytes;
}

static const char *fitted(Text *text, const char *line) {
  int cells = DIAGRAM_LINE_CELLS;
  if (!line[fitting_bytes(line, &cells)])
    return html_escaped(text, line);
  cells = DIAGRAM_LINE_CELLS - 1;
  const char *start = arena_string(text->arena, line, fitting_bytes(line, &cells));
  return arena_printf(text->arena, "%s&#8230;", html_escaped(text, start));
}

static void measure_boxes(Diagram *d) {
  int widest = 0, lines = 1;
  for (int i = 0; i < d->boxes.count; i++)
    for (int k = 0; k < 2 && d->boxes.items[i].lines[k]; k++) {
      int cells = DIAGRAM_LINE_CELLS;
      fitting_bytes(d->boxes.items[i].lines[k], &cells);
      widest = (int)max_i64(widest, cells);
      lines = (int)max_i64(lines, k + 1);
    }
  d->box_width = (int)round_up((widest * CELL_WIDTH) + (2 * PADDING), 2);
  d->box_height = (lines * LINE_HEIGHT) + (2 * PADDING);
}

static void measure_rows(Diagram *d) {
  d->rows = ARENA_NEW(d->text->arena, Row, d->layers.layer_count);
  for (int i = 0; i < d->layers.layer_count; i++)
    d->rows[i].left = INT_MAX;
  for (int i = 0; i < d->layers.items.count; i++) {
    const LayerItem *item = &d->layers.items.items[i];
    Row *row = &d->rows[item->layer];
    int half = item->is_passing ? 0 : d->box_width / 2;
    row->left = (int)min_i64(row->left, item->x - half);
    row->right = (int)max_i64(row->right, item->x + half);
    row->arrivals += item->above.count;
  }
}

// A column ends in its last third, where the fewest edges go on to the next.
static int column_end(const Diagram *d, int first) {
  int most = COLUMN_HEIGHT / (d->box_height + LAYER_GAP), end = first + most;
  if (end >= d->layers.layer_count)
    return d->layers.layer_count;
  for (int layer = end - 1; layer > first + (most * 2 / 3); layer--)
    if (d->rows[layer].arrivals < d->rows[end].arrivals)
      end = layer;
  return end;
}

static void fold(Diagram *d) {
  for (int first = 0, end; first < d->layers.layer_count; first = end) {
    end = column_end(d, first);
    int left = INT_MAX, right = 0, y = MARGIN + LAYER_GAP;
    // The arrows into a column start where the one before has left them.
    for (int layer = first ? first - 1 : 0; layer < end; layer++) {
      left = (int)min_i64(left, d->rows[layer].left);
      right = (int)max_i64(right, d->rows[layer].right);
    }
    for (int layer = first; layer < end; layer++, y += d->box_height + LAYER_GAP) {
      d->rows[layer].column = d->shifts.count;
      d->rows[layer].y = y;
    }
    int start = first ? d->width - MARGIN + COLUMN_GAP : MARGIN;
    VEC_PUSH(d->text->arena, &d->starts, start);
    VEC_PUSH(d->text->arena, &d->shifts, start - left);
    d->width = start + right - left + MARGIN;
    d->height = (int)max_i64(d->height, y + MARGIN);
  }
}

static int x_in(const Diagram *d, const LayerItem *item, const Row *row) {
  return item->x + (int)d->shifts.items[row->column];
}

static void trace_edge(const Diagram *d, const LayerItem *from, const LayerItem *to, Text *path) {
  const Row *upper = &d->rows[from->layer], *lower = &d->rows[to->layer];
  int x0 = x_in(d, from, lower), x1 = x_in(d, to, lower), top = lower->y - LAYER_GAP;
  // An edge that changes columns ends in a bar, and starts again at one.
  if (upper->column != lower->column)
    text_printf(path, "M%d %dv%dm-4 0h8M%d %dh8", x_in(d, from, upper), upper->y + d->box_height,
                LAYER_GAP, x0 - 4, top);
  text_printf(path, "M%d %d", x0, top);
  if (x0 == x1)
    text_printf(path, "v%d", LAYER_GAP);
  else
    text_printf(path, "c0 %d %d %d %d %d", LAYER_GAP * 3 / 4, x1 - x0, LAYER_GAP / 8, x1 - x0,
                LAYER_GAP);
  if (to->is_passing)
    text_printf(path, "v%d", d->box_height);
  else
    text_printf(path, "m-3 -4l3 4l3 -4");
}

// All that leaves a box is one path, so that it lights up as a whole.
static void append_edges(const Diagram *d) {
  Text *paths = ARENA_NEW(d->text->arena, Text, d->boxes.count);
  const LayerItem *items = d->layers.items.items;
  for (int i = 0; i < d->layers.items.count; i++)
    for (int k = 0; k < items[i].above.count; k++) {
      const LayerItem *from = &items[items[i].above.items[k]];
      paths[from->node].arena = d->text->arena;
      trace_edge(d, from, &items[i], &paths[from->node]);
    }
  for (int i = 0; i < d->boxes.count; i++)
    if (paths[i].length)
      text_printf(d->text, "<path d=\"%s\"><title>%s</title></path>\n", text_string(&paths[i]),
                  d->boxes.items[i].flow);
}

static void append_box(const Diagram *d, const DiagramBox *box, const LayerItem *item) {
  const Row *row = &d->rows[item->layer];
  int x = x_in(d, item, row);
  if (box->link)
    text_printf(d->text, "<a href=\"#%s\">", box->link);
  text_printf(d->text,
              "<g class=\"%s\"><title>%s</title><rect x=\"%d\" y=\"%d\" width=\"%d\" "
              "height=\"%d\" rx=\"4\"/>",
              box->style, box->tip, x - (d->box_width / 2), row->y, d->box_width, d->box_height);
  for (int k = 0; k < 2 && box->lines[k]; k++)
    text_printf(d->text, "<text x=\"%d\" y=\"%d\">%s</text>", x,
                row->y + PADDING + ((k + 1) * LINE_HEIGHT) - 3, fitted(d->text, box->lines[k]));
  text_printf(d->text, "</g>%s\n", box->link ? "</a>" : "");
}

void diagram_draw(Text *text, DiagramBoxes boxes, const char *name) {
  Diagram d = {.text = text, .boxes = boxes};
  measure_boxes(&d);
  IntList *sources = ARENA_NEW(text->arena, IntList, boxes.count);
  for (int i = 0; i < boxes.count; i++)
    sources[i] = boxes.items[i].sources;
  d.layers = layers_arrange(text->arena, sources, boxes.count, d.box_width);
  measure_rows(&d);
  fold(&d);
  if (d.layers.omitted_edges)
    text_printf(text, "<p>The %s longest arrows are left out.</p>\n",
                grouped_digits(text, (uint64_t)d.layers.omitted_edges));
  text_printf(text,
              "<div class=\"diagram\"><svg width=\"%d\" height=\"%d\" role=\"img\" "
              "aria-label=\"%s\">\n",
              d.width, d.height, name);
  for (int i = 1; i < d.starts.count; i++)
    text_printf(text, "<path class=\"fold\" d=\"M%d 0V%d\"/>\n",
                (int)d.starts.items[i] - (COLUMN_GAP / 2), d.height);
  append_edges(&d);
  for (int i = 0; i < boxes.count; i++)
    append_box(&d, &boxes.items[i], &d.layers.items.items[i]);
  text_printf(text, "</svg></div>\n");
}
