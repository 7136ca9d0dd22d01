#include "target/layouts.h"

#include "support/json_number.h"
#include "target/values.h"

#include <string.h>

static NpucError *read_if_constant(Arena *arena, json_t *list, TargetLayout *layout) {
  layout->if_constant_count = (int)json_array_size(list);
  int *positions = ARENA_NEW(arena, int, layout->if_constant_count);
  layout->if_constant = positions;
  bool valid = !list || json_is_null(list) || json_is_array(list);
  for (int i = 0; valid && i < layout->if_constant_count; i++) {
    int64_t position;
    valid = json_whole_number(json_array_get(list, (size_t)i), &position) && position >= 0 &&
            position < layout->operand_count;
    positions[i] = valid ? (int)position : 0;
  }
  return valid
             ? NULL
             : wrong_value(error_new("\"if_constant\" must be a list of positions in \"operands\""),
                           list);
}

static NpucError *read_layout(Arena *arena, json_t *row, TargetLayout *layout) {
  const char *key;
  json_t *value;
  json_object_foreach(row, key, value) {
    if (strcmp(key, "op") != 0 && strcmp(key, "operands") != 0 && strcmp(key, "result") != 0 &&
        strcmp(key, "if_constant") != 0)
      return error_new("unknown key '%s'; the keys are op, operands, result, if_constant", key);
  }
  layout->op = string_from_json(arena, json_object_get(row, "op"));
  if (!layout->op || !*layout->op)
    return wrong_value(error_new("must be an object whose \"op\" names an operator"), row);

  json_t *result = json_object_get(row, "result");
  layout->result = string_from_json(arena, result);
  if (result && !json_is_null(result) && !layout->result)
    return wrong_value(error_new("\"result\" must be a string or null"), result);

  json_t *operands = json_object_get(row, "operands");
  if (operands && !json_is_null(operands) && !json_is_array(operands))
    return wrong_value(error_new("\"operands\" must be a list"), operands);
  layout->operand_count = (int)json_array_size(operands);
  const char **maps = ARENA_NEW(arena, const char *, layout->operand_count);
  layout->operands = maps;
  for (int i = 0; i < layout->operand_count; i++) {
    json_t *operand = json_array_get(operands, (size_t)i);
    maps[i] = string_from_json(arena, operand);
    if (!maps[i] && !json_is_null(operand))
      return wrong_value(error_new("operand %d must be a string or null", i), operand);
  }
  return read_if_constant(arena, json_object_get(row, "if_constant"), layout);
}

NpucError *target_set_layouts(Target *target, json_t *rows) {
  if (!json_is_array(rows))
    return wrong_value(error_new("must be a list"), rows);
  int count = (int)json_array_size(rows);
  TargetLayout *layouts = ARENA_NEW(&target->arena, TargetLayout, count);
  *(target->npu ? &target->npu_layout_count : &target->layout_count) = count;
  *(target->npu ? &target->npu_layouts : &target->layouts) = layouts;
  for (int i = 0; i < count; i++) {
    NpucError *error = read_layout(&target->arena, json_array_get(rows, (size_t)i), &layouts[i]);
    if (error)
      return error_wrap(error, "row %d", i);
  }
  return NULL;
}

json_t *target_layouts_json(const Target *target) {
  json_t *rows = json_array();
  for (int i = 0; i < (target->npu ? target->npu_layout_count : target->layout_count); i++) {
    const TargetLayout *layout = &(target->npu ? target->npu_layouts : target->layouts)[i];
    json_t *operands = json_array();
    for (int j = 0; j < layout->operand_count; j++)
      json_array_append_new(operands, json_pack("s?", layout->operands[j]));
    json_t *positions = layout->if_constant_count ? json_array() : NULL;
    for (int j = 0; j < layout->if_constant_count; j++)
      json_array_append_new(positions, json_integer(layout->if_constant[j]));
    json_array_append_new(rows,
                          json_pack("{s:s, s:o, s:s?, s:o*}", "op", layout->op, "operands",
                                    operands, "result", layout->result, "if_constant", positions));
  }
  return rows;
}
