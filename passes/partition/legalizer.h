// What the files of --graph-legalize-npu share. "Tensor" is a value of the graph as it was, and
// "image" a signed value of rank 4 that stands for one on the NPU.
#pragma once

#include "ops/ops.h"
#include "passes/graph/constant_set.h"
#include "passes/partition/numbers.h"
#include "passes/partition/operators.h"
#include "passes/partition/placement.h"

typedef struct {
  MlirValue value;
  Form form;
} Image;

// An i32 image, less constants that have yet to be added. They mostly end in a bias, for free.
typedef struct {
  MlirValue value;
  Numbers offset;
} Sum;

typedef struct {
  Builder b; // before the operator that is being replaced
  Arena *arena;
  const Machine *machine;
  int64_t block;
  ConstantSet constants;
  Map computed;            // from a tensor to the Image that the NPU computes
  Map copies;              // from a tensor to a list of its other images
  Map on_host;             // from a replaced tensor to its value on the host
  NodePlacementList trips; // what the host has to rearrange between two NPU layers
  bool failed;             // an error has been reported
} Legalizer;

MlirValue placed_on_npu(MlirValue result);
#define NPU_VALUE(l, ...) placed_on_npu(GRAPH_VALUE(&(l)->b, __VA_ARGS__))
#define INTS(l, ...)                                                                               \
  ints_attribute((l)->b.context, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

//===--- images.c ---===//

bool is_constant_tensor(const Legalizer *l, MlirValue tensor);
// Zero after an error.
Known read_constant(Legalizer *l, Arena *arena, MlirValue tensor);
// An operand that has one value, or 0 when it is left out; made signed as `like` is.
int64_t signed_scalar(Legalizer *l, MlirOperation op, int operand, MlirValue like);
MlirValue scalar_constant(Legalizer *l, int64_t value, unsigned bits);

// NULL for a tensor that the host computes.
static inline const Image *computed_image(const Legalizer *l, MlirValue tensor) {
  return map_get(&l->computed, tensor.ptr);
}
void define_image(Legalizer *l, MlirValue tensor, Image image);
// `form`, with the lanes that the tensor has if the NPU computes it in that arrangement.
Form nearest_form(const Legalizer *l, MlirValue tensor, Form form);
// The tensor in a form, from wherever it is.
MlirValue image_in(Legalizer *l, MlirValue tensor, const Form *form);
// The image with other lanes. Null when the machine cannot move single channels, and has to.
MlirValue move_lanes(Legalizer *l, const Image *image, IntList lanes);
// Pads H and W for a window that then needs no padding.
MlirValue pad_image(Legalizer *l, MlirValue image, const Window *window, int64_t value);

// The tensor on the host, as it was and with signed elements.
MlirValue host_tensor(Legalizer *l, MlirValue tensor);
MlirValue signed_host_tensor(Legalizer *l, MlirValue tensor);
// Records that the host does work for the operator that is being replaced.
void note_trip(Legalizer *l, const char *kind, const char *reason);

//===--- anchors.c ---===//

// What the rest of a layer would like of its convolution, and what it gets.
typedef struct {
  IntList lanes;        // that a later operator wants, if any
  bool may_have_phases; // the layer treats all positions alike
  // Unless both are 1, the image has still to be interleaved, and its lanes repeat for each phase.
  int64_t phases[2];
} Wishes;

// A convolution, a matmul or a pool, and the form that it gives. A max pool has no offset.
Sum legalize_anchor(Legalizer *l, MlirOperation op, Wishes *wishes, Form *form);

//===--- filters.c ---===//

// Weights less their zero points, outputs x inputs of a group x height x width.
typedef struct {
  int64_t groups, outputs, inputs, height, width;
  int16_t *values;
  MlirValue source; // a constant that may hold the same, or null
} Filter;

void filter_allocate(Arena *arena, Filter *filter);
static inline int16_t *filter_taps(const Filter *filter, int64_t output, int64_t input) {
  return filter->values + (((output * filter->inputs) + input) * filter->height * filter->width);
}

// How a filter's groups are merged so that each has whole blocks.
typedef struct {
  int64_t groups;
  IntList inputs, outputs; // lanes
} Grouping;

// Its inputs are `lanes`, perhaps with more holes after them.
Grouping merge_groups(Legalizer *l, const Filter *filter, IntList lanes);
// The convolution of an image that needs no padding. Without a window it has no strides.
MlirValue convolve(Legalizer *l, MlirValue image, const Filter *filter, const Grouping *grouping,
                   const Window *window);

//===--- folding.c ---===//

// Space to depth for a convolution: the host moves each patch of its input into the channels, which
// fills lanes that few channels would leave empty. A patch is `phases` strides long.
bool choose_folding(const Legalizer *l, MlirValue input, const Filter *filter, const Window *window,
                    Wishes *wishes);
MlirValue fold_input(Legalizer *l, MlirValue input, const Window *window, const int64_t *phases,
                     int64_t zero);
// Its outputs are those of `filter`, each for every phase.
Filter fold_filter(Arena *arena, const Filter *filter, const Window *window, const int64_t *phases);

//===--- spreading.c ---===//

// The lanes that interleave_image needs, where the tensor has `block` channels of a phase in a row.
IntList phase_lanes(Legalizer *l, int64_t channels, int64_t phases, int64_t block);
// The result has plain lanes, and the height and width of `form`.
MlirValue interleave_image(Legalizer *l, MlirValue image, const int64_t *factors,
                           const int64_t *low_crops, const Form *form);
// Those for an interleave that alone uses the tensor, perhaps after elementwise work; else none.
IntList lanes_wanted_later(Legalizer *l, MlirValue tensor);
void legalize_spread(Legalizer *l, MlirOperation op);

//===--- elementwise.c, movement.c ---===//

// An elementwise operator or a max pool with an 8-bit result, and all the i32 work that leads to
// it.
void legalize_layer(Legalizer *l, MlirOperation root);
// Narrows an i32 image whose elements fit in i8.
MlirValue requantize_image(Legalizer *l, MlirValue sum);
void legalize_movement(Legalizer *l, MlirOperation op);
