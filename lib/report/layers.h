// Lays a directed graph out in layers, from the top down, with few crossings and straight edges.
#pragma once

#include "ir/ir.h"

// A node, or a point where the edges that leave one node pass through a layer together.
typedef struct {
  int node;
  bool is_passing;
  int layer;
  int x;         // of its centre
  IntList above; // the items of the layer before that lead to it
} LayerItem;

typedef struct {
  VEC(LayerItem) items; // first the nodes, in their order
  int layer_count;
  int omitted_edges; // the longest, where there would be too many passing items
} Layers;

// `sources[i]` lists the nodes that lead to node i, each once, and all before i.
Layers layers_arrange(Arena *arena, const IntList *sources, int count, int node_width);
