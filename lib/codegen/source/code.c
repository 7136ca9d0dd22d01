#include "codegen/source/code.h"

#include <string.h>

Range c_range(CType type) {
  static const Range ranges[C_TYPE_COUNT] = {[C_BOOL] = {0, 1},
                                             [C_I8] = {INT8_MIN, INT8_MAX},
                                             [C_U8] = {0, UINT8_MAX},
                                             [C_I16] = {INT16_MIN, INT16_MAX},
                                             [C_U16] = {0, UINT16_MAX},
                                             [C_I32] = {INT32_MIN, INT32_MAX},
                                             [C_U32] = {0, UINT32_MAX},
                                             [C_I64] = {-INDEX_UNBOUNDED, INDEX_UNBOUNDED},
                                             [C_U64] = {0, INDEX_UNBOUNDED}};
  return ranges[type];
}

const char *c_type_name(Arena *arena, const Language *language, CType type, int lanes) {
  return lanes ? arena_printf(arena, "%s%d", language->vectors.stems[type], lanes)
               : language->types[type];
}

static Text identity_of(Arena *arena, const Node *node) {
  Text key = {.arena = arena};
  int kind[] = {(int)node->kind, (int)node->type, node->lanes};
  text_append(&key, kind, sizeof kind);
  text_append(&key, node->format, strlen(node->format) + 1);
  for (int i = 0; i < node->operands.count; i++)
    text_append(&key, (const void *)&node->operands.items[i], sizeof(Node *));
  return key;
}

Node *code_add(Code *code, Node node) {
  bool is_pure = node.kind <= NODE_LANE;
  Text key = is_pure ? identity_of(code->arena, &node) : (Text){0};
  Node *equal = is_pure ? map_get_bytes(&code->equals, key.bytes, key.length) : NULL;
  if (equal && (!equal->block || !equal->block->is_closed))
    return equal;
  Node *added = arena_copy(code->arena, &node, 1, sizeof node);
  added->operands = (NodeList){0};
  for (int i = 0; i < node.operands.count; i++)
    VEC_PUSH(code->arena, &added->operands, node.operands.items[i]);
  if (!node.is_literal && !node.range.low && !node.range.high)
    added->range = c_range(node.type);
  if (node.kind == NODE_WORD) {
    added->text = node.format;
  } else {
    added->block = code->block;
    added->place = code->block->nodes.count;
    VEC_PUSH(code->arena, &code->block->nodes, added);
  }
  if (is_pure)
    map_put_bytes(code->arena, &code->equals, key.bytes, key.length, added);
  return added;
}

Block *code_open(Code *code, Block **opened) {
  Block *outer = code->block;
  code->block = *opened = ARENA_NEW(code->arena, Block, 1);
  return outer;
}

void code_close(Code *code, Block *outer) {
  code->block->is_closed = true;
  code->block = outer;
}

Node *code_branch(Code *code, Node *condition) {
  return CODE(code, NODE_CONTROL, .format = "if (#0)", NODES(condition));
}
