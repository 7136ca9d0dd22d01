// Upsampling and interleaving, which move whole blocks of channels to other positions.
#include "passes/partition/legalizer.h"

IntList phase_lanes(Legalizer *l, int64_t channels, int64_t phases, int64_t block) {
  IntList lanes = {0};
  for (int64_t first = 0; first < channels; first += l->block)
    for (int64_t phase = 0; phase < phases; phase++)
      for (int64_t c = first; c < first + l->block; c++)
        VEC_PUSH(l->arena, &lanes,
                 c < channels ? (((c / block * phases) + phase) * block) + (c % block) : HOLE);
  return lanes;
}

MlirValue interleave_image(Legalizer *l, MlirValue image, const int64_t *factors,
                           const int64_t *low_crops, const Form *form) {
  int64_t crops[] = {low_crops[0], low_crops[1], 0, 0};
  for (int d = 0; d < 2; d++)
    crops[2 + d] =
        (value_shape(image).dims[2 + d] * factors[d]) - crops[d] - form->sizes[DIM_HEIGHT + d];
  return NPU_VALUE(l, "graph.interleave", OPERANDS(image),
                   ATTRIBUTES({"factors", ints_attribute(l->b.context, factors, 2)},
                              {"block", int_attribute(l->b.context, l->block)},
                              {"crops", ints_attribute(l->b.context, crops, 4)}));
}

static IntList operand_lanes(Legalizer *l, MlirOperation interleave) {
  int64_t channels = value_shape(op_result(interleave, 0)).dims[1];
  return phase_lanes(l, channels, value_shape(op_operand(interleave, 0)).dims[1] / channels,
                     op_int(interleave, "block", 1));
}

IntList lanes_wanted_later(Legalizer *l, MlirValue tensor) {
  for (;;) {
    OpList users = value_users(l->arena, tensor);
    MlirOperation user = users.count == 1 ? users.items[0] : NO_OP;
    if (op_is_on_npu(user) && op_role(user) == ROLE_INTERLEAVE)
      return operand_lanes(l, user);
    if (!role_is_elementwise(op_role(user)) ||
        !shape_equal(value_shape(op_result(user, 0)), value_shape(tensor)))
      return (IntList){0};
    tensor = op_result(user, 0);
  }
}

void legalize_spread(Legalizer *l, MlirOperation op) {
  MlirValue input = op_operand(op, 0), result = op_result(op, 0);
  int rank = value_shape(input).rank;
  Form given = form_along(l->arena, value_shape(input), channels_first(rank), l->block);
  Form form = form_along(l->arena, value_shape(result), channels_first(rank), l->block);
  IntList own_factors = attribute_ints(l->arena, op_attribute(op, "factors"));
  IntList own_crops = attribute_ints(l->arena, op_attribute(op, "crops"));
  int64_t factors[] = {rank == IMAGE_RANK ? own_factors.items[0] : 1, own_factors.items[rank - 3]};
  int64_t crops[] = {own_crops.count && rank == IMAGE_RANK ? own_crops.items[0] : 0,
                     own_crops.count ? own_crops.items[rank - 3] : 0};
  MlirValue image;
  if (op_role(op) == ROLE_UPSAMPLE) {
    form.lanes = given.lanes = nearest_form(l, input, given).lanes;
    image = image_in(l, input, &given);
    image = NPU_VALUE(l, "graph.upsample", OPERANDS(image),
                      ATTRIBUTES({"factors", ints_attribute(l->b.context, factors, 2)}));
  } else {
    given.lanes = operand_lanes(l, op);
    image = interleave_image(l, image_in(l, input, &given), factors, crops, &form);
  }
  define_image(l, result, (Image){image, form});
}
