// Importing the graphs within a graph: branches, bodies and the model's functions.
#pragma once

#include "onnx/node.h"

// Imports a graph where the node stands. It has `outputs` results, which are null once the node has
// failed. The names that it does not define are those of the graph around it. `role` names it in
// messages.
ValueList import_graph(OnnxNode *node, const GraphProto *graph, const char *role,
                       ValueList arguments, int outputs);
// Likewise for the graph in an attribute.
ValueList import_subgraph(OnnxNode *node, const char *attribute, ValueList arguments, int outputs);

// Fails the node for a result that cannot be selected or stacked as an ordinary tensor.
void require_plain_results(OnnxNode *node, ValueList results);

// An attempt to import a node in one way. What it builds in vain is dead code.
typedef struct {
  Problems problems;
  int checks;
} Trial;

Trial trial_begin(OnnxNode *node);
// Whether it succeeded. Otherwise its problems are forgotten, and the node may try again.
bool trial_end(OnnxNode *node, Trial trial);

//===--- functions.c ---===//

// Fills the importer's `functions`.
void index_functions(Importer *importer);
bool calls_function(const OnnxNode *node);
MlirValue import_call(OnnxNode *node);

// A small file can describe a vast graph, by functions or loops within each other. False once that
// has passed a limit; the import then ends, and gives only that reason.
bool count_expansion(Importer *importer, size_t nodes, size_t bytes);
