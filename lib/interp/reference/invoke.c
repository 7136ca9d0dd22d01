// Translates loop.invoke into the loops that its intrinsic claims to equal.
#include "interp/reference/machine.h"

#include "dialects/te/intrinsic.h"
#include "ir/function.h"

static Form form_of_size(Size size, const Form *parameters) {
  return size.parameter == NO_PARAMETER ? (Form){.constant = size.fixed}
                                        : parameters[size.parameter];
}

static FormList only(Translator *t, Form form) {
  return (FormList){arena_copy(t->arena, &form, 1, sizeof form), 1, 1};
}

// What follows runs at each point of the first `count` axes, and the operands' offsets follow it.
static void enter_axes(Translator *t, MlirOperation invoke, const Intrinsic *intrinsic, int count,
                       Form *offsets, int views) {
  const Form *parameters = offsets + views;
  for (int axis = 0; axis < count; axis++) {
    Step *loop = add_step(t, step_for_varying, invoke);
    loop->indices = only(t, form_of_size(intrinsic->axes.items[axis].extent, parameters));
    loop->result = new_register(t, 1);
    t->steps = &loop->body;
    for (int i = 0; i < views; i++) {
      Form stride = form_of_size(intrinsic->operands.items[i].strides[axis], parameters);
      if (stride.uniform.count)
        refuse_op(t, invoke);
      VEC_PUSH(t->arena, &offsets[i].uniform,
               (LaneTerm){loop->result.lanes, (Lane)stride.constant});
    }
  }
}

void translate_invoke(Translator *t, MlirOperation invoke) {
  MlirOperation definition = symbols_find(&t->interpreter->symbols, op_string(invoke, "intrinsic"));
  if (!op_is(definition, "te.intrinsic")) {
    refuse_op(t, invoke);
    return;
  }
  Intrinsic intrinsic = intrinsic_of(t->arena, definition);
  MlirAttribute reset = op_attribute(invoke, "reset");
  bool resets = reset.ptr && mlirBoolAttrGetValue(reset);
  int views = resets ? 1 : intrinsic.operands.count;
  FormList offsets = forms_of_access(t, invoke, "indices");
  if (offsets.count != views + intrinsic.parameters.count || (resets && !intrinsic.reducer)) {
    refuse_op(t, invoke);
    return;
  }
  enter_axes(t, invoke, &intrinsic, resets ? intrinsic.spatial_count : intrinsic.axes.count,
             offsets.items, views);
  Register *elements = ARENA_NEW(t->arena, Register, views), value = {0};
  for (int i = intrinsic.reducer && !resets ? 0 : 1; i < views; i++) {
    elements[i] = new_register(t, 1);
    add_access(t, step_load, invoke, op_operand(invoke, i), only(t, offsets.items[i]), elements[i]);
    if (i > 0)
      bind_register(t, op_argument(definition, i - 1), elements[i]);
  }
  if (!resets)
    value = *translate_body(t, definition);
  if (intrinsic.reducer)
    value = reduce_by_name(t, invoke, intrinsic.reducer, intrinsic.operands.items[0].element,
                           resets ? NULL : elements, value);
  add_access(t, step_store, invoke, op_operand(invoke, 0), only(t, offsets.items[0]), value);
}
