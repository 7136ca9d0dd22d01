// Extends the compiler from a shared library that --plugin loads. See docs/extending.md.
//
// A plugin links against nothing. The program that loads it provides the functions here, those of
// npuc/step.h and npuc/error.h, and the core of MLIR's C API: mlir-c/IR.h, AffineExpr.h,
// AffineMap.h, BuiltinAttributes.h, BuiltinTypes.h, Diagnostics.h, IntegerSet.h, Pass.h and
// Support.h.
//
// Lifetimes: a plugin registers once in a process and is never unloaded. A definition is copied
// with its strings and lists; only its `data` must stay valid. Whatever a callback is given, or
// gets from that, lasts until the callback returns. The compiler frees the error that it returns.
//
// Threads: callbacks may run in several threads at once, each on a module of its own.
#ifndef NPUC_PLUGIN_H
#define NPUC_PLUGIN_H

#include "npuc/step.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/IR.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The version of every struct and enum here. A later one only adds, at the end, fields whose zero
// keeps the old meaning, and a compiler loads plugins of its own version and all earlier ones.
#define NPUC_PLUGIN_VERSION 1

typedef struct NpucRegistry NpucRegistry;

typedef struct {
  uint32_t version; // NPUC_PLUGIN_VERSION
  // Calls the npuc_register functions. After an error, nothing of the plugin is registered.
  NpucError *(*register_all)(NpucRegistry *registry);
} NpucPlugin;

// The one function that a plugin defines and exports. Its result must stay valid.
__attribute__((visibility("default"))) const NpucPlugin *npuc_plugin_entry(void);

