// The graph and schedule dialects with the rows of plugins after their own.
#include "plugin/registry.h"

#include "ops/ops.h"
#include "passes/registry.h"

// Adds the rows one at a time, so that a plugin's own duplicates are found too.
static NpucError *extend(Arena *arena, DialectDef *dialect, OpTable rows, const char *what) {
  for (int i = 0; i < rows.count; i++) {
    const OpDef *row = op_table_row(&rows, i);
    if (dialect_find(dialect, row->name))
      return error_new("there is already %s called '%s'", what, row->name);
    VEC(const OpTable *) tables = {0};
    for (const OpTable *const *table = dialect->tables; *table; table++)
      VEC_PUSH(arena, &tables, *table);
    OpTable single = {row, 1, rows.stride};
    VEC_PUSH(arena, &tables, arena_copy(arena, &single, 1, sizeof single));
    VEC_PUSH(arena, &tables, NULL);
    dialect->tables = tables.items;
  }
  return NULL;
}

static NpucError *claim_onnx_operator(Arena *arena, Plugins *plugins, const GraphOp *op) {
  const char *name = arena_printf(arena, "%s of the domain '%s'", op->onnx,
                                  op->onnx_domain ? op->onnx_domain : "");
  const char *earlier = map_get_string(&plugins->onnx_operators, name);
  if (earlier)
    return error_new("the ONNX operator %s is already imported, as '%s'", name, earlier);
  map_put_string(arena, &plugins->onnx_operators, name, (void *)op->def.name);
  return NULL;
}

static NpucError *add_intrinsic(Arena *arena, DialectDef *schedule, IntrinsicText intrinsic) {
  const IntrinsicTexts *earlier = schedule->extension;
  if (intrinsic_source(earlier, intrinsic.name))
    return error_new("there is already an intrinsic called @%s", intrinsic.name);
  IntrinsicTexts all = earlier ? *earlier : (IntrinsicTexts){0};
  VEC_PUSH(arena, &all, intrinsic);
  schedule->extension = arena_copy(arena, &all, 1, sizeof all);
  return NULL;
}

NpucError *plugins_add_rows(Arena *arena, Plugins *plugins, const NpucRegistry *plugin) {
  if (!plugins->graph) {
    plugins->graph = arena_copy(arena, &graph_dialect, 1, sizeof graph_dialect);
    plugins->schedule = arena_copy(arena, &schedule_dialect, 1, sizeof schedule_dialect);
  }
  OpTable primitives = {plugin->primitives.items, plugin->primitives.count,
                        sizeof(PluginPrimitive)};
  OpTable operators = {plugin->operators.items, plugin->operators.count, sizeof(PluginOperator)};
  NpucError *error = extend(arena, plugins->schedule, primitives, "a primitive");
  if (!error)
    error = extend(arena, plugins->graph, operators, "an operator");
  for (int i = 0; !error && i < plugin->operators.count; i++)
    if (plugin->operators.items[i].row.onnx)
      error = claim_onnx_operator(arena, plugins, &plugin->operators.items[i].row);
  for (int i = 0; !error && i < plugin->intrinsics.count; i++)
    error = add_intrinsic(arena, plugins->schedule, plugin->intrinsics.items[i]);
  return error;
}

void plugins_add_dialects(const Plugins *plugins, MlirDialectRegistry registry) {
  // A registry, and so a context, keeps the first dialect that it is given under a name.
  if (plugins->graph) {
    dialect_register(registry, plugins->graph);
    dialect_register(registry, plugins->schedule);
  }
  registry_add_dialects(registry);
}
