#include "tools/npu-reference/pages.h"

#include "dialects/graph/graph.h"
#include "onnx/import.h"
#include "ops/ops.h"
#include "passes/pipelines.h"
#include "passes/registry.h"

#include <string.h>

static void write_title(Text *page, const char *title, const char *summary) {
  text_printf(
      page,
      "<!-- Generated from the compiler's tables: build/bin/npu-reference docs/reference -->"
      "\n\n# %s\n\n%s\n",
      title, summary);
}

static void write_attributes(Text *page, const OpDef *op) {
  if (!op->attributes)
    return;
  text_printf(page, "\n| attribute | kind | meaning |\n|---|---|---|\n");
  for (const AttributeDef *attribute = op->attributes; attribute->name; attribute++)
    text_printf(page, "| `%s` | %s%s | %s |\n", attribute->name,
                attribute_kind_description(attribute->kind),
                attribute->optional ? ", optional" : "", attribute->summary);
}

static void write_op(Text *page, const OpDef *op, const GraphOp *graph_operator) {
  static const char *const classes[] = {[FUSION_OPAQUE] = "opaque",
                                        [FUSION_ELEMENTWISE] = "elementwise",
                                        [FUSION_INJECTIVE] = "injective",
                                        [FUSION_REDUCTION] = "reduction",
                                        [FUSION_COMPLEX] = "complex"};
  text_printf(page, "\n## %s\n\n%s\n\n```mlir\n%s\n```\n", op->name, op->summary, op->example);
  if (op->operands)
    text_printf(page, "\nOperands: `%s`.", op->operands);
  if (graph_operator)
    text_printf(page, " Fusion class: %s.", classes[graph_operator->fusion]);
  text_printf(page, "%s", op->operands ? "\n" : "");
  write_attributes(page, op);
}

void write_dialect_page(Text *page, const DialectDef *dialect) {
  write_title(page, arena_printf(page->arena, "The `%s` dialect", dialect->name), dialect->summary);
  text_printf(page, "\nAmong operands, `name?` may be left out and `name...` stands for any "
                    "number. Where an op's syntax spells an attribute out, its name is seen only "
                    "in the generic form.\n");
  bool is_graph = strcmp(dialect->name, "graph") == 0;
  for (const OpTable *const *table = dialect->tables; *table; table++)
    for (int row = 0; row < (*table)->count; row++) {
      const OpDef *op = op_table_row(*table, row);
      write_op(page, op, is_graph && graph_op_named(op->name) ? (const GraphOp *)op : NULL);
    }
}

static void write_pass(Text *page, const char *name, const char *summary,
                       const BridgeOption *options) {
  text_printf(page, "\n### `--%s`\n\n%s\n", name, summary);
  if (options)
    text_printf(page, "\n| option | meaning |\n|---|---|\n");
  for (; options && options->name; options++) {
    text_printf(page, "| `%s` | %s", options->name, options->summary);
    if (options->default_value)
      text_printf(page, " Default: `%s`.", options->default_value);
    text_printf(page, " |\n");
  }
}

static void write_pass_list(Text *page, const char *passes) {
  text_printf(page, "\n");
  for (int number = 1; *passes; number++) {
    size_t length = pipeline_first_length(passes);
    text_printf(page, "%d. `%.*s`\n", number, (int)length, passes);
    passes += length + (passes[length] == ',');
  }
}

void write_passes_page(Text *page) {
  write_title(page, "Passes",
              "`npu-opt` has these besides all of `mlir-opt`'s. Give options as "
              "`--loop-tile='stage=C sizes=8,16'`.");
  text_printf(page, "\n## Pipelines\n");
  for (const PipelineDef *pipeline = npuc_pipelines; pipeline->name; pipeline++) {
    write_pass(page, pipeline->name, pipeline->summary, pipeline->options);
    if (pipeline->from == LEVEL_GRAPH && pipeline->to == LEVEL_LLVM)
      write_pass_list(page, pipeline_passes(page->arena, pipeline));
  }
  text_printf(page, "\n## Single passes\n");
  for (const PassDef *const *pass = npuc_passes; *pass; pass++) {
    const char *note = (*pass)->is_optional ? " `--disable-pass` can turn it off." : "";
    write_pass(page, (*pass)->name, arena_printf(page->arena, "%s%s", (*pass)->summary, note),
               (*pass)->options);
  }
}

void write_onnx_page(Text *page) {
  write_title(page, "ONNX operators",
              "These are imported. [ONNX import](../onnx.md) gives the opsets and the limits.\n");
  OnnxOpTypes types = onnx_supported_op_types(page->arena);
  for (int i = 0; i < types.count; i++)
    text_printf(page, "- %s\n", types.names[i]);
}
