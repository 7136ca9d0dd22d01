// --graph-fuse gathers the operators that can share a kernel into groups.
//
//   %0 = graph.conv %x, %w            %2 = graph.fused {
//   %1 = graph.add %0, %bias    ->      %0 = graph.conv %x, %w
//   %2 = graph.relu %1                  %1 = graph.add %0, %bias
//                                       %r = graph.relu %1
//                                       graph.yield %r
//                                     }
//
// Each operator in turn tries to join the groups of its producers, as far as the target's rule
// allows and no path leaves the group and comes back. Existing groups stay as they are.
// Operators on an NPU have rules of their own, and never share a group with the host's.
#include "dialects/graph/graph.h"
#include "passes/graph/constant_set.h"
#include "passes/graph/fuse_rows.h"
#include "passes/graph/fusion_rules.h"
#include "passes/module_target.h"
#include "passes/partition/npu_groups.h"
#include "passes/partition/placement.h"
#include "passes/passes.h"

// Limits the edges that one merge looks at, which keeps the time linear. Beyond it, none is made.
enum { SEARCH_BUDGET = 512 };

typedef struct Vertex Vertex;
typedef struct Group Group;
typedef VEC(Vertex *) VertexList;
typedef VEC(Group *) GroupList;

// An op of the function's block.
struct Vertex {
  MlirOperation op;
  int position;
  VertexList producers, users; // the users by position
  Group *group;
};

struct Group {
  VertexList members; // by position
  bool is_foreign;    // not of this dialect, so it must keep its place among its like
  bool can_grow, is_constant, has_complex;
  int last_search;
  bool is_placed;
  GroupList waiting; // for this one to be placed
};

typedef struct {
  FusionRule rule;
  int64_t max_operators;
  const Machine *npu; // may be NULL
} Policy;

typedef struct {
  Arena *arena;
  const Policy *policy;
  int search_count;
  // Kept for their memory.
  GroupList pending;
  VertexList merged;
  OpList ops;
} Fuser;

static VertexList build_vertices(Arena *arena, MlirOperation function) {
  ConstantSet constants = constant_set_of(arena, function);
  VertexList vertices = {0};
  Map by_op = {0};
  FOR_EACH_OP (op, op_body(function)) {
    Vertex *vertex = ARENA_NEW(arena, Vertex, 1);
    Group *group = ARENA_NEW(arena, Group, 1);
    *vertex = (Vertex){.op = op, .position = vertices.count, .group = group};
    const GraphOp *row = graph_op(op);
    *group = (Group){.is_foreign = !op_in_dialect(op, "graph"),
                     .can_grow = row && !op_is_on_npu(op) && op_operand_count(op) <= SEARCH_BUDGET,
                     .is_constant = row && constant_set_has(&constants, op_result(op, 0)),
                     .has_complex = row && row->fusion == FUSION_COMPLEX};
    VEC_PUSH(arena, &group->members, vertex);
    ValueList inputs = op_captures(arena, op);
    for (int i = 0; i < inputs.count; i++) {
      if (mlirValueIsABlockArgument(inputs.items[i]))
        continue;
      Vertex *producer = map_get(&by_op, value_definition(inputs.items[i]).ptr);
      VEC_PUSH(arena, &vertex->producers, producer);
      VEC_PUSH(arena, &producer->users, vertex);
    }
    map_put(arena, &by_op, op.ptr, vertex);
    VEC_PUSH(arena, &vertices, vertex);
  }
  return vertices;
}

// Whether a path might leave the two groups and come back. Nothing beyond `frontier` has been
// merged, so no path returns from there.
static bool may_form_cycle(Fuser *fuser, Group *a, Group *b, int frontier) {
  int search = ++fuser->search_count, budget = SEARCH_BUDGET;
  GroupList *pending = &fuser->pending;
  pending->count = 0;
  VEC_PUSH(fuser->arena, pending, a);
  VEC_PUSH(fuser->arena, pending, b);
  while (pending->count) {
    Group *group = pending->items[--pending->count];
    for (int m = 0; m < group->members.count; m++) {
      VertexList users = group->members.items[m]->users;
      for (int u = 0; u < users.count && users.items[u]->position <= frontier; u++) {
        Group *next = users.items[u]->group;
        bool arrives = next == a || next == b;
        if (--budget < 0 || next->is_foreign || (arrives && group != a && group != b))
          return true;
        if (arrives || next->last_search == search)
          continue;
        next->last_search = search;
        VEC_PUSH(fuser->arena, pending, next);
      }
    }
  }
  return false;
}

