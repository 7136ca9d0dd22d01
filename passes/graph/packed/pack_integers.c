// --graph-pack-integers gives 8-bit products the operands that the processor's dot-product
// instruction takes, and keeps the arithmetic after them in 32-bit lanes. No result changes.
//
//   %s = graph.conv_integer %x, %w, %zero        %a = (%x as i16) - %zero
//   %y = graph.requantize %s, ...          ->    %b = graph.relayout (%w as i16) -> pairs
//                                                %s = graph.conv_widening %a, %b
//                                                %y = graph.requantize_high %s, ...
#include "passes/graph/cpu_pass.h"
#include "passes/graph/packed/packer.h"
#include "passes/passes.h"
#include "support/integer.h"

enum { FREE_GROWTH = 16 << 20 };

// Layouts that someone has written are left as they are.
static bool is_candidate(const Packer *p, MlirOperation op) {
  MlirValue result = op_result(op, 0);
  for (int i = 0; i < op_operand_count(op); i++)
    if (type_has_layout(value_type(op_operand(op, i))) ||
        !shape_elements(value_shape(op_operand(op, i))))
      return false;
  return !type_has_layout(value_type(result)) && shape_elements(value_shape(result)) &&
         !constant_set_has(&p->constants, result);
}

// People quantise to save memory too. The first layers, which have the largest images and so gain
// the most for each byte, are served first.
static int64_t allowed_growth(OpList products) {
  int64_t bytes = 0;
  for (int i = 0; i < products.count; i++)
    bytes = min_i64(bytes + shape_elements(value_shape(op_operand(products.items[i], 1))),
                    MAX_ELEMENTS);
  return max_i64(bytes + (bytes / 2), FREE_GROWTH);
}

static void rewrite_function(Builder *b, MlirOperation function, const Target *target) {
  Packer p = {b, b->arena, target, .constants = constant_set_of(b->arena, function)};
  OpList products = {0}, requantizes = {0};
  FOR_EACH_OP (op, op_body(function)) {
    bool multiplies = op_is(op, "graph.conv_integer") || op_is(op, "graph.matmul_integer");
    if ((multiplies || op_is(op, "graph.requantize")) && is_candidate(&p, op))
      VEC_PUSH(b->arena, multiplies ? &products : &requantizes, op);
  }
  p.spare_bytes = allowed_growth(products);
  for (int i = 0; i < products.count; i++)
    pack_product(&p, products.items[i]);
  // Readers first, while their operands are still the values by which `centred` knows them.
  for (int i = requantizes.count - 1; i >= 0; i--)
    narrow_requantize(&p, requantizes.items[i]);
  if (products.count || requantizes.count)
    op_erase_dead_code(function);
}

static bool run(PassRun *run) { return rewrite_for_cpu(run, rewrite_function); }

const PassDef graph_pack_integers_pass = {
    .name = "graph-pack-integers",
    .summary = "On a CPU, gives 8-bit products the operands that its dot-product instruction "
               "takes, and makes requantisation cheaper. No result changes.",
    .run = run,
    .is_optional = true,
};