// An error for a callback to return, formatted as by printf. Never NULL.
NPUC_MUST_USE NpucError *npuc_error_create(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

// An attribute of a primitive or of an operator. A list of them ends with a NULL name.
typedef struct {
  const char *name;
  NpucAttributeKind kind;
  bool optional;
  const char *summary;
} NpucAttributeDefinition;

//===--- Schedule primitives ---===//

typedef enum { NPUC_HANDLE_NONE = 0, NPUC_HANDLE_STAGE = 1, NPUC_HANDLE_LOOP = 2 } NpucHandleKind;

typedef struct {
  const char *name; // such as "acme_strip", which a script writes as schedule.acme_strip
  const char *summary;
  // One letter for each input, 's' for a stage and 'l' for a loop. A final '+' allows more of the
  // last kind. NULL for none.
  const char *inputs;
  NpucHandleKind outputs;
  // A script writes "numbers" (NPUC_ATTRIBUTE_INTS) in brackets, then "text" (a string or a
  // symbol), then "map", and the rest in braces. "text" and "map" cannot be optional. May be NULL.
  const NpucAttributeDefinition *attributes;
  // The step's inputs exist and its attributes are as defined. Its outputs are the names that the
  // caller would like; there may be none. An error is a refusal, and undoes all that the function
  // did. It must keep the kernel's result, and do the same whenever it is given the same.
  NpucError *(*apply)(NpucSchedule *schedule, const NpucStep *step, void *data);
  void *data;
} NpucPrimitiveDefinition;

NPUC_MUST_USE NpucError *npuc_register_primitive(NpucRegistry *registry,
                                                 const NpucPrimitiveDefinition *definition);

// Makes a stage or a loop the next output of the primitive that is running.
void npuc_schedule_add_result(NpucSchedule *schedule, const char *handle);

// The kernel's func.func, and a loop.stage or loop.for in it, which is null when there is none. Any
// step, even a refused one, may replace the ops in the function. A primitive may rewrite the body
// itself, and nothing else; it is refused unless that leaves valid loops and stages, each with a
// name of its own.
MlirOperation npuc_schedule_function(const NpucSchedule *schedule);
MlirOperation npuc_schedule_find_stage(const NpucSchedule *schedule, const char *name);
MlirOperation npuc_schedule_find_loop(const NpucSchedule *schedule, const char *name);

//===--- Intrinsics ---===//

// `text` is MLIR that holds only te.intrinsic ops. schedule.tensorize finds each by its name, as it
// finds a built-in one.
NPUC_MUST_USE NpucError *npuc_register_intrinsic(NpucRegistry *registry, const char *text);

//===--- Graph operators ---===//

// One use of an operator.
typedef struct NpucNode NpucNode;
// What it computes, as te stages in logical coordinates. The compiler applies the layouts.
typedef struct NpucFormula NpucFormula;

// This decides what shares a kernel, and so the speed, but never the result.
typedef enum {
  NPUC_FUSION_OPAQUE = 0,      // a kernel of its own
  NPUC_FUSION_ELEMENTWISE = 1, // reads its operands at its own, or a broadcast, position
  NPUC_FUSION_INJECTIVE = 2,   // each element is a copy of one of the operands'
  NPUC_FUSION_REDUCTION = 3,
  NPUC_FUSION_COMPLEX = 4, // reads its operands many times; elementwise work may follow it
} NpucFusionClass;

typedef struct {
  const char *name; // such as "acme_blur", which a module writes as graph.acme_blur
  const char *summary;
  // Names with spaces between them. After the first, "name?" may be left out and "name..." stands
  // for any number.
  const char *operands;
  const NpucAttributeDefinition *attributes; // may be NULL
  NpucFusionClass fusion;
  // The dimensions of the result mean the same as those of an operand of its rank, so the result
  // may take that operand's layout.
  bool keeps_dimensions;
  // If not NULL, import makes this operator of each ONNX node of this type and domain (NULL for
  // ONNX's own), with the node's inputs and with its attributes by name.
  const char *onnx_op_type, *onnx_domain;
  // Checks the node and sets `*result` to a tensor type. The operands' count and the attributes'
  // kinds are as defined.
  NpucError *(*infer)(const NpucNode *node, MlirType *result, void *data);
  // Builds the stages of a node that `infer` accepts, the result's last. It is not called for a
  // result without elements.
  NpucError *(*define)(const NpucNode *node, NpucFormula *formula, void *data);
  void *data;
} NpucOperatorDefinition;

NPUC_MUST_USE NpucError *npuc_register_operator(NpucRegistry *registry,
                                                const NpucOperatorDefinition *definition);

int npuc_node_operand_count(const NpucNode *node);
// A tensor type with a fixed shape and no layout; null when out of range.
MlirType npuc_node_operand_type(const NpucNode *node, int position);
// Null when it is absent. NPUC_ATTRIBUTE_INTS is an array of integer attributes.
MlirAttribute npuc_node_attribute(const NpucNode *node, const char *name);

// A stage gives one element of a tensor in terms of its position. In an index expression, the first
// dimensions (d0, d1, ...) are that position and the rest are the reduced axes. Scalars are
// signless. Tensors have numbers: first the operands, then the finished stages.
//
// After a wrong call the functions below do nothing and return null values, and the compile fails
// with the first mistake, so a formula needs no checks between its steps.
typedef struct {
  MlirType type;       // null for the operator's result
  const char *reducer; // "add", "mul", "max" or "min"; NULL when nothing is reduced
  int reduced_count;
  const int64_t *reduced_extents;
} NpucStageDefinition;

// One stage is open at a time. NULL stands for the result, with nothing reduced.
void npuc_formula_begin(NpucFormula *formula, const NpucStageDefinition *definition);
// Ends the stage with its element, or one term of it. Returns its tensor's number.
int npuc_formula_end(NpucFormula *formula, MlirValue value);

// Takes one index for each dimension of the tensor; NULL reads at the stage's own position, with
// broadcasting. Outside the tensor it gives `fallback`, or zero if that is null.
MlirValue npuc_formula_read(NpucFormula *formula, int tensor, const MlirAffineExpr *indices,
                            MlirValue fallback);
// Leaves out the terms of the reduction for which `condition` is negative.
void npuc_formula_where(NpucFormula *formula, MlirAffineExpr condition);
// The value of an index expression, of type `index`.
MlirValue npuc_formula_index(NpucFormula *formula, MlirAffineExpr expression);
// `type` is a float or a signless integer type.
MlirValue npuc_formula_constant(NpucFormula *formula, MlirType type, double value);
// Appends an `arith` or `math` op whose result has the type of its last operand.
MlirValue npuc_formula_op(NpucFormula *formula, const char *name, int count,
                          const MlirValue *operands);
// The open stage's body, to which any other such op can be appended.
MlirBlock npuc_formula_block(NpucFormula *formula);

//===--- Passes ---===//

typedef struct NpucPassRun NpucPassRun;

typedef struct {
  const char *name, *summary;
  const char *default_value; // NULL for the empty text
} NpucPassOption;

typedef struct {
  const char *name; // such as "acme-fold"; npu-opt takes it as --acme-fold
  const char *summary;
  const NpucPassOption *options; // ends with a NULL name; may be NULL
  // If not NULL, the pass also runs in the pipeline, with its defaults, after the pass of this
  // name: one of the pipeline's, or one that a plugin has placed there before.
  const char *after;
  // The module is verified afterwards.
  NpucError *(*run)(NpucPassRun *run, void *data);
  void *data;
} NpucPassDefinition;

// MLIR has one table of passes, so no two plugins in one process may use the same name.
NPUC_MUST_USE NpucError *npuc_register_pass(NpucRegistry *registry,
                                            const NpucPassDefinition *definition);

// The builtin.module to inspect or rewrite.
MlirOperation npuc_pass_module(const NpucPassRun *run);
// NULL when the pass has no option of that name.
const char *npuc_pass_option(const NpucPassRun *run, const char *name);

#ifdef __cplusplus
}
#endif

#endif
