#include "intrinsics.h"

#include "indices.h"

const PortableIntrinsic portable_intrinsics[] = {
    {"copy_row", F32, 1, {F32}, 1, 0, {{4, 4}}, false},
    {"copy_block", F32, 1, {F32}, 2, 0, {{1, 3}, {2, 5}}, false},
    {"copy_words", I32, 1, {I32}, 2, 0, {{2, 2}, {1, 4}}, false},
    {"copy_bytes", I8, 1, {I8}, 1, 0, {{3, 8}}, false},
    {"sum_pairs", F32, 1, {F32}, 1, 1, {{1, 4}, {2, 2}}, true},
    {"sum_words", I32, 1, {I32}, 0, 2, {{1, 2}, {2, 6}}, false},
    {"dot", F32, 2, {F32, F32}, 0, 1, {{3, 3}}, false},
    {"gemm", F32, 2, {F32, F32}, 2, 1, {{1, 3}, {1, 4}, {1, 5}}, true},
    {"gemv", F32, 2, {F32, F32}, 1, 1, {{2, 2}, {2, 4}}, true},
    {"gemm_words", I32, 2, {I32, I32}, 2, 1, {{1, 2}, {2, 2}, {1, 4}}, false},
    {"dot_bytes", I32, 2, {I8, I8}, 1, 1, {{1, 4}, {2, 2}}, true},
    {"dot_mixed_bytes", I32, 2, {U8, I8}, 1, 1, {{2, 2}, {1, 4}}, true},
};

const int portable_intrinsic_count = COUNT_OF(portable_intrinsics);

// Operand 0 is written. Operand p has the memory %m<p>, the offset %o<p> and the strides %s<p>_<a>
// along each axis %a<a>, whose extent is %n<a>.

static Element operand_element(const PortableIntrinsic *self, int operand) {
  return operand ? self->reads[operand - 1] : self->written;
}

static int moving_axes(const PortableIntrinsic *self, int operand) {
  return self->spatial_count + (operand ? self->reduced_count : 0);
}

static bool is_fixed(const PortableIntrinsic *self, int axis) {
  return self->extents[axis].least == self->extents[axis].most;
}

static const char *write_term(Formula *formula, const PortableIntrinsic *self,
                              const char *const *reads) {
  Scalar term = {0};
  for (int i = 0; i < self->read_count; i++) {
    Scalar read = formula_convert(formula, (Scalar){reads[i], self->reads[i], 1}, self->written, 1);
    term = i ? formula_multiply(formula, term, read, 1) : read;
  }
  return term.name;
}

// Returns `%m[%position] : type`.
static const char *write_place(Formula *formula, const PortableIntrinsic *self, int operand) {
  Arena *arena = formula->text.arena;
  const char *position = arena_printf(arena, "%%o%d", operand);
  for (int axis = 0; axis < moving_axes(self, operand); axis++)
    position = formula_line(
        formula, "arith.addi %s, %s : index", position,
        formula_line(formula, "arith.muli %%a%d, %%s%d_%d : index", axis, operand, axis));
  return arena_printf(arena, "%%m%d[%s] : memref<?x%s>", operand, position,
                      elements[operand_element(self, operand)].scalar);
}

static const char *write_update(Formula *formula, const PortableIntrinsic *self,
                                const char *output) {
  const char *reads[COUNT_OF(self->reads)] = {0};
  for (int i = 0; i < self->read_count; i++)
    reads[i] = formula_line(formula, "memref.load %s", write_place(formula, self, i + 1));
  const char *term = write_term(formula, self, reads);
  if (!self->reduced_count)
    return term;
  return formula_line(formula, "arith.add%c %s, %s : %s", is_float(self->written) ? 'f' : 'i',
                      formula_line(formula, "memref.load %s", output), term,
                      elements[self->written].scalar);
}

static void write_lowering(Formula *formula, const PortableIntrinsic *self, bool is_reset) {
  Text *text = &formula->text;
  text_printf(text, "} %s {\n", is_reset ? "reset" : self->reduced_count ? "update" : "body");
  const char *zero = formula_line(formula, "arith.constant 0 : index");
  const char *one = formula_line(formula, "arith.constant 1 : index");
  int axes = moving_axes(self, !is_reset);
  for (int axis = 0; axis < axes; axis++) {
    if (is_fixed(self, axis))
      text_printf(text, "    %%n%d = arith.constant %d : index\n", axis, self->extents[axis].most);
    text_printf(text, "    scf.for %%a%d = %s to %%n%d step %s {\n", axis, zero, axis, one);
  }
  const char *output = write_place(formula, self, 0);
  text_printf(text, "    memref.store %s, %s\n",
              is_reset ? formula_constant(formula, self->written, 0).name
                       : write_update(formula, self, output),
              output);
  for (int axis = 0; axis < axes; axis++)
    text_printf(text, "    }\n");
}

static void write_signature(Text *text, const PortableIntrinsic *self) {
  Arena *arena = text->arena;
  Text parameters = {.arena = arena}, spatial = parameters, reduced = parameters;
  Text written = parameters, reads = parameters;
  for (int axis = 0; axis < moving_axes(self, 1); axis++) {
    Text *axes = axis < self->spatial_count ? &spatial : &reduced;
    ExtentRange extent = self->extents[axis];
    if (is_fixed(self, axis)) {
      list_add(axes, "%%a%d < %d", axis, extent.most);
    } else {
      list_add(axes, "%%a%d < %%n%d", axis, axis);
      list_add(&parameters, "%%n%d in [%d, %d]", axis, extent.least, extent.most);
    }
  }
  for (int operand = 0; operand <= self->read_count; operand++) {
    Text *list = operand ? &reads : &written;
    list_add(list, "%%m%d[%%o%d", operand, operand);
    for (int axis = 0; axis < moving_axes(self, operand); axis++) {
      list_add(&parameters, "%%s%d_%d%s", operand, axis,
               operand == 1 ? " in [-1000000, 1000000]" : "");
      text_printf(list, " + %%a%d * %%s%d_%d", axis, operand, axis);
    }
    text_printf(list, "] : %s", elements[operand_element(self, operand)].in_tensor);
  }
  text_printf(text, "te.intrinsic @%s parameters (%s)\n    axes (%s)", self->name,
              text_string(&parameters), text_string(&spatial));
  if (self->reduced_count)
    text_printf(text, " reduce add (%s)", text_string(&reduced));
  text_printf(text, "\n    writes (%s)\n    reads (%s)\n", text_string(&written),
              text_string(&reads));
}

const char *intrinsic_text(Arena *arena, const PortableIntrinsic *intrinsic) {
  Formula formula = {.text = {.arena = arena}};
  write_signature(&formula.text, intrinsic);
  text_printf(&formula.text, "formula (%s) {\n", intrinsic->read_count == 1 ? "%x" : "%x, %y");
  text_printf(&formula.text, "    te.yield %s : %s\n",
              write_term(&formula, intrinsic, (const char *[]){"%x", "%y"}),
              elements[intrinsic->written].scalar);
  if (intrinsic->has_reset)
    write_lowering(&formula, intrinsic, true);
  write_lowering(&formula, intrinsic, false);
  text_printf(&formula.text, "}\n");
  return text_string(&formula.text);
}
