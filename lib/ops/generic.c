#include "ops/generic.h"

#include "ops/formula.h"

#include <string.h>

typedef enum {
  GIVES_SAME,
  GIVES_BOOL,
  GIVES_FLOAT,
  GIVES_INTEGER,
  GIVES_WIDER_INTEGER,
  GIVES_NARROWER_INTEGER,
  GIVES_SAME_WIDTH,
} Gives;

typedef struct {
  const char *operands; // f: a float; i: an integer; a: either; =: the first one's type
  Gives gives;
  int predicates;
  const char *names;
} Signature;

static const Signature signatures[] = {
    {"f", GIVES_SAME, 0,
     "arith.negf math.absf math.acos math.acosh math.asin math.asinh math.atan math.atanh "
     "math.cbrt math.ceil math.cos math.cosh math.erf math.exp math.exp2 math.expm1 math.floor "
     "math.log math.log10 math.log1p math.log2 math.round math.roundeven math.rsqrt math.sin "
     "math.sinh math.sqrt math.tan math.tanh math.trunc"},
    {"f=", GIVES_SAME, 0,
     "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf "
     "arith.maxnumf arith.minnumf math.atan2 math.copysign math.powf"},
    {"f==", GIVES_SAME, 0, "math.fma"},
    {"fi", GIVES_SAME, 0, "math.fpowi"},
    {"i", GIVES_SAME, 0, "math.absi math.ctlz math.ctpop math.cttz"},
    {"i=", GIVES_SAME, 0,
     "arith.addi arith.subi arith.muli arith.divsi arith.divui arith.ceildivsi arith.ceildivui "
     "arith.floordivsi arith.remsi arith.remui arith.andi arith.ori arith.xori arith.shli "
     "arith.shrsi arith.shrui arith.maxsi arith.maxui arith.minsi arith.minui math.ipowi"},
    {"f", GIVES_BOOL, 0, "math.isfinite math.isinf math.isnan"},
    {"f=", GIVES_BOOL, 16, "arith.cmpf"},
    {"i=", GIVES_BOOL, 10, "arith.cmpi"},
    {"i", GIVES_FLOAT, 0, "arith.sitofp arith.uitofp"},
    {"f", GIVES_INTEGER, 0, "arith.fptosi arith.fptoui"},
    {"i", GIVES_WIDER_INTEGER, 0, "arith.extsi arith.extui"},
    {"i", GIVES_NARROWER_INTEGER, 0, "arith.trunci"},
    {"a", GIVES_SAME_WIDTH, 0, "arith.bitcast"},
};

static const Signature *find_signature(const char *name) {
  for (int i = 0; i < COUNT_OF(signatures); i++)
    for (const char *word = signatures[i].names; *word; word += strspn(word, " ")) {
      size_t length = strcspn(word, " ");
      if (length == strlen(name) && strncmp(word, name, length) == 0)
        return &signatures[i];
      word += length;
    }
  return NULL;
}

bool elementwise_takes(const char *op_name) { return find_signature(op_name) != NULL; }

static int64_t width_of(MlirType element) {
  return type_is_bool(element) ? 1 : 8 * element_bytes(element);
}

static bool can_give(Gives gives, MlirType from, MlirType to) {
  bool is_integer = !mlirTypeIsAFloat(to);
  switch (gives) {
  case GIVES_SAME:
    return mlirTypeEqual(from, to);
  case GIVES_BOOL:
    return type_is_bool(to);
  case GIVES_FLOAT:
    return !is_integer;
  case GIVES_INTEGER:
    return is_integer;
  case GIVES_WIDER_INTEGER:
    return is_integer && width_of(to) > width_of(from);
  case GIVES_NARROWER_INTEGER:
    return is_integer && width_of(to) < width_of(from);
  default:
    return width_of(to) == width_of(from);
  }
}

static bool operand_fits(const Node *node, int operand, char kind) {
  MlirType element = node_element(node, operand);
  if (kind == '=')
    return mlirTypeEqual(element, node_element(node, 0));
  return kind == 'a' || mlirTypeIsAFloat(element) == (kind == 'f');
}

