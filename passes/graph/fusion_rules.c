#include "passes/graph/fusion_rules.h"

#include "dialects/graph/graph.h"

#include <string.h>

static bool uses(MlirOperation user, MlirOperation producer) {
  for (int i = 0; i < op_operand_count(user); i++)
    if (value_same(op_operand(user, i), op_result(producer, 0)))
      return true;
  return false;
}

// Whether `op` can be applied to each element of the anchor's result as it is finished.
static bool can_follow(MlirOperation op, MlirOperation anchor) {
  MlirType ours = value_type(op_result(op, 0)), theirs = value_type(op_result(anchor, 0));
  return graph_op(op)->fusion == FUSION_ELEMENTWISE &&
         shape_equal(shape_of(ours), shape_of(theirs)) &&
         mlirRankedTensorTypeGetEncoding(ours).ptr == mlirRankedTensorTypeGetEncoding(theirs).ptr;
}

// If a loop nest has a reduction or a complex operator, that is its anchor, and
// every other member must follow the anchor or, for a reduction, feed it.
static bool fits_one_nest(OpList members) {
  int anchor = -1;
  for (int i = 0; i < members.count; i++) {
    FusionClass fusion = graph_op(members.items[i])->fusion;
    bool anchors = fusion == FUSION_REDUCTION || fusion == FUSION_COMPLEX;
    if (fusion == FUSION_OPAQUE || (anchors && anchor >= 0))
      return false;
    if (anchors)
      anchor = i;
  }
  if (anchor < 0)
    return true;
  if (anchor > 0 && graph_op(members.items[anchor])->fusion == FUSION_COMPLEX)
    return false;
  for (int i = 0; i < anchor; i++) {
    int user = i + 1;
    while (user <= anchor && !uses(members.items[user], members.items[i]))
      user++;
    if (user > anchor)
      return false;
  }
  for (int i = anchor + 1; i < members.count; i++) {
    int producer = anchor;
    while (producer < i && !uses(members.items[i], members.items[producer]))
      producer++;
    if (producer == i || !can_follow(members.items[i], members.items[anchor]))
      return false;
  }
  return true;
}

// Whether the op is a convolution of floats whose input and result have their channels last.
static bool is_channels_last_conv(MlirOperation op) {
  if (!op_is(op, "graph.conv") || !mlirTypeIsAF32(value_scalar_type(op_result(op, 0))))
    return false;
  MlirValue images[] = {op_operand(op, 0), op_result(op, 0)};
  for (int i = 0; i < COUNT_OF(images); i++) {
    Layout layout = layout_of(value_type(images[i]));
    if (layout.storage_rank != layout.rank || layout.digits[layout.rank - 1].dimension != 1)
      return false;
  }
  return true;
}

// A pointwise convolution that gives more than it takes.
static bool is_expansion(MlirOperation op) {
  if (!is_channels_last_conv(op) || op_int(op, "group", 1) != 1)
    return false;
  Shape input = value_shape(op_operand(op, 0)), weight = value_shape(op_operand(op, 1));
  Shape result = value_shape(op_result(op, 0));
  input.dims[1] = result.dims[1];
  return shape_equal(input, result) && weight.dims[0] >= weight.dims[1] &&
         shape_elements(weight) == weight.dims[0] * weight.dims[1];
}

static bool is_depthwise(MlirOperation op) {
  return is_channels_last_conv(op) && value_shape(op_operand(op, 1)).dims[1] == 1 &&
         value_shape(op_result(op, 0)).dims[1] == op_int(op, "group", 1);
}

// Whether nothing uses the first `count` members but they themselves and the next one's first
// `operands`.
static bool feed_only_next(OpList members, int count, unsigned operands) {
  for (int i = 0; i < count; i++)
    for (MlirOpOperand use = mlirValueGetFirstUse(op_result(members.items[i], 0)); use.ptr;
         use = mlirOpOperandGetNextUse(use)) {
      int user = i + 1;
      while (user <= count && !op_same(members.items[user], mlirOpOperandGetOwner(use)))
        user++;
      if (user > count || (user == count && mlirOpOperandGetOperandNumber(use) >= operands))
        return false;
    }
  return true;
}

static bool is_view(MlirOperation op) {
  return !type_has_layout(value_type(op_result(op, 0))) &&
         (op_is(op, "graph.reshape") || op_is(op, "graph.slice") || op_is(op, "graph.transpose"));
}

// Whether a view leaves the elements of the last dimension side by side.
static bool keeps_rows(MlirOperation view) {
  if (!op_is(view, "graph.transpose"))
    return true;
  Arena arena = {0};
  IntList order = attribute_ints(&arena, op_attribute(view, "perm"));
  bool keeps = order.count && order.items[order.count - 1] == order.count - 1;
  arena_free(&arena);
  return keeps;
}

// Whether a matmul reads each element of its right operand once, so that no copy of it can pay.
static bool has_one_row(MlirOperation matmul) {
  Shape left = value_shape(op_operand(matmul, 0));
  return left.rank < 2 || left.dims[left.rank - 2] == 1;
}

static bool is_float_matmul(MlirOperation op) {
  return op_is(op, "graph.matmul") && mlirTypeIsAF32(value_scalar_type(op_result(op, 0)));
}

static int count_views(OpList members) {
  int count = 0;
  while (count < members.count && is_view(members.items[count]))
    count++;
  return count;
}

// How many members only rearrange the operands of a matmul after them, as attention's heads do.
static int leading_views(OpList members) {
  int count = count_views(members);
  if (count == members.count || !is_float_matmul(members.items[count]))
    return 0;
  if (has_one_row(members.items[count]))
    return feed_only_next(members, count, 2) ? count : 0;
  for (int i = 0; i < count; i++)
    if (!keeps_rows(members.items[i]))
      return 0;
  return feed_only_next(members, count, 1) ? count : 0;
}

// Whether the last member is a transpose that costs nothing if it waits for its matmul.
static bool takes_a_free_transpose(OpList members) {
  MlirOperation last = members.items[members.count - 1];
  MlirOpOperand use = mlirValueGetFirstUse(op_result(last, 0));
  if (!is_view(last) || keeps_rows(last) || !use.ptr || mlirOpOperandGetNextUse(use).ptr)
    return false;
  MlirOperation user = mlirOpOperandGetOwner(use);
  return is_float_matmul(user) && has_one_row(user) && count_views(members) < members.count;
}

// A kernel is one loop nest, or an expansion's within that of the depthwise convolution after it.
static bool fits_cpu_kernel(OpList members) {
  if (takes_a_free_transpose(members))
    return false;
  int views = leading_views(members);
  if (views)
    return fits_one_nest((OpList){.items = members.items + views, .count = members.count - views});
  int second = is_expansion(members.items[0]) ? 1 : members.count;
  while (second < members.count && !is_depthwise(members.items[second]))
    second++;
  if (second == members.count)
    return fits_one_nest(members);
  return feed_only_next(members, second, 1) &&
         fits_one_nest((OpList){.items = members.items, .count = second}) &&
         fits_one_nest((OpList){.items = members.items + second, .count = members.count - second});
}

static const struct {
  const char *kind;
  FusionRule rule;
} rules[] = {
    {"cpu", fits_cpu_kernel},
    {"gpu", fits_one_nest},
};

FusionRule fusion_rule_for(const char *target_kind) {
  for (int i = 0; i < COUNT_OF(rules); i++)
    if (strcmp(rules[i].kind, target_kind) == 0)
      return rules[i].rule;
  return NULL;
}
