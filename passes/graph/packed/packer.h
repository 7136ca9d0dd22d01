// What the parts of --graph-pack-integers share. Each builds the new form of an operator just
// before it. Nothing is erased until the end.
#pragma once

#include "ops/quantized.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/quantized/numbers.h"
#include "target/target.h"

// An 8-bit tensor less its zero point, as i16.
typedef struct {
  MlirValue value;
  int64_t zero_point;
} Centred;

typedef struct {
  Builder *builder;
  Arena *arena;
  const Target *target;
  ConstantSet constants;
  int64_t spare_bytes; // by which weights may still grow
  Map centred;         // by 8-bit value, where a product reads it so
} Packer;

static inline MlirType signed_type(const Builder *b, unsigned bits) {
  return mlirIntegerTypeGet(b->context, bits);
}

static inline MlirValue cast_to(Builder *b, MlirValue x, MlirType element) {
  if (mlirTypeEqual(element_of(value_type(x)), element))
    return x;
  return GRAPH_VALUE(b, "graph.cast", OPERANDS(x), ATTRIBUTES({"to", mlirTypeAttrGet(element)}));
}

// Not known for a value that is not constant.
static inline Numbers known_numbers(const Packer *p, MlirValue value) {
  return constant_set_has(&p->constants, value) ? numbers_of(p->arena, value) : (Numbers){0};
}

// Each leaves an operator that it cannot improve as it is.
void pack_product(Packer *p, MlirOperation op);
// Call it after all products are packed.
void narrow_requantize(Packer *p, MlirOperation op);
