#include "codegen/source/scalars.h"

enum { LETTERED_LANES = 4 };

Node *c_lane(Code *code, Node *vector, int lane) {
  const char *format = vector->lanes <= LETTERED_LANES
                           ? arena_printf(code->arena, "$0.%c", "xyzw"[lane])
                           : arena_printf(code->arena, "$0.s%x", (unsigned)lane);
  return CODE(code, NODE_LANE, .format = format, .binding = BINDS_PRIMARY, .type = vector->type,
              .lane = lane, NODES(vector));
}

Node *c_whole_vector(Node *const *lanes, int count) {
  Node *vector = lanes[0]->kind == NODE_LANE ? lanes[0]->operands.items[0] : NULL;
  for (int i = 0; vector && i < count; i++)
    if (lanes[i]->kind != NODE_LANE || lanes[i]->operands.items[0] != vector || lanes[i]->lane != i)
      return NULL;
  return vector && vector->lanes == count ? vector : NULL;
}

bool c_all_same(Node *const *lanes, int count) {
  for (int i = 1; i < count; i++)
    if (lanes[i] != lanes[0])
      return false;
  return true;
}

Node *c_vector(Code *code, CType type, Node *const *lanes, int count) {
  Node *whole = c_whole_vector(lanes, count);
  if (whole && whole->type == type)
    return whole;
  const Language *language = code->language;
  int given = language->vectors.has_arithmetic && c_all_same(lanes, count) ? 1 : count;
  NodeList operands = {0};
  Text list = {.arena = code->arena};
  for (int i = 0; i < given; i++) {
    VEC_PUSH(code->arena, &operands, c_convert(code, lanes[i], type));
    text_printf(&list, "%s#%d", i ? ", " : "", i);
  }
  const char *format = fill_template(code->arena, language->vectors.make, "vector",
                                     c_type_name(code->arena, language, type, count), "lanes",
                                     text_string(&list), NULL);
  return CODE(code, NODE_VALUE, .format = format, .binding = BINDS_UNARY, .type = type,
              .lanes = count, .operands = operands);
}
