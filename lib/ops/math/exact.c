// Sums and products that keep what rounding loses.
#include "ops/math/floats.h"

Pair exact_sum(Builder *b, MlirValue x, MlirValue y) {
  MlirValue sum = ir_add(b, x, y), of_y = ir_sub(b, sum, x);
  MlirValue lost_of_x = ir_sub(b, x, ir_sub(b, sum, of_y));
  return (Pair){sum, ir_add(b, lost_of_x, ir_sub(b, y, of_y))};
}

Pair split_digits(Builder *b, MlirValue x) {
  MlirValue large = times(b, x, 0x1p27 + 1), high = ir_sub(b, large, ir_sub(b, large, x));
  return (Pair){high, ir_sub(b, x, high)};
}

Pair exact_product(Builder *b, MlirValue x, MlirValue y) {
  Pair p = split_digits(b, x), q = split_digits(b, y);
  MlirValue product = ir_mul(b, x, y), lost = ir_sub(b, ir_mul(b, p.high, q.high), product);
  lost = ir_add(b, lost, ir_mul(b, p.high, q.low));
  lost = ir_add(b, lost, ir_mul(b, p.low, q.high));
  return (Pair){product, ir_add(b, lost, ir_mul(b, p.low, q.low))};
}

Pair pair_constant(Builder *b, MlirValue like, double high, double low) {
  MlirValue first = ir_constant_like(b, like, high);
  return (Pair){first, ir_constant_like(b, like, low)};
}

Pair pair_plus(Builder *b, Pair x, MlirValue y) {
  Pair sum = exact_sum(b, x.high, y);
  return (Pair){sum.high, ir_add(b, sum.low, x.low)};
}

Pair pair_product(Builder *b, Pair x, Pair y) {
  Pair product = exact_product(b, x.high, y.high);
  product.low = ir_add(b, product.low, ir_mul(b, x.high, y.low));
  product.low = ir_add(b, product.low, ir_mul(b, x.low, y.high));
  return product;
}

MlirValue rounded_to_odd(Builder *b, MlirValue nearest, MlirValue excess) {
  MlirValue bits = to_bits(b, nearest), is_negative = is(b, bits, COMPARE_LT, 0);
  MlirValue outward = ir_select(b, is_negative, negated(b, excess), excess);
  MlirValue overshoots = is(b, outward, COMPARE_LT, 0);
  MlirValue inner = ir_select(b, overshoots, plus(b, bits, -1), bits);
  MlirValue odd = from_bits(b, with_integer(b, "arith.ori", inner, 1));
  return ir_select(b, is(b, magnitude(b, excess), COMPARE_GT, 0), odd, nearest);
}

MlirValue wide_multiply_add(Builder *b, MlirValue x, MlirValue y, MlirValue z) {
  x = widen(b, x);
  MlirValue product = ir_mul(b, x, widen(b, y));
  Pair sum = exact_sum(b, product, widen(b, z));
  return rounded_to_odd(b, sum.high, sum.low);
}
