// --graph-legalize-npu rewrites the operators on the NPU in the few terms that the NPU has.
//
//   %s = graph.matmul_integer %x, %w, %zero       %0 = the host's flip, transpose and pad of %x
//       : tensor<8x20xui8>, tensor<20x10xi8>  ->  %s = graph.conv_integer %0, %packed
//   %y = graph.requantize %s, %bias, ...              : tensor<1x32x1x8xi8>, tensor<16x32x1x1xi8>
//                                                 %1 = graph.requantize %s, %other_bias, ...
//                                                 %y = the host's slice, transpose and flip of %1
//
// Afterwards each of them works on signed tensors of rank 4 whose channels fill whole blocks, and
// has no padding and no zero point for its operands. Every result is the same, bit for bit.
#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/partition/legalizer.h"
#include "passes/passes.h"

// On the module: the pass has run.
#define LEGALIZED_ATTRIBUTE "npuc.legalized"

static void give_host_operands(Legalizer *l, MlirOperation op) {
  ValueList inputs = op_captures(l->arena, op);
  for (int i = 0; i < inputs.count; i++) {
    if (!computed_image(l, inputs.items[i]))
      continue;
    if (!op_in_dialect(op, "graph"))
      l->b.location = op_location(value_owner(inputs.items[i]));
    host_tensor(l, inputs.items[i]);
  }
  op_remap_operands(op, &l->on_host);
}

static bool legalize_function(PassRun *run, const Machine *machine, MlirOperation function,
                              NodePlacementList *placement) {
  Legalizer l = {.arena = run->arena,
                 .machine = machine,
                 .block = machine->matrix.size,
                 .constants = constant_set_of(run->arena, function)};
  OpList replaced = {0};
  FOR_EACH_OP (op, op_body(function)) {
    l.b = builder_before(&run->builder, op);
    if (!op_is_on_npu(op) || op_is_in_npu_form(op)) {
      give_host_operands(&l, op);
      continue;
    }
    VEC_PUSH(run->arena, &replaced, op);
    if (op_role(op) >= ROLE_CONCAT)
      legalize_movement(&l, op);
    else if (value_is_narrow(op_result(op, 0)))
      legalize_layer(&l, op);
    if (l.failed)
      return false;
  }
  for (int i = replaced.count - 1; i >= 0; i--)
    mlirOperationDestroy(replaced.items[i]);
  if (replaced.count)
    op_erase_dead_code(function);
  for (int i = 0; i < l.trips.count; i++)
    VEC_PUSH(run->arena, placement, l.trips.items[i]);
  return true;
}

static bool legalize_module(PassRun *run, const Machine *machine) {
  NodePlacementList placement = module_placement(run->arena, run->module);
  OpList functions = module_functions(run->arena, run->module);
  for (int i = 0; i < functions.count; i++)
    if (function_is_public(functions.items[i]) &&
        !legalize_function(run, machine, functions.items[i], &placement))
      return false;
  module_set_placement(run->arena, run->module, placement);
  op_set_attribute(run->module, LEGALIZED_ATTRIBUTE, mlirUnitAttrGet(run->context));
  return true;
}

static bool run(PassRun *run) {
  if (!op_attribute(run->module, PLACEMENT_ATTRIBUTE).ptr ||
      op_attribute(run->module, LEGALIZED_ATTRIBUTE).ptr)
    return true;
  Target *target = module_target(run->module);
  bool succeeded = target && (!target->npu || legalize_module(run, target->npu));
  target_free(target);
  return succeeded;
}

const PassDef graph_legalize_npu_pass = {
    .name = "graph-legalize-npu",
    .summary = "Rewrites what `--graph-partition` placed on the NPU as convolutions, pools and "
               "elementwise work on signed tensors of rank 4 with whole blocks of channels.",
    .run = run,
};
