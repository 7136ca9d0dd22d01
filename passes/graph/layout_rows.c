#include "passes/graph/layout_rows.h"

#include "ops/ops.h"
#include "support/integer.h"

#include <ctype.h>
#include <mlir-c/Diagnostics.h>
#include <string.h>

static MlirLogicalResult keep_message(MlirDiagnostic diagnostic, void *text) {
  if (!((Text *)text)->length)
    mlirDiagnosticPrint(diagnostic, text_append_piece, text);
  return mlirLogicalResultSuccess();
}

// A parsed map has lost the names of its symbols.
static bool declares_lanes(Arena *arena, const char *map) {
  Text bare = {.arena = arena};
  for (; *map; map++)
    if (!isspace((unsigned char)*map))
      text_append(&bare, map, 1);
  return strstr(text_string(&bare), ")[lanes]") != NULL;
}

// NULL, or what is wrong with the text.
static const char *parse_map(Arena *arena, MlirContext context, int64_t lanes, const char *text,
                             MlirAffineMap *map) {
  if (!text)
    return NULL;
  Text message = {.arena = arena};
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, keep_message, &message, NULL);
  MlirAttribute parsed =
      mlirAttributeParseGet(context, string_ref(arena_printf(arena, "affine_map<%s>", text)));
  mlirContextDetachDiagnosticHandler(context, handler);
  const char *problem = parsed.ptr ? NULL : text_string(&message);
  if (!problem) {
    *map = mlirAffineMapAttrGetValue(parsed);
    if (mlirAffineMapGetNumSymbols(*map) && !declares_lanes(arena, text))
      problem = "the only symbol is 'lanes'";
  }
  Layout layout;
  if (!problem)
    problem = layout_from_map(*map, lanes, &layout);
  return problem ? arena_printf(arena, "\"%s\": %s", text, problem) : NULL;
}

static bool takes_as_many(const GraphOp *op, int count) {
  int named = 1;
  for (const char *at = op->def.operands; *at; at++)
    named += *at == ' ';
  return count <= named || strstr(op->def.operands, "...");
}

static const char *load_row(Arena *arena, MlirContext context, int64_t lanes,
                            const TargetLayout *source, LayoutRow *row) {
  *row = (LayoutRow){.op = graph_op_named(source->op),
                     .source = source,
                     .operands = ARENA_NEW(arena, MlirAffineMap, source->operand_count)};
  if (!row->op)
    return arena_printf(arena, "there is no operator '%s'", source->op);
  if (!takes_as_many(row->op, source->operand_count))
    return arena_printf(arena, "'%s' has the operands (%s), but the row has %d", source->op,
                        row->op->def.operands, source->operand_count);
  const char *problem = parse_map(arena, context, lanes, source->result, &row->result);
  for (int i = 0; !problem && i < source->operand_count; i++)
    problem = parse_map(arena, context, lanes, source->operands[i], &row->operands[i]);
  return problem;
}

static int64_t lanes_of(const LayoutRows *rows, int64_t bytes) {
  const Gpu *gpu = rows->target->gpu;
  if (gpu)
    return max_i64(gpu->memory.vector_bytes / bytes, 1);
  return rows->npu_lanes ? rows->npu_lanes : rows->target->vector.bytes / bytes;
}

static bool load_rows(Arena *arena, MlirOperation module, const TargetLayout *sources,
                      LayoutRows *rows) {
  rows->rows = ARENA_NEW(arena, LayoutRow, rows->count);
  for (int i = 0; i < rows->count; i++) {
    const char *problem = load_row(arena, op_context(module), lanes_of(rows, sizeof(float)),
                                   &sources[i], &rows->rows[i]);
    if (problem)
      return ir_error(op_location(module), "target '%s': layouts: row %d: %s", rows->target->name,
                      i, problem);
  }
  return true;
}

bool layout_rows_load(Arena *arena, MlirOperation module, const Target *target, LayoutRows *rows) {
  *rows = (LayoutRows){.target = target, .count = target->layout_count};
  return load_rows(arena, module, target->layouts, rows);
}

bool layout_rows_load_npu(Arena *arena, MlirOperation module, const Target *target,
                          LayoutRows *rows) {
  *rows = (LayoutRows){
      .target = target, .count = target->npu_layout_count, .npu_lanes = target->npu->matrix.size};
  return load_rows(arena, module, target->npu_layouts, rows);
}

bool layout_rows_apply(const LayoutRows *rows, MlirAffineMap map, MlirType tensor, Layout *layout) {
  int64_t lanes = lanes_of(rows, element_bytes(element_of(tensor)));
  return map.ptr && !layout_from_map(map, lanes, layout);
}

static bool rank_matches(MlirAffineMap map, MlirValue value) {
  return !map.ptr || mlirAffineMapGetNumDims(map) == value_shape(value).rank;
}

static bool row_applies(const LayoutRow *row, MlirOperation op, const ConstantSet *constants) {
  const TargetLayout *source = row->source;
  if (row->op != graph_op(op) || !rank_matches(row->result, op_result(op, 0)))
    return false;
  for (int i = 0; i < source->operand_count && i < op_operand_count(op); i++)
    if (!rank_matches(row->operands[i], op_operand(op, i)))
      return false;
  for (int i = 0; i < source->if_constant_count; i++)
    if (source->if_constant[i] >= op_operand_count(op) ||
        !constant_set_has(constants, op_operand(op, source->if_constant[i])))
      return false;
  return true;
}

const LayoutRow *layout_rows_find(const LayoutRows *rows, MlirOperation op,
                                  const ConstantSet *constants) {
  for (int i = 0; i < rows->count; i++)
    if (row_applies(&rows->rows[i], op, constants))
      return &rows->rows[i];
  return NULL;
}
