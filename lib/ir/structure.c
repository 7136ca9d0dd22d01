#include "ir/structure.h"

#include "ir/constant.h"

#include <string.h>

typedef struct {
  Text text;
  MlirOperation root;
  Map numbers; // of values and blocks, by first appearance
} Writer;

// Returns whether this is the first appearance.
static bool write_number(Writer *writer, const void *key) {
  size_t *number = map_get(&writer->numbers, key);
  bool is_new = !number;
  if (is_new) {
    number = ARENA_NEW(writer->text.arena, size_t, 1);
    *number = writer->numbers.count;
    map_put(writer->text.arena, &writer->numbers, key, number);
  }
  text_printf(&writer->text, " %%%zu", *number);
  return is_new;
}

static void write_value(Writer *writer, MlirValue value) {
  if (write_number(writer, value.ptr)) {
    text_printf(&writer->text, ":");
    mlirTypePrint(value_type(value), text_append_piece, &writer->text);
  }
}

// The printer would give only a resource's name, and may be set to leave out large constants.
static bool write_tensor(Writer *writer, MlirAttribute attribute) {
  MlirStringRef bytes;
  if (mlirAttributeIsADenseResourceElements(attribute)) {
    if (!bridge_resource_bytes(attribute, &bytes))
      return false;
  } else if (!mlirAttributeIsADenseElements(attribute) ||
             shaped_type_problem(mlirAttributeGetType(attribute)) ||
             !constant_bytes(writer->text.arena, attribute, op_location(writer->root), &bytes)) {
    return false;
  }
  mlirTypePrint(mlirAttributeGetType(attribute), text_append_piece, &writer->text);
  text_printf(&writer->text, "#%zu:", bytes.length);
  text_append(&writer->text, bytes.data, bytes.length);
  return true;
}

static void write_attributes(Writer *writer, MlirOperation op) {
  MlirAttribute sorted = op_attribute_dictionary(writer->text.arena, op);
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(sorted); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(sorted, i);
    MlirStringRef name = mlirIdentifierStr(entry.name);
    if ((bridge_op_data(op) && strcmp(name.data, "axes") == 0) ||
        (op_same(op, writer->root) && strcmp(name.data, "sym_name") == 0))
      continue;
    text_printf(&writer->text, " %zu:%s=", name.length, name.data);
    if (!write_tensor(writer, entry.attribute))
      mlirAttributePrint(entry.attribute, text_append_piece, &writer->text);
  }
}

static void write_op(Writer *writer, MlirOperation op);

static void write_region(Writer *writer, MlirRegion region) {
  text_printf(&writer->text, " {");
  for (MlirBlock block = mlirRegionGetFirstBlock(region); block.ptr;
       block = mlirBlockGetNextInRegion(block)) {
    write_number(writer, block.ptr);
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
      write_value(writer, mlirBlockGetArgument(block, i));
    text_printf(&writer->text, "\n");
    FOR_EACH_OP (op, block)
      write_op(writer, op);
  }
  text_printf(&writer->text, "}");
}

static void write_op(Writer *writer, MlirOperation op) {
  text_printf(&writer->text, "%s", op_name(op));
  for (int i = 0; i < op_operand_count(op); i++)
    write_value(writer, op_operand(op, i));
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
    write_number(writer, mlirOperationGetSuccessor(op, i).ptr);
  text_printf(&writer->text, " ->");
  for (int i = 0; i < op_result_count(op); i++)
    write_value(writer, op_result(op, i));
  write_attributes(writer, op);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
    write_region(writer, mlirOperationGetRegion(op, i));
  text_printf(&writer->text, "\n");
}

Text structure_text(Arena *arena, MlirOperation op) {
  Writer writer = {.text = {.arena = arena}, .root = op};
  write_op(&writer, op);
  return writer.text;
}

uint64_t structure_hash(MlirOperation op) {
  Arena arena = {0};
  Text text = structure_text(&arena, op);
  uint64_t hash = hash_bytes(text.bytes, text.length);
  arena_free(&arena);
  return hash;
}
