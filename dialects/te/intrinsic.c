#include "dialects/te/intrinsic.h"

#include "dialects/te/fragment.h"
#include "dialects/te/reducer.h"
#include "ir/arith.h"
#include "support/integer.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

static int length(MlirOperation op, const char *list) {
  MlirAttribute attribute = op_attribute(op, list);
  return mlirAttributeIsAArray(attribute) ? (int)mlirArrayAttrGetNumElements(attribute) : -1;
}

static MlirAttribute item(MlirOperation op, const char *list, int position) {
  return mlirArrayAttrGetElement(op_attribute(op, list), position);
}

static const char *text_item(MlirOperation op, const char *list, int position) {
  return attribute_text(item(op, list, position));
}

static int parameter_position(MlirOperation op, MlirAttribute name) {
  for (int i = 0; i < length(op, "parameters"); i++)
    if (mlirAttributeEqual(item(op, "parameters", i), name))
      return i;
  return NO_PARAMETER;
}

static Size size_item(MlirOperation op, const char *list, int position) {
  MlirAttribute size = item(op, list, position);
  int parameter = parameter_position(op, size);
  return (Size){parameter, parameter == NO_PARAMETER ? mlirIntegerAttrGetValueInt(size) : 0};
}

Intrinsic intrinsic_of(Arena *arena, MlirOperation op) {
  Intrinsic self = {.op = op,
                    .name = op_string(op, "sym_name"),
                    .spatial_count = (int)op_int(op, "spatial", 0),
                    .reducer = op_string(op, "reducer")};
  IntList ranges = attribute_ints(arena, op_attribute(op, "ranges"));
  for (int i = 0; i + 1 < ranges.count; i += 2)
    VEC_PUSH(
        arena, &self.parameters,
        (Parameter){text_item(op, "parameters", i / 2), {ranges.items[i], ranges.items[i + 1]}});
  for (int i = 0; i < length(op, "axis_names"); i++)
    VEC_PUSH(arena, &self.axes,
             (IntrinsicAxis){text_item(op, "axis_names", i), size_item(op, "sizes", i)});
  IntList alignments = attribute_ints(arena, op_attribute(op, "alignments"));
  for (int i = 0; i < length(op, "elements"); i++) {
    IntrinsicOperand operand = {text_item(op, "memories", i),
                                mlirTypeAttrGetValue(item(op, "elements", i)),
                                text_item(op, "scopes", i), ARENA_NEW(arena, Size, self.axes.count),
                                i < alignments.count ? alignments.items[i] : 0};
    for (int k = 0; k < self.axes.count; k++)
      operand.strides[k] = size_item(op, "strides", (i * self.axes.count) + k);
    VEC_PUSH(arena, &self.operands, operand);
  }
  assert(self.operands.count > 0);
  return self;
}

MlirOperation intrinsic_lookup(MlirOperation module, const char *name) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "te.intrinsic") && strcmp(op_string(op, "sym_name"), name) == 0)
      return op;
  return NO_OP;
}

bool intrinsic_has_reset(MlirOperation op) {
  return mlirBlockGetNumArguments(op_block(op, INTRINSIC_RESET)) > 0;
}

Range intrinsic_extents(const Intrinsic *intrinsic, int axis) {
  Size extent = intrinsic->axes.items[axis].extent;
  if (extent.parameter == NO_PARAMETER)
    return (Range){extent.fixed, extent.fixed};
  Range range = intrinsic->parameters.items[extent.parameter].range;
  return (Range){max_i64(range.low, 1), range.high};
}

// Among the extents of the first axes, and the strides of the first operands along them.
static int parameter_uses(const Intrinsic *self, int parameter, int axes, int operands) {
  int uses = 0;
  for (int i = 0; i < axes; i++) {
    uses += self->axes.items[i].extent.parameter == parameter;
    for (int k = 0; k < operands; k++)
      uses += self->operands.items[k].strides[i].parameter == parameter;
  }
  return uses;
}

bool intrinsic_axis_is_free(const Intrinsic *intrinsic, int axis) {
  int parameter = intrinsic->axes.items[axis].extent.parameter;
  return parameter != NO_PARAMETER && parameter_uses(intrinsic, parameter, intrinsic->axes.count,
                                                     intrinsic->operands.count) == 1;
}

MlirType intrinsic_memory_type(MlirType element) {
  int64_t size = mlirShapedTypeGetDynamicSize();
  return mlirMemRefTypeContiguousGet(scalar_type(element), 1, &size, NO_ATTRIBUTE);
}