static MlirType infer_elementwise(Node *node) {
  const char *name = attribute_text(node_attribute(node, "op"));
  const Signature *signature = find_signature(name);
  if (!signature)
    return node_refuse(node, "'%s' is not an arith or math op that it can apply", name);
  if (node->operands.count != (int)strlen(signature->operands))
    return node_refuse(node, "'%s' takes %zu operands", name, strlen(signature->operands));
  Shape shape = node_shape(node, 0);
  for (int i = 0; i < node->operands.count; i++) {
    if (!operand_fits(node, i, signature->operands[i]))
      return node_refuse(node, "'%s' cannot take %s as operand %d", name,
                         type_text(node->arena, node_element(node, i)), i);
    shape = broadcast_shapes(node, shape, node_shape(node, i));
  }
  int64_t predicate = node_int(node, "predicate", -1);
  if (!signature->predicates && node_attribute(node, "predicate").ptr)
    return node_refuse(node, "'%s' has no predicate", name);
  if (signature->predicates && (predicate < 0 || predicate >= signature->predicates))
    return node_refuse(node, "'%s' needs a predicate from 0 to %d", name,
                       signature->predicates - 1);
  MlirAttribute to = node_attribute(node, "to");
  if (to.ptr && (!mlirAttributeIsAType(to) || !element_code(mlirTypeAttrGetValue(to))))
    return node_refuse(node, "'to' must be an element type: " ELEMENT_TYPE_NAMES);
  MlirType from = node_element(node, 0), element = to.ptr ? mlirTypeAttrGetValue(to) : from;
  if (!can_give(signature->gives, from, element))
    return node_refuse(node, "'%s' of %s cannot give %s; 'to' names the result's elements", name,
                       type_text(node->arena, from), type_text(node->arena, element));
  return tensor_type(shape, element);
}

static void lower_elementwise(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  ValueList operands = {0};
  for (int i = 0; i < f->node->operands.count; i++)
    VEC_PUSH(s->b->arena, &operands, stage_read_broadcast(s, f->operands[i]));
  MlirAttribute predicate = node_attribute(f->node, "predicate");
  if (predicate.ptr)
    predicate = int_attribute(s->b->context, mlirIntegerAttrGetValueInt(predicate));
  stage_finish(s, IR_VALUE(s->b, attribute_text(node_attribute(f->node, "op")),
                           OPERAND_LIST(operands), RESULT(scalar_type(element_of(f->result_type))),
                           ATTRIBUTES({"predicate", predicate})));
}

static MlirType infer_reindex(Node *node) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(node_attribute(node, "map"));
  Shape source = node_shape(node, 0), shape = {.rank = node_ints(node, "shape").count};
  if (shape.rank > MAX_RANK || mlirAffineMapGetNumDims(map) != shape.rank ||
      mlirAffineMapGetNumSymbols(map) || mlirAffineMapGetNumResults(map) != source.rank ||
      !affine_map_is_linear(map))
    return node_refuse(node, "'map' must be a linear map from the dimensions of 'shape' to those "
                             "of its operand");
  IntList sizes = node_sizes(node, "shape", shape.rank, 0, 1);
  IndexContext context = {.arena = node->arena};
  Index at[MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    shape.dims[d] = sizes.items[d];
    at[d] = index_placeholder(&context, (Range){0, shape.dims[d] ? shape.dims[d] - 1 : 0});
  }
  IndexList read = indices_from_map(&context, map, at);
  for (int d = 0; shape_elements(shape) && d < read.count; d++) {
    Range range = index_range(read.items[d]);
    if (context.overflowed || range.low < 0 || range.high >= source.dims[d])
      node_refuse(node, "'map' can leave dimension %d of %s", d, shape_text(node->arena, source));
  }
  return tensor_type(shape, node_element(node, 0));
}

static void lower_reindex(Formula *f) {
  Stage *s = stage_for_result(f, NULL, NULL);
  MlirAffineMap map = mlirAffineMapAttrGetValue(node_attribute(f->node, "map"));
  stage_finish(s, stage_read(s, f->operands[0], indices_from_map(s->indices, map, s->at).items));
}

static const GraphOp ops[] = {
    {OPERATOR("elementwise",
              .summary = "One scalar op of the `arith` or `math` dialect on each element. The op "
                         "says whether integers are signed, whatever their type.",
              .example = "%y = graph.elementwise %a, %b {op = \"arith.shrui\"}\n"
                         "    : tensor<4x8xi32>, tensor<8xi32>",
              .operands = "first others...",
              ATTRIBUTE_DEFS({"op", ATTRIBUTE_STRING, false, "The op's name."},
                             {"to", ATTRIBUTE_ANY, true,
                              "The element type of the result; the first operand's by default."},
                             {"predicate", ATTRIBUTE_INT, true,
                              "Of a comparison: the number that `arith` gives it."})),
     .fusion = FUSION_ELEMENTWISE, .keeps_dimensions = true, .infer = infer_elementwise,
     .lower = lower_elementwise},
    {OPERATOR("reindex", .summary = "Copies each element from where a map says.",
              .example = "%y = graph.reindex %x {map = affine_map<(i, k) -> (i + k)>, "
                         "shape = [6, 3]}\n    : tensor<8xf32>",
              .operands = "x",
              ATTRIBUTE_DEFS({"map", ATTRIBUTE_MAP, false,
                              "From a position in the result to one that lies in x."},
                             {"shape", ATTRIBUTE_INTS, false, "The result's sizes."})),
     .fusion = FUSION_INJECTIVE, .infer = infer_reindex, .lower = lower_reindex},
};

const OpTable generic_ops = OP_TABLE(ops);
