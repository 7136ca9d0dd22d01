#include "codegen/partition.h"

// One op of the module, in a union-find forest of those that must stay together.
typedef struct Member Member;
struct Member {
  MlirOperation op;
  Member *parent; // NULL at a root
  int64_t size;   // in ops; at a root, of the whole group
  OpList *part;   // at a root
};

static Member *root_of(Member *member) {
  while (member->parent)
    member = member->parent;
  return member;
}

static void join(Member *a, Member *b) {
  a = root_of(a), b = root_of(b);
  if (a == b)
    return;
  Member *larger = a->size < b->size ? b : a, *smaller = larger == a ? b : a;
  smaller->parent = larger;
  larger->size += smaller->size;
}

static void join_references(const Map *by_name, Member *member, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirAttribute attribute = mlirOperationGetAttribute(op, i).attribute;
    if (!mlirAttributeIsASymbolRef(attribute))
      continue;
    MlirStringRef name = mlirSymbolRefAttrGetRootReference(attribute);
    Member *other = map_get_bytes(by_name, name.data, name.length);
    if (other)
      join(member, other);
  }
}

Partitions partition_module(Arena *arena, MlirOperation module, int limit) {
  VEC(Member *) members = {0};
  Map by_name = {0};
  FOR_EACH_OP (op, op_body(module)) {
    Member *member = ARENA_NEW(arena, Member, 1);
    *member = (Member){.op = op, .size = 1};
    VEC_PUSH(arena, &members, member);
    if (op_string(op, "sym_name"))
      map_put_string(arena, &by_name, op_string(op, "sym_name"), member);
    else
      limit = 1; // such an op may concern the whole module
  }
  for (int i = 0; i < members.count; i++) {
    Member *member = members.items[i];
    Arena scratch = {0};
    OpList inside = op_collect(&scratch, member->op, NULL);
    root_of(member)->size += inside.count;
    join_references(&by_name, member, member->op);
    for (int k = 0; k < inside.count; k++)
      join_references(&by_name, member, inside.items[k]);
    arena_free(&scratch);
  }

  Partitions parts = {.items = ARENA_NEW(arena, OpList, limit), .count = 1, .capacity = limit};
  int64_t *sizes = ARENA_NEW(arena, int64_t, limit);
  for (int i = 0; i < members.count; i++) {
    Member *root = root_of(members.items[i]);
    if (!root->part) {
      int lightest = 0;
      for (int k = 1; k < limit; k++)
        lightest = sizes[k] < sizes[lightest] ? k : lightest;
      sizes[lightest] += root->size;
      root->part = &parts.items[lightest];
      parts.count += lightest == parts.count;
    }
    VEC_PUSH(arena, root->part, members.items[i]->op);
  }
  return parts;
}
