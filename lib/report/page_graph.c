// The drawings of an entry point's graph, before and after fusion.
#include "report/diagram.h"
#include "report/page.h"

#include <string.h>

enum { MOST_OPERATORS = 2000, MOST_EDGES = 8000, COLOURS = 8 };

typedef struct {
  Text *text;
  const ReportEntry *entry;
  int number;
} Painter;

// With an NPU, its kernels have the cool colours and the host's the warm ones.
const char *kernel_colour(Text *text, const ReportEntry *entry, int kernel) {
  int colour = kernel % COLOURS;
  if (entry->npu.machine)
    colour = (kernel * 2 % COLOURS) + !entry->kernels.items[kernel].is_on_npu;
  return arena_printf(text->arena, "k%d", colour);
}

// Constant expressions are folded into the weights, unless they are too large for that.
static bool is_drawn(const ReportNode *node) {
  return !node->group || !node->group->is_constant || node->group->kernel >= 0;
}

static const char *tip_line(Text *text, const char *tip, const char *line) {
  return *line ? arena_printf(text->arena, "%s&#10;%s", tip, html_escaped(text, line)) : tip;
}

static DiagramBox port_box(const Painter *p, const ReportNode *node) {
  const char *tip = tip_line(p->text, html_escaped(p->text, node->label), node->type);
  return (DiagramBox){.lines = {node->label, node->type}, .tip = tip, .style = "port", .flow = tip};
}

// `what` is plain text, and `nodes` may be empty.
static DiagramBox work_box(const Painter *p, const ReportGroup *group, const char *what,
                           const char *nodes, const char *type) {
  Text *text = p->text;
  const char *flow = tip_line(text, tip_line(text, html_escaped(text, what), nodes), type);
  if (group->kernel < 0)
    return (DiagramBox){.lines = {what, type},
                        .tip = tip_line(text, flow, "It needs no kernel of its own."),
                        .style = "free",
                        .flow = flow};
  const ReportKernel *kernel = &p->entry->kernels.items[group->kernel];
  const char *device = kernel->is_on_npu ? "NPU" : kernel->is_on_gpu ? "GPU" : "host";
  return (DiagramBox){
      .lines = {arena_printf(text->arena, "%d %s", group->kernel, what),
                p->entry->npu.machine ? arena_printf(text->arena, "%s %s", device, type) : type},
      .tip = arena_printf(text->arena, "%s&#10;Kernel %d, on the %s", flow, group->kernel, device),
      .style = kernel_colour(text, p->entry, group->kernel),
      .link = arena_printf(text->arena, "kernel-%d-%d", p->number, group->kernel),
      .flow = flow};
}

static DiagramBox kernel_box(const Painter *p, const ReportNode *first) {
  const ReportGroup *group = first->group;
  Text operators = {.arena = p->text->arena};
  for (int i = 0; i < group->operators.count; i++)
    text_printf(&operators, "%s%s", i ? "+" : "", group->operators.items[i]);
  DiagramBox box =
      work_box(p, group, text_string(&operators),
               group->kernel < 0 ? first->nodes : p->entry->kernels.items[group->kernel].nodes,
               group->outputs.count ? group->outputs.items[0].type : "");
  if (strlen(box.lines[0]) > DIAGRAM_LINE_CELLS && group->kernel >= 0 && group->operators.count > 1)
    box.lines[0] = arena_printf(p->text->arena, "%d %s +%d", group->kernel,
                                group->operators.items[group->leader], group->operators.count - 1);
  return box;
}

static DiagramBox operator_box(const Painter *p, const ReportNode *node) {
  DiagramBox box = node->group ? work_box(p, node->group, node->label, node->nodes, node->type)
                               : port_box(p, node);
  box.lines[1] = NULL;
  return box;
}

// Of the first `count` nodes, whose groups are consecutive.
static DiagramBoxes make_boxes(const Painter *p, int count, bool is_fused) {
  Arena *arena = p->text->arena;
  const ReportNode *nodes = p->entry->graph.items;
  DiagramBoxes boxes = {0};
  int *box_of = ARENA_NEW(arena, int, count);
  int *read_by = ARENA_NEW(arena, int, count); // for a box, 1 + the latest that reads it
  for (int i = 0; i < count; i++) {
    const ReportNode *node = &nodes[i];
    if (!is_drawn(node))
      continue;
    if (!is_fused)
      VEC_PUSH(arena, &boxes, operator_box(p, node));
    else if (!node->group)
      VEC_PUSH(arena, &boxes, port_box(p, node));
    else if (!i || node->group != nodes[i - 1].group)
      VEC_PUSH(arena, &boxes, kernel_box(p, node));
    box_of[i] = boxes.count - 1;
    for (int k = 0; k < node->sources.count; k++) {
      int source = box_of[node->sources.items[k]];
      if (is_drawn(&nodes[node->sources.items[k]]) && source != box_of[i] &&
          read_by[source] != boxes.count) {
        read_by[source] = boxes.count;
        VEC_PUSH(arena, &boxes.items[box_of[i]].sources, source);
      }
    }
  }
  return boxes;
}

// How many of the graph's first nodes can be drawn.
static int drawable_nodes(ReportNodes graph) {
  int drawn = 0, edges = 0;
  for (int i = 0; i < graph.count; i++) {
    if (!is_drawn(&graph.items[i]))
      continue;
    edges += graph.items[i].sources.count;
    if (++drawn > MOST_OPERATORS || edges > MOST_EDGES)
      return i;
  }
  return graph.count;
}

static const char *operator_count(Text *text, ReportNodes graph, int count) {
  uint64_t operators = 0;
  for (int i = 0; i < count; i++)
    operators += graph.items[i].group && is_drawn(&graph.items[i]);
  return grouped_digits(text, operators);
}

void page_graphs(Text *text, const ReportEntry *entry, int number) {
  if (!entry->graph.count)
    return;
  Painter p = {text, entry, number};
  int count = drawable_nodes(entry->graph);
  text_printf(
      text,
      "<h2>Graph</h2><p>Operators have the number and the colour of their kernel%s. Weights "
      "are left out. Point at a box or an arrow for its nodes and its type. A long graph "
      "goes on in the next column.</p>\n",
      entry->npu.machine ? ": a cool one on the NPU, and a warm one on the host" : "");
  if (count < entry->graph.count)
    text_printf(text, "<p>Only the first %s of %s operators are drawn.</p>\n",
                operator_count(text, entry->graph, count),
                operator_count(text, entry->graph, entry->graph.count));
  text_printf(text, "<div class=\"diagrams\">\n");
  for (int is_fused = 0; is_fused <= 1; is_fused++) {
    const char *name = is_fused ? "After fusion" : "Before fusion";
    text_printf(text, "<section><h3>%s</h3>\n", name);
    diagram_draw(text, make_boxes(&p, count, is_fused), name);
    text_printf(text, "</section>\n");
  }
  text_printf(text, "</div>\n");
}