static OpList ops_of(Fuser *fuser, VertexList vertices) {
  fuser->ops.count = 0;
  for (int i = 0; i < vertices.count; i++)
    VEC_PUSH(fuser->arena, &fuser->ops, vertices.items[i]->op);
  return fuser->ops;
}

static void try_merge(Fuser *fuser, Group *producer, Vertex *consumer) {
  Group *own = consumer->group;
  VertexList a = producer->members, b = own->members, *merged = &fuser->merged;
  if (producer == own || !producer->can_grow || producer->is_constant != own->is_constant ||
      a.count + b.count > fuser->policy->max_operators)
    return;
  merged->count = 0;
  for (int i = 0, k = 0; i < a.count || k < b.count;) {
    bool from_a = k == b.count || (i < a.count && a.items[i]->position < b.items[k]->position);
    Vertex *next = from_a ? a.items[i++] : b.items[k++];
    VEC_PUSH(fuser->arena, merged, next);
  }
  if (!fuser->policy->rule(ops_of(fuser, *merged)) ||
      may_form_cycle(fuser, producer, own, consumer->position))
    return;
  producer->has_complex |= own->has_complex;
  producer->members.count = 0;
  for (int i = 0; i < merged->count; i++) {
    merged->items[i]->group = producer;
    VEC_PUSH(fuser->arena, &producer->members, merged->items[i]);
  }
}

// Complex producers come first, since joining another would rule them out.
static void join_producers(Fuser *fuser, Vertex *vertex) {
  for (int complex = 1; vertex->group->can_grow && complex >= 0; complex--)
    for (int i = 0; i < vertex->producers.count; i++)
      if (vertex->producers.items[i]->group->has_complex == complex)
        try_merge(fuser, vertex->producers.items[i]->group, vertex);
}

static Group *unplaced_producer(const Group *group) {
  for (int m = 0; m < group->members.count; m++) {
    VertexList producers = group->members.items[m]->producers;
    for (int i = producers.count - 1; i >= 0; i--)
      if (producers.items[i]->group != group && !producers.items[i]->group->is_placed)
        return producers.items[i]->group;
  }
  return NULL;
}

// Moves a group to the end of the block once all that it uses is there, and then what waited for
// it.
static void place(Fuser *fuser, Builder *b, Group *first) {
  GroupList *pending = &fuser->pending;
  pending->count = 0;
  VEC_PUSH(fuser->arena, pending, first);
  for (int next = 0; next < pending->count; next++) {
    Group *group = pending->items[next], *missing = unplaced_producer(group);
    if (missing) {
      VEC_PUSH(fuser->arena, &missing->waiting, group);
      continue;
    }
    if (group->members.count == 1)
      ir_move(b, group->members.items[0]->op);
    else
      group_build(b, ops_of(fuser, group->members));
    group->is_placed = true;
    for (int i = 0; i < group->waiting.count; i++)
      VEC_PUSH(fuser->arena, pending, group->waiting.items[i]);
  }
}

static bool fuse_function(Builder *builder, MlirOperation function, void *policy) {
  Fuser fuser = {.arena = builder->arena, .policy = policy};
  const Machine *npu = fuser.policy->npu;
  if (npu)
    fuse_npu_operators(builder, function, npu, fuser.policy->max_operators);
  fuse_rows(builder, function, fuser.policy->max_operators);
  VertexList vertices = build_vertices(fuser.arena, function);
  for (int i = 0; i < vertices.count; i++)
    join_producers(&fuser, vertices.items[i]);
  Builder b = builder_at_end(builder, op_body(function));
  for (int i = 0; i < vertices.count; i++) {
    Group *group = vertices.items[i]->group;
    if (group->members.items[group->members.count - 1] == vertices.items[i])
      place(&fuser, &b, group);
  }
  if (npu)
    gather_npu_runs(builder, function);
  return true;
}

static bool run(PassRun *run) {
  Policy policy;
  if (!pass_option_int(run, "max-operators", &policy.max_operators))
    return false;
  Target *target = module_target(run->module);
  if (!target)
    return false;
  policy.npu = target->npu;
  policy.rule = fusion_rule_for(target->npu ? target->host->kind : target->kind);
  bool succeeded = !policy.rule || pass_each_function(run, fuse_function, &policy);
  target_free(target);
  return succeeded;
}

const PassDef graph_fuse_pass = {
    .name = "graph-fuse",
    .summary = "Gathers the operators that can share a kernel on the target into `graph.fused` "
               "groups, by their fusion classes.",
    PASS_OPTIONS({"max-operators", "The size of the largest group.", "32"}),
    .run = run,
    .is_optional = true,
};
