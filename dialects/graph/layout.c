#include "dialects/graph/layout.h"

#include "support/integer.h"

#include <math.h>

Shape layout_storage_shape(const Layout *layout, Shape logical) {
  Shape storage = {.rank = layout->storage_rank};
  for (int i = 0; i < storage.rank; i++) {
    Digit digit = layout->digits[i];
    int d = digit.dimension;
    int64_t padded = layout->low[d] + logical.dims[d] + layout->high[d];
    storage.dims[i] = digit.radix ? digit.radix : ceil_div(padded, digit.stride);
  }
  return storage;
}

MlirType type_without_layout(MlirType type) {
  return type_has_layout(type) ? tensor_type(shape_of(type), element_of(type)) : type;
}

MlirType storage_type(MlirType tensor) {
  if (!type_has_layout(tensor))
    return tensor;
  Layout layout = layout_of(tensor);
  return tensor_type(layout_storage_shape(&layout, shape_of(tensor)), element_of(tensor));
}

static bool element_holds(MlirType element, double value) {
  if (mlirTypeIsAFloat(element))
    return true;
  int bits = (int)mlirIntegerTypeGetWidth(element);
  bool is_unsigned = type_is_unsigned(element);
  double end = ldexp(1, is_unsigned && bits < 64 ? bits : bits - 1);
  return value == floor(value) && value < end && value >= (is_unsigned ? 0 : -end);
}

const char *graph_type_problem(MlirType type) {
  if (!mlirTypeIsARankedTensor(type))
    return "is not a tensor of known rank";
  const char *problem = shaped_type_problem(type);
  if (problem || !type_has_layout(type))
    return problem;
  if (!bridge_attribute_parameter(mlirRankedTensorTypeGetEncoding(type), "graph", "layout").ptr)
    return "has an encoding that is not a #graph.layout";
  Layout layout = layout_of(type);
  if (layout.rank != shape_of(type).rank)
    return "has a layout for another number of dimensions";
  if (shaped_type_problem(storage_type(type)))
    return "has more than 2^40 elements with its padding";
  if (!element_holds(element_of(type), layout.pad_value))
    return "has a pad value that its elements cannot hold";
  return NULL;
}

// The digits that take more than one value, with their extents as radixes, and joined where one
// goes on from its neighbour. Returns their number.
static int storage_order(const Layout *layout, Shape logical, Digit *order) {
  Shape storage = layout_storage_shape(layout, logical);
  int count = 0;
  for (int i = 0; i < storage.rank; i++) {
    Digit digit = {layout->digits[i].dimension, layout->digits[i].stride, storage.dims[i]};
    if (digit.radix == 1)
      continue;
    if (count && order[count - 1].dimension == digit.dimension &&
        order[count - 1].stride == digit.stride * digit.radix)
      digit.radix *= order[--count].radix;
    order[count++] = digit;
  }
  return count;
}

bool types_store_alike(MlirType a, MlirType b) {
  Shape shape = shape_of(a);
  Layout first = layout_of(a), second = layout_of(b);
  Digit ours[MAX_RANK], theirs[MAX_RANK];
  int count = storage_order(&first, shape, ours);
  if (count != storage_order(&second, shape, theirs))
    return false;
  for (int i = 0; i < count; i++)
    if (ours[i].dimension != theirs[i].dimension || ours[i].stride != theirs[i].stride ||
        ours[i].radix != theirs[i].radix)
      return false;
  for (int d = 0; d < shape.rank; d++)
    if (first.low[d] != second.low[d])
      return false;
  return first.pad_value == second.pad_value ||
         shape_elements(layout_storage_shape(&first, shape)) == shape_elements(shape);
}

IndexList layout_to_storage(IndexContext *context, const Layout *layout, const Index *logical) {
  IndexList storage = {0};
  for (int i = 0; i < layout->storage_rank; i++) {
    Digit digit = layout->digits[i];
    Index index = index_offset(context, logical[digit.dimension], layout->low[digit.dimension]);
    index = index_floordiv(context, index, digit.stride);
    VEC_PUSH(context->arena, &storage,
             digit.radix ? index_mod(context, index, digit.radix) : index);
  }
  return storage;
}

IndexList layout_to_logical(IndexContext *context, const Layout *layout, const Index *storage) {
  IndexList logical = {0};
  for (int d = 0; d < layout->rank; d++) {
    Index index = index_constant(-layout->low[d]);
    for (int i = 0; i < layout->storage_rank; i++)
      if (layout->digits[i].dimension == d)
        index =
            index_add(context, index, index_scale(context, storage[i], layout->digits[i].stride));
    VEC_PUSH(context->arena, &logical, index);
  }
  return logical;
}