static bool are_sizes(MlirOperation op, const char *list, int64_t count) {
  bool valid = length(op, list) == count;
  for (int i = 0; valid && i < count; i++) {
    MlirAttribute size = item(op, list, i);
    valid = parameter_position(op, size) != NO_PARAMETER ||
            (mlirAttributeIsAInteger(size) &&
             mlirTypeEqual(mlirAttributeGetType(size), mlirIntegerTypeGet(op_context(op), 64)));
  }
  return valid;
}

// Only the generic form can fail this.
static bool lists_agree(MlirOperation op) {
  int axes = length(op, "axis_names"), operands = length(op, "memories");
  int64_t spatial = op_int(op, "spatial", 0);
  bool valid = operands > 0 && length(op, "offsets") == operands &&
               length(op, "elements") == operands && length(op, "scopes") == operands &&
               length(op, "ranges") == 2 * length(op, "parameters") && spatial >= 0 &&
               (op_string(op, "reducer") ? spatial <= axes : spatial == axes) &&
               are_sizes(op, "sizes", axes) && are_sizes(op, "strides", (int64_t)axes * operands);
  for (int i = 0; valid && i < operands; i++)
    valid = mlirAttributeIsAType(item(op, "elements", i));
  return valid;
}

// The header prints each as a value's name. Only the generic form can fail this.
static bool verify_names(MlirOperation op, Arena *arena) {
  static const char *const lists[] = {"parameters", "axis_names", "memories", "offsets"};
  Map seen = {0};
  for (int list = 0; list < COUNT_OF(lists); list++)
    for (int i = 0; i < length(op, lists[list]); i++) {
      const char *name = attribute_text(item(op, lists[list], i));
      bool is_valid = *name && !map_get_string(&seen, name);
      for (const char *at = name; *at; at++)
        is_valid &= isdigit((unsigned char)*name)
                        ? isdigit((unsigned char)*at) != 0
                        : isalnum((unsigned char)*at) || strchr("$._-", *at);
      if (!is_valid)
        return op_error(op, "'%s' is declared twice, or is no name of a value", name);
      map_put_string(arena, &seen, name, &seen);
    }
  return true;
}

static bool verify_sizes(const Intrinsic *self) {
  for (int i = 0; i < self->parameters.count; i++) {
    Parameter parameter = self->parameters.items[i];
    if (parameter.range.low > parameter.range.high || parameter.range.low < -MAX_ELEMENTS ||
        parameter.range.high > MAX_ELEMENTS)
      return op_error(self->op, "the range of %%%s must ascend, and lie within 2^40 of zero",
                      parameter.name);
    if (!parameter_uses(self, i, self->axes.count, self->operands.count))
      return op_error(self->op, "%%%s is no extent and no stride, so nothing can bind it",
                      parameter.name);
  }
  for (int i = 0; i < self->axes.count; i++) {
    const char *axis = self->axes.items[i].name;
    if (intrinsic_extents(self, i).high < 1)
      return op_error(self->op, "axis %%%s must have a positive extent", axis);
    Size stride = self->operands.items[0].strides[i];
    bool moves = stride.parameter != NO_PARAMETER || stride.fixed;
    if (moves != (i < self->spatial_count))
      return op_error(self->op,
                      "what it writes must move with each spatial axis and with no reduced one, "
                      "but %%%s %s with %%%s",
                      self->operands.items[0].name, moves ? "moves" : "does not move", axis);
  }
  return true;
}

static bool verify_placement(const Intrinsic *self) {
  enum { MOST_ALIGNMENT = 64 };
  for (int i = 0; i < self->operands.count; i++) {
    IntrinsicOperand operand = self->operands.items[i];
    int64_t bytes = operand.alignment;
    if (bytes &&
        (bytes < element_bytes(operand.element) || bytes > MOST_ALIGNMENT || bytes & (bytes - 1)))
      return op_error(self->op,
                      "the alignment of %%%s must be a power of two, from an element's size to %d",
                      operand.name, MOST_ALIGNMENT);
    if (i && strcmp(operand.scope, SCOPE_FRAGMENT) == 0)
      return op_error(self->op, "only what it writes may be a fragment, but %%%s is read",
                      operand.name);
  }
  bool has_pieces = self->spatial_count == 2;
  for (int i = 0; has_pieces && i < self->spatial_count; i++) {
    Size extent = self->axes.items[i].extent;
    has_pieces = extent.parameter == NO_PARAMETER && extent.fixed % FRAGMENT_SIDE == 0;
  }
  return has_pieces || !intrinsic_takes_a_warp(self) ||
         op_error(
             self->op,
             "to write a fragment it needs two spatial axes, whose extents are multiples of %d",
             FRAGMENT_SIDE);
}

