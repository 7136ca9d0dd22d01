// Sugiyama's steps: layers by the longest path, an order within each by barycentres, and positions
// by aligning items into vertical runs, which are then packed to the left.
#include "report/layers.h"

#include "support/integer.h"

#include <stdlib.h>

enum { MOST_PASSING_ITEMS = 20000, SWEEPS = 7, NODE_GAP = 14, PASSING_WIDTH = 10 };

typedef struct {
  IntList below;
  int position;   // in its layer
  int run;        // the topmost item of its vertical run
  int aligned_to; // the position of the item above it in that run, or -1
  bool is_continued;
} Links;

typedef struct {
  Arena *arena;
  Layers result;
  Links *links;  // for each item
  IntList *rows; // each layer's items, from the left
  int node_width;
} Arranger;

static void assign_layers(Arranger *a, const IntList *sources, int count) {
  LayerItem *items = a->result.items.items;
  for (int i = 0; i < count; i++) {
    for (int k = 0; k < sources[i].count; k++)
      items[i].layer = (int)max_i64(items[i].layer, items[sources[i].items[k]].layer + 1);
    a->result.layer_count = (int)max_i64(a->result.layer_count, items[i].layer + 1);
  }
  // A side branch moves down to its first reader, which lengthens one edge at most.
  int *first_reader = ARENA_NEW(a->arena, int, count); // its layer, or 0
  for (int i = count; i-- > 0;) {
    if (first_reader[i] && sources[i].count <= 1)
      items[i].layer = first_reader[i] - 1;
    for (int k = 0; k < sources[i].count; k++) {
      int *first = &first_reader[sources[i].items[k]];
      *first = *first ? (int)min_i64(*first, items[i].layer) : items[i].layer;
    }
  }
}

// How many passing items there are if no edge spans more than `longest` layers.
static int64_t passing_items(const Arranger *a, const IntList *sources, int count, int longest) {
  const LayerItem *items = a->result.items.items;
  int *passed = ARENA_NEW(a->arena, int, count);
  int64_t total = 0;
  for (int i = 0; i < count; i++)
    for (int k = 0; k < sources[i].count; k++) {
      int64_t source = sources[i].items[k];
      int span = items[i].layer - items[source].layer;
      if (span <= longest && span - 1 > passed[source]) {
        total += span - 1 - passed[source];
        passed[source] = span - 1;
      }
    }
  return total;
}

static void add_edges(Arranger *a, const IntList *sources, int count) {
  Layers *result = &a->result;
  int longest = result->layer_count;
  while (passing_items(a, sources, count, longest) > MOST_PASSING_ITEMS)
    longest /= 2;
  IntList *trunks = ARENA_NEW(a->arena, IntList, count); // a node, then its passing items
  for (int i = 0; i < count; i++) {
    VEC_PUSH(a->arena, &trunks[i], i);
    for (int k = 0; k < sources[i].count; k++) {
      int source = (int)sources[i].items[k];
      int top = result->items.items[source].layer, span = result->items.items[i].layer - top;
      IntList *trunk = &trunks[source];
      if (span > longest) {
        result->omitted_edges++;
        continue;
      }
      while (trunk->count < span) {
        LayerItem item = {.node = source, .is_passing = true, .layer = top + trunk->count};
        VEC_PUSH(a->arena, &item.above, trunk->items[trunk->count - 1]);
        VEC_PUSH(a->arena, trunk, result->items.count);
        VEC_PUSH(a->arena, &result->items, item);
      }
      VEC_PUSH(a->arena, &result->items.items[i].above, trunk->items[span - 1]);
    }
  }
}

static void fill_rows(Arranger *a) {
  a->links = ARENA_NEW(a->arena, Links, a->result.items.count);
  a->rows = ARENA_NEW(a->arena, IntList, a->result.layer_count);
  for (int i = 0; i < a->result.items.count; i++) {
    const LayerItem *item = &a->result.items.items[i];
    a->links[i].position = a->rows[item->layer].count;
    a->links[i].aligned_to = -1;
    VEC_PUSH(a->arena, &a->rows[item->layer], i);
    for (int k = 0; k < item->above.count; k++)
      VEC_PUSH(a->arena, &a->links[item->above.items[k]].below, i);
  }
}

typedef struct {
  double key;
  int position;
  int64_t item;
} Ranked;

static int by_key(const void *left, const void *right) {
  const Ranked *x = left, *y = right;
  return x->key != y->key ? (x->key > y->key) - (x->key < y->key) : x->position - y->position;
}

