// How a tensor of any shape lies in an image: the N x C x H x W tensor that the NPU works on.
//
// The tensor's elements, in row-major order, are those of five dimensions in some order. Two of
// these together are the channels, which may lie anywhere among the image's. So a reshape changes
// no form at all, and most transposes and slices of channels change nothing else.
#pragma once

#include "ir/types.h"

// DIM_GROUP has size 1 unless something stands between it and DIM_CHANNEL.
typedef enum { DIM_BATCH, DIM_GROUP, DIM_CHANNEL, DIM_HEIGHT, DIM_WIDTH, DIM_COUNT } Dim;

enum { HOLE = -1, IMAGE_RANK = 4 };

typedef struct {
  int64_t sizes[DIM_COUNT];
  Dim order[DIM_COUNT]; // the outermost first
  // For each of the image's channels: group * sizes[DIM_CHANNEL] + channel, or HOLE where any value
  // will do. They fill whole blocks.
  IntList lanes;
} Form;

static inline int64_t form_channels(const Form *form) {
  return form->sizes[DIM_GROUP] * form->sizes[DIM_CHANNEL];
}
Shape form_image_shape(const Form *form);
// The image's axis for a dimension.
static inline int dim_image_axis(Dim dim) { return dim > DIM_GROUP ? (int)dim - 1 : (int)dim; }
// The distance in the tensor between neighbours along a dimension.
int64_t form_stride(const Form *form, Dim dim);

// `count` channels in order, and holes to the end of the block.
IntList plain_lanes(Arena *arena, int64_t count, int64_t block);
// For each channel, a place where `form` has it.
IntList form_places(Arena *arena, const Form *form);

// The form, with plain lanes, in which axis i of `shape` is `dims[i]`. The rank is at most 4.
Form form_along(Arena *arena, Shape shape, const Dim *dims, int64_t block);
// Batch, channels and up to two spatial dimensions, as in a convolution; `rank` of them.
const Dim *channels_first(int rank);
// The last axis as the channels, as in a matmul.
Form form_of_rows(Arena *arena, Shape shape, int64_t block);
// For a tensor that nothing else decides about.
Form default_form(Arena *arena, Shape shape, int64_t block);
// Finds dimensions for the axes of `shape` with which form_along arranges it as `form` does.
bool form_find_axes(const Form *form, Shape shape, Dim *dims);

// Puts a dimension at another position in the order.
void form_move_dim(Form *form, Dim dim, int position);
// Restores what Dim says of DIM_GROUP.
void form_normalise(Arena *arena, Form *form);
// Whether the two differ at most in their lanes.
bool forms_arrange_alike(const Form *a, const Form *b);
// Whether an image of `given` can stand for one of `wanted`.
bool form_serves(const Form *given, const Form *wanted);

// Whether an operand of shape `from`, broadcast to `to`, varies along a dimension of the result.
bool form_operand_varies(const Form *form, Shape to, Shape from, Dim dim);
// The form that such an operand needs, with all of the result's lanes. False when there is none.
bool form_of_operand(Arena *arena, const Form *form, Shape to, Shape from, Form *operand);
// The form of a transposed tensor in the same image. False when there is none.
bool form_transpose(Arena *arena, Form *form, Shape shape, const int64_t *permutation);