static bool has_arguments(MlirBlock block, TypeList types) {
  bool same = mlirBlockGetNumArguments(block) == types.count;
  for (int i = 0; same && i < types.count; i++)
    same = mlirTypeEqual(value_type(mlirBlockGetArgument(block, i)), types.items[i]);
  return same;
}

static bool verify_intrinsic(MlirOperation op, Arena *arena) {
  if (!lists_agree(op))
    return op_error(op, "its lists of parameters, axes and operands do not agree");
  if (!verify_names(op, arena))
    return false;
  Intrinsic self = intrinsic_of(arena, op);
  if (self.reducer && !reducer_find(self.reducer))
    return op_error(op, "has the unknown reducer '%s'; there are %s", self.reducer,
                    reducer_names(arena));
  TypeList elements = {0}, lowering = {0};
  MlirType index = mlirIndexTypeGet(op_context(op));
  for (int i = 0; i < self.operands.count; i++) {
    MlirType element = self.operands.items[i].element;
    if (!element_code(element) || type_is_bool(element))
      return op_error(op, "%%%s must hold integers or floats of a type that tensors may have",
                      self.operands.items[i].name);
    if (i)
      VEC_PUSH(arena, &elements, scalar_type(element));
    VEC_PUSH(arena, &lowering, intrinsic_memory_type(element));
    VEC_PUSH(arena, &lowering, index);
  }
  for (int i = 0; i < self.parameters.count; i++)
    VEC_PUSH(arena, &lowering, index);
  MlirBlock reset = op_block(op, INTRINSIC_RESET);
  if (!has_arguments(op_body(op), elements) ||
      !has_arguments(op_block(op, INTRINSIC_UPDATE), lowering) ||
      !(intrinsic_has_reset(op) ? self.reducer && has_arguments(reset, lowering)
                                : block_is_empty(reset)))
    return op_error(op, "its formula must take one element of each operand that it reads, and its "
                        "lowering each memory and offset, and then the parameters");
  return verify_sizes(&self) && verify_placement(&self);
}

static bool verify_formula_part(const Intrinsic *self, Arena *arena) {
  MlirOperation yield = op_terminator(self->op);
  MlirType expected = scalar_type(self->operands.items[0].element);
  if (!op_is(yield, "te.yield") || op_operand_count(yield) != 1 ||
      !mlirTypeEqual(value_type(op_operand(yield, 0)), expected))
    return op_error(self->op, "its formula must end with a 'te.yield' of one %s",
                    type_text(arena, expected));
  FOR_EACH_OP (op, op_body(self->op)) {
    if (!op_same(op, yield) && !op_is_scalar_arithmetic(op))
      return op_error(op, "cannot be part of an intrinsic's formula, which is scalar arithmetic");
    if (!op_same(op, yield) && !op_is_used(op))
      return op_error(op, "is not used by the intrinsic's formula");
  }
  for (int i = 1; i < self->operands.count; i++)
    if (!value_is_used(op_argument(self->op, i - 1)))
      return op_error(self->op, "its formula does not use %%%s", self->operands.items[i].name);
  return true;
}

static bool may_lower(MlirOperation op) {
  // Inlined into a loop, it would grow the stack with every tile.
  if (op_is(op, "llvm.alloca"))
    return false;
  return op_in_dialect(op, "arith") || op_in_dialect(op, "vector") || op_in_dialect(op, "llvm") ||
         op_is(op, "scf.for") || op_is(op, "scf.if") || op_is(op, "scf.while") ||
         op_is(op, "scf.yield") || op_is(op, "scf.condition") || op_is(op, "memref.load") ||
         op_is(op, "memref.store") || op_is(op, "loop.call") || op_is(op, "loop.ptx");
}

// LLVM ends the process when it meets an instruction that the processor lacks.
static bool is_processor_specific(MlirOperation op) {
  static const char *const families[] = {"llvm.x86.", "llvm.aarch64.", "llvm.riscv."};
  const char *name = op_is(op, "llvm.call_intrinsic") ? op_string(op, "intrin") : NULL;
  for (int i = 0; name && i < COUNT_OF(families); i++)
    if (strncmp(name, families[i], strlen(families[i])) == 0)
      return true;
  return false;
}