// An item without neighbours on that side keeps its position.
static void order_row(Arranger *a, IntList row, bool by_above, Ranked *ranked) {
  int count = 0;
  for (int i = 0; i < row.count; i++) {
    int64_t item = row.items[i];
    IntList others = by_above ? a->result.items.items[item].above : a->links[item].below;
    double sum = 0;
    for (int k = 0; k < others.count; k++)
      sum += a->links[others.items[k]].position;
    if (others.count) {
      ranked[count++] = (Ranked){sum / others.count, i, item};
      row.items[i] = -1;
    }
  }
  qsort(ranked, (size_t)count, sizeof *ranked, by_key);
  for (int i = 0, next = 0; i < row.count; i++) {
    if (row.items[i] < 0)
      row.items[i] = ranked[next++].item;
    a->links[row.items[i]].position = i;
  }
}

static void order_rows(Arranger *a) {
  Ranked *ranked = ARENA_NEW(a->arena, Ranked, a->result.items.count);
  for (int sweep = 0, count = a->result.layer_count; sweep < SWEEPS; sweep++)
    for (int i = 0; i < count; i++)
      order_row(a, a->rows[sweep % 2 ? count - 1 - i : i], sweep % 2 == 0, ranked);
}

// Whether the row's item `at` can continue the run of the item at `upper` and cross no other run.
static bool crosses_no_run(const Arranger *a, IntList row, int at, int upper) {
  int left = at - 1, right = at + 1;
  while (left >= 0 && a->links[row.items[left]].aligned_to < 0)
    left--;
  while (right < row.count && a->links[row.items[right]].aligned_to < 0)
    right++;
  return (left < 0 || a->links[row.items[left]].aligned_to < upper) &&
         (right == row.count || a->links[row.items[right]].aligned_to > upper);
}

// Straightens the edges that have this many nodes, not passing items, at their two ends.
static void align_row(Arranger *a, IntList row, int nodes) {
  const LayerItem *items = a->result.items.items;
  for (int i = 0; i < row.count; i++) {
    const LayerItem *item = &items[row.items[i]];
    Links *own = &a->links[row.items[i]], *best = NULL;
    for (int k = 0; own->aligned_to < 0 && k < item->above.count; k++) {
      Links *upper = &a->links[item->above.items[k]];
      if (!item->is_passing + !items[item->above.items[k]].is_passing == nodes &&
          !upper->is_continued && (!best || upper->position < best->position) &&
          crosses_no_run(a, row, i, upper->position))
        best = upper;
    }
    if (best) {
      best->is_continued = true;
      own->aligned_to = best->position;
      own->run = best->run;
    }
  }
}

static int half_width(const Arranger *a, int64_t item) {
  return (a->result.items.items[item].is_passing ? PASSING_WIDTH : a->node_width + NODE_GAP) / 2;
}

// Runs do not cross, so "is left of" has no cycle, and the pushing ends.
static void pack_runs(Arranger *a) {
  LayerItem *items = a->result.items.items;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (int layer = 0; layer < a->result.layer_count; layer++)
      for (int i = 0, free_from = 0; i < a->rows[layer].count; i++) {
        int64_t item = a->rows[layer].items[i];
        int *x = &items[a->links[item].run].x, least = free_from + half_width(a, item);
        has_moved |= *x < least;
        *x = (int)max_i64(*x, least);
        free_from = *x + half_width(a, item);
      }
  }
  for (int i = 0; i < a->result.items.count; i++)
    items[i].x = items[a->links[i].run].x;
}

Layers layers_arrange(Arena *arena, const IntList *sources, int count, int node_width) {
  Arranger a = {.arena = arena, .node_width = node_width};
  for (int i = 0; i < count; i++)
    VEC_PUSH(arena, &a.result.items, (LayerItem){.node = i});
  if (count <= 0)
    return a.result;
  assign_layers(&a, sources, count);
  add_edges(&a, sources, count);
  fill_rows(&a);
  order_rows(&a);
  for (int i = 0; i < a.result.items.count; i++)
    a.links[i].run = i;
  // Long edges come first, then chains of nodes.
  static const int priorities[] = {0, 2, 1};
  for (int layer = 1; layer < a.result.layer_count; layer++)
    for (int i = 0; i < COUNT_OF(priorities); i++)
      align_row(&a, a.rows[layer], priorities[i]);
  pack_runs(&a);
  return a.result;
}
