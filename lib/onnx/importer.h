// The state of one import, and its steps in the order that they run.
#pragma once

#include "interp/effort.h"
#include "ir/builder.h"
#include "onnx/import.h"
#include "onnx/problems.h"
#include "onnx/weight_files.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29, NO_NODE = -1 };

// A name that the graph defines.
typedef struct {
  const char *name;
  int producer; // the position of a node, or NO_NODE
  const TensorProto *initializer;
  bool is_input, is_sparse;
  const ValueInfoProto *declared; // what the model says of a node's output, if anything
  MlirValue value;                // null before its first use, or after a problem
  bool is_reported;               // its initializer has a problem
} NamedTensor;

// An argument of @main.
typedef struct {
  NamedTensor *tensor;
  MlirAttribute default_value;
  bool is_fixed;    // the default decided a shape, and replaced the argument
  bool is_stand_in; // for the output of a node that failed, so that later nodes can be checked
} Argument;

// See checks.h.
typedef struct {
  MlirValue status; // a tensor<ui64>; the maximum of several is a status too
  const char *message;
} RunTimeCheck;

typedef struct {
  Arena *arena;
  const ModelProto *model;
  const GraphProto *graph;
  const OnnxOptions *options;
  OnnxFlagValues dims; // of the specialisation that is being imported
  int64_t opset;       // of the default domain; 0 if the model imports none
  WeightFiles files;
  Problems problems;

  // These and `graph` are those of a branch while it is imported.
  Map tensors_by_name;
  VEC(NamedTensor *) tensors;
  VEC(int) order; // of the nodes, each after those that it reads
  int depth;      // of graphs within each other

  Map functions;   // the model's; see functions.c
  int open_trials; // see subgraph.h

  size_t nested_nodes, nested_bytes; // imported in other graphs than the model's own
  const char *excess;                // a limit has been passed, and nothing more is imported

  MlirOperation function;
  Builder builder; // at the end of the function
  VEC(Argument) arguments;
  Map bounds, size_origins;     // by value: its Bounds (bounded.h); for a true size, its origin
  Map size_twins, size_markers; // see size_lists.c
  Map narrow_types;             // by value; see narrow.h
  VEC(RunTimeCheck) checks;
  int open_conditions; // above 0, the nodes being imported may never run
  Map evaluated;       // from a value to the constant that will replace it; see value_map_put
  Map run_time_values; // some of those that are not known; see onnx_is_known
  Effort effort;       // of evaluating
} Importer;

//===--- graph_index.c ---===//

// Fills `tensors` and `order`. Refuses a name that is undefined or defined twice, and a cycle.
NPUC_MUST_USE NpucError *index_graph(Importer *importer);

// The names that a branch takes from the graphs around it, each once.
typedef VEC(const char *) NameList;
NameList captured_names(Arena *arena, const GraphProto *graph);
// A node's inputs, and what its branches capture.
NameList names_read(Arena *arena, const NodeProto *node);

// Adds a name to the graph that is being imported.
NamedTensor *define_tensor(Importer *importer, const char *name);

static inline NamedTensor *find_tensor(const Importer *importer, const char *name) {
  return map_get_string(&importer->tensors_by_name, proto_string(name));
}
// The node's name; for an unnamed one, its op type and the name of its first output.
const char *node_label(Arena *arena, const NodeProto *node);

//===--- inputs.c ---===//

// Makes the arguments and the constants of --const. An error is about a flag; what is wrong with
// the model goes to `problems`.
NPUC_MUST_USE NpucError *import_inputs(Importer *importer);

// Erases the arguments that were fixed, and names the others.
void finish_inputs(Importer *importer);

MlirValue add_argument(Importer *importer, MlirType type, Argument argument);

// Loads an initializer on its first use. Null after a problem, which has been recorded.
MlirValue tensor_value(Importer *importer, NamedTensor *tensor);

//===--- nodes.c ---===//

void import_nodes(Importer *importer);

//===--- outputs.c ---===//

// Runs before the nodes are imported.
NPUC_MUST_USE NpucError *read_output_flags(Importer *importer);

// Ends the function, unless there are problems.
void import_outputs(Importer *importer);