static bool verify_intrinsic_regions(MlirOperation intrinsic, Arena *arena) {
  Intrinsic self = intrinsic_of(arena, intrinsic);
  if (!verify_formula_part(&self, arena))
    return false;
  OpList ops = op_collect(arena, intrinsic, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (op_ancestor_in(op, op_body(intrinsic)).ptr)
      continue;
    if (!may_lower(op))
      return op_error(op, "cannot be part of an intrinsic's lowering, which may hold arith, vector "
                          "and llvm ops other than llvm.alloca, scf.for, scf.if, scf.while, "
                          "memref.load, memref.store, loop.call and loop.ptx");
    if (is_processor_specific(op) && !op_string(intrinsic, "requires"))
      return op_error(op, "runs only on some processors; name their features after 'requires'");
  }
  MlirBlock reset = op_block(intrinsic, INTRINSIC_RESET);
  int first_parameter = 2 * self.operands.count;
  for (int i = 2; i < mlirBlockGetNumArguments(reset); i++)
    if (value_is_used(mlirBlockGetArgument(reset, i)) &&
        (i < first_parameter || !parameter_uses(&self, i - first_parameter, self.spatial_count, 1)))
      return op_error(intrinsic,
                      "its reset may use only %%%s, with its offset, extents and strides",
                      self.operands.items[0].name);
  return true;
}

static const char *name_argument(MlirOperation op, MlirValue argument) {
  int position = (int)mlirBlockArgumentGetArgNumber(argument);
  if (mlirBlockEqual(mlirBlockArgumentGetOwner(argument), op_body(op)) ||
      !op_attribute(op, "memories").ptr)
    return NULL;
  int parameter = position - (2 * length(op, "memories"));
  const char *list = parameter >= 0 ? "parameters" : position % 2 ? "offsets" : "memories";
  position = parameter >= 0 ? parameter : position / 2;
  return op_attribute(op, list).ptr && position < length(op, list) ? text_item(op, list, position)
                                                                   : NULL;
}

static const OpDef ops[] = {
    {.name = "te.intrinsic",
     .summary = "Code that `schedule.tensorize` can put in the place of loops, and the formula "
                "that it computes. Its regions are the formula, the reset and the update.",
     .example = "te.intrinsic @dot\n"
                "    parameters (%n in [1, 64], %step)\n"
                "    axes () reduce add (%k < %n)\n"
                "    writes (%C[%c] : f32)\n"
                "    reads (%A[%a + %k] : f32, %B[%b + %k * %step] : f32)\n"
                "  formula (%x, %y) {\n"
                "    %product = arith.mulf %x, %y : f32\n"
                "    te.yield %product : f32\n"
                "  } update {\n"
                "    loop.call \"dot\"(%C[%c], %A[%a], %B[%b], %n, %step)\n"
                "        : memref<?xf32>, memref<?xf32>, memref<?xf32>, index, index\n"
                "  }",
     ATTRIBUTE_DEFS(
         {"sym_name", ATTRIBUTE_STRING, false, "Its name."},
         {"parameters", ATTRIBUTE_STRINGS, false, "The names of the parameters."},
         {"ranges", ATTRIBUTE_INTS, false, "The least and the greatest value of each."},
         {"axis_names", ATTRIBUTE_STRINGS, false, "The names of the axes, spatial ones first."},
         {"spatial", ATTRIBUTE_INT, false, "How many axes are spatial."},
         {"sizes", ATTRIBUTE_ANY, false, "Each axis's extent: a number or a parameter's name."},
         {"reducer", ATTRIBUTE_STRING, true, "`add`, `mul`, `max` or `min`."},
         {"memories", ATTRIBUTE_STRINGS, false, "The operands' names, the written one first."},
         {"offsets", ATTRIBUTE_STRINGS, false, "The names of their offsets."},
         {"elements", ATTRIBUTE_ANY, false, "Their element types."},
         {"scopes", ATTRIBUTE_STRINGS, false, "The scope that each must be in; empty for any."},
         {"strides", ATTRIBUTE_ANY, false, "For each operand and axis, a number or a name."},
         {"alignments", ATTRIBUTE_INTS, true, "The bytes to which each must be aligned, or 0."},
         {"requires", ATTRIBUTE_STRING, true,
          "The target features that it needs; a CPU's by LLVM's names."}),
     .regions = 3,
     .traits = BRIDGE_NO_TERMINATOR | BRIDGE_ISOLATED,
     .parent = "builtin.module",
     .verify = verify_intrinsic,
     .verify_regions = verify_intrinsic_regions,
     .parse = parse_intrinsic,
     .print = print_intrinsic,
     .name_argument = name_argument},
};

const OpTable te_intrinsic_ops = OP_TABLE(ops);
