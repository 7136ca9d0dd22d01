#include "driver/npu_warnings.h"

#include "dialects/npu/npu.h"
#include "passes/partition/placement.h"
#include "schedule/schedule.h"

#include <string.h>

// The first of the NPU's SRAMs that a buffer or a step within `root` names, or NULL.
static const char *first_sram(Arena *arena, MlirOperation root) {
  OpList ops = op_collect(arena, root, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    const char *scope = NULL;
    if (op_is(op, "loop.alloc"))
      scope = buffer_scope(value_type(op_result(op, 0)));
    else if (op_is(op, "schedule.cache_read") || op_is(op, "schedule.cache_write") ||
             op_is(op, "schedule.set_scope"))
      scope = op_string(op, "text");
    if (scope && memory_named(scope) != MEMORY_COUNT && memory_named(scope) != MEMORY_DRAM)
      return scope;
  }
  return NULL;
}

void warn_about_unplaced_kernels(Session *session) {
  Arena *arena = &session->arena;
  MlirOperation module = mlirModuleGetOperation(session->module);
  Map symbols = module_symbols(arena, module), warned = {0};
  FOR_EACH_OP (op, op_body(module)) {
    MlirOperation kernel =
        op_is(op, "schedule.script") ? symbols_find(&symbols, script_kernel(op)) : op;
    if (!op_is(kernel, "func.func") || op_attribute(kernel, DEVICE_ATTRIBUTE).ptr ||
        function_is_stream(kernel) || map_get(&warned, kernel.ptr))
      continue;
    const char *scope = first_sram(arena, op);
    if (!scope)
      continue;
    map_put(arena, &warned, kernel.ptr, kernel.ptr);
    session_warn(session, arena_printf(arena,
                                       "@%s uses the scope \"%s\" but runs on the host; for the "
                                       "NPU, give it attributes {" DEVICE_ATTRIBUTE " = \"npu\"}",
                                       function_name(kernel), scope));
  }
}

void warn_about_placement(Session *session) {
  Arena *arena = &session->arena;
  NodePlacementList nodes = module_placement(arena, mlirModuleGetOperation(session->module));
  const NodePlacement *first = NULL; // with multiply-adds that the user has not sent to the host
  bool has_integers = false, uses_npu = false;
  double total = 0, on_host = 0;
  for (int i = nodes.count - 1; i >= 0; i--) {
    const NodePlacement *node = &nodes.items[i];
    uses_npu |= node->is_on_npu;
    has_integers |= strstr(node->kind, "quantize") || strstr(node->kind, "_integer");
    total += (double)node->macs;
    if (node->macs && !node->is_on_npu && !strstr(node->reason, PINNED_REASON)) {
      on_host += (double)node->macs;
      first = node;
    }
  }
  if (!nodes.count || (uses_npu && !first))
    return;
  const char *what = "nothing runs on the NPU";
  if (uses_npu)
    what =
        arena_printf(arena, "%.3g%% of the multiply-adds run on the host", 100 * on_host / total);
  for (int i = 0; !first && i < nodes.count; i++)
    first = nodes.items[i].macs || nodes.items[i].is_fallback ? &nodes.items[i] : NULL;
  first = first ? first : &nodes.items[0];
  session_warn(
      session,
      arena_printf(arena, "%s: %s %s%s", what, node_placement_title(arena, first), first->reason,
                   has_integers || uses_npu ? "" : "; docs/quantization.md shows how to quantise"));
}
