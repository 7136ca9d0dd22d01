// Reads a function's operators, what flows between them, and the groups that become kernels.
#include "report/collect.h"

#include "dialects/graph/graph.h"
#include "ir/hidden_results.h"
#include "passes/graph/constant_set.h"

#include <string.h>

typedef struct {
  VEC(ReportGroup *) groups;
  int next;
} Queue;

typedef struct {
  Report *report;
  Arena *arena;
  ReportNodes nodes;
  Map producers; // value -> the position of its node
} Reader;

const char *report_type_text(Arena *arena, MlirType type) {
  Shape shape = shape_of(type);
  const char *element = type_text(arena, element_of(type));
  return shape.rank ? arena_printf(arena, "%sx%s", shape_text(arena, shape), element) : element;
}

static ReportTensor describe_tensor(Arena *arena, MlirType type) {
  ReportTensor tensor = {.type = report_type_text(arena, type)};
  if (!type_has_layout(type))
    return tensor;
  Text text = {.arena = arena};
  mlirAttributePrint(mlirRankedTensorTypeGetEncoding(type), text_append_piece, &text);
  const char *start = text_string(&text) + strcspn(text_string(&text), "(");
  tensor.layout = arena_string(arena, start, *start ? strlen(start) - strlen(">") : 0);
  return tensor;
}

// A function's own types are checked only by a later pass.
static bool is_tensor(MlirValue value) {
  return mlirTypeIsARankedTensor(value_type(value)) && !shaped_type_problem(value_type(value));
}

static const char *kind_of(MlirOperation op) {
  const char *name = op_name(op);
  return strchr(name, '.') + 1;
}

// Groups may share a location, such as a convolution and the packing of its weights, which is
// folded away. They keep their order, and the shape of the last output tells the rest apart.
static const char *queue_key(Arena *arena, MlirLocation location, Shape last, bool is_constant) {
  return arena_printf(arena, "%p %s %d", location.ptr, shape_text(arena, last), is_constant);
}

static void enqueue(Report *report, const char *key, ReportGroup *group) {
  Queue *queue = map_get_string(&report->groups, key);
  if (!queue) {
    queue = ARENA_NEW(report->arena, Queue, 1);
    map_put_string(report->arena, &report->groups, key, queue);
  }
  VEC_PUSH(report->arena, &queue->groups, group);
}

ReportGroup *report_take_group(Report *report, MlirOperation launch) {
  int count = op_operand_count(launch);
  for (int is_constant = 0; count && is_constant <= 1; is_constant++) {
    Shape last = value_shape(op_operand(launch, count - 1));
    Queue *queue = map_get_string(&report->groups,
                                  queue_key(report->arena, op_location(launch), last, is_constant));
    if (queue && queue->next < queue->groups.count)
      return queue->groups.items[queue->next++];
  }
  return NULL;
}

static void add_node(Reader *r, ReportNode node, ValueList reads) {
  for (int i = 0; i < reads.count; i++) {
    const int *source = map_get(&r->producers, reads.items[i].ptr);
    if (source)
      VEC_PUSH(r->arena, &node.sources, *source);
  }
  VEC_PUSH(r->arena, &r->nodes, node);
}

static void last_node_gives(Reader *r, MlirValue value) {
  int position = r->nodes.count - 1;
  map_put(r->arena, &r->producers, value.ptr, arena_copy(r->arena, &position, 1, sizeof position));
}

static void add_operator(Reader *r, MlirOperation op, ReportGroup *group) {
  VEC_PUSH(r->arena, &group->operators, kind_of(op));
  add_node(r,
           (ReportNode){.label = kind_of(op),
                        .nodes = location_names(r->arena, op_location(op)),
                        .type = report_type_text(r->arena, value_type(op_result(op, 0))),
                        .group = group},
           op_captures(r->arena, op));
  for (int i = 0; i < op_result_count(op); i++)
    last_node_gives(r, op_result(op, i));
}

static int leader_of(OpList members) {
  int leader = 0;
  FusionClass heaviest = FUSION_INJECTIVE;
  for (int i = 0; i < members.count; i++) {
    const GraphOp *op = graph_op(members.items[i]);
    if (op && op->fusion > heaviest) {
      heaviest = op->fusion;
      leader = i;
    }
  }
  return leader;
}

// An op outside any group, a scan or a call too, is a group of its own.
static void add_group(Reader *r, MlirOperation op, bool is_constant) {
  Arena *arena = r->arena;
  OpList members = group_members(arena, op);
  if (!op_is_group(op) && !members.count)
    VEC_PUSH(arena, &members, op);
  if (!members.count)
    return;
  ReportGroup *group = ARENA_NEW(arena, ReportGroup, 1);
  *group = (ReportGroup){.leader = leader_of(members), .is_constant = is_constant, .kernel = -1};
  for (int i = 0; i < members.count; i++)
    add_operator(r, members.items[i], group);
  ValueList inputs = op_captures(arena, op);
  for (int i = 0; i < inputs.count; i++)
    if (is_tensor(inputs.items[i]))
      VEC_PUSH(arena, &group->inputs, describe_tensor(arena, value_type(inputs.items[i])));
  Shape last = {0};
  for (int i = 0; i < op_result_count(op); i++) {
    MlirValue result = op_result(op, i);
    if (op_is_group(op))
      map_put(arena, &r->producers, result.ptr,
              map_get(&r->producers, op_operand(op_terminator(op), i).ptr));
    if (!is_tensor(result))
      continue;
    VEC_PUSH(arena, &group->outputs, describe_tensor(arena, value_type(result)));
    last = shape_of(storage_type(value_type(result)));
  }
  enqueue(r->report, queue_key(arena, group_location(arena, members), last, is_constant), group);
}

static ReportNode port(Arena *arena, MlirAttribute name, const char *role, int number,
                       MlirValue value) {
  const char *label = attribute_text(name);
  return (ReportNode){.label = label ? label : arena_printf(arena, "%s_%d", role, number),
                      .nodes = "",
                      .type = report_type_text(arena, value_type(value))};
}

static void add_inputs(Reader *r, MlirOperation function) {
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirValue value = op_argument(function, i);
    if (!is_tensor(value))
      continue;
    MlirAttribute name = function_attribute(function, "arg_attrs", i, NAME_ATTRIBUTE);
    add_node(r, port(r->arena, name, "input", i, value), (ValueList){0});
    last_node_gives(r, value);
  }
}

static void add_outputs(Reader *r, MlirOperation function) {
  MlirOperation end = op_terminator(function);
  for (int i = 0, number = 0; op_is(end, "func.return") && i < op_operand_count(end); i++) {
    MlirValue value = op_operand(end, i);
    if (!is_tensor(value) || result_is_hidden(function_dictionary(function, "res_attrs", i)))
      continue;
    MlirAttribute name = function_attribute(function, "res_attrs", i, NAME_ATTRIBUTE);
    add_node(r, port(r->arena, name, "output", number++, value),
             (ValueList){.items = &value, .count = 1});
  }
}

static bool has_operators(MlirOperation function) {
  FOR_EACH_OP (op, op_body(function))
    if (op_is_group(op) || graph_op(op) || op_is_graph_scan(op))
      return true;
  return false;
}

ReportNodes report_note_graph(Report *report, MlirOperation function) {
  Reader r = {.report = report, .arena = report->arena};
  if (!has_operators(function))
    return r.nodes;
  ConstantSet constants = constant_set_of(r.arena, function);
  add_inputs(&r, function);
  FOR_EACH_OP (op, op_body(function))
    if (op_result_count(op) && is_tensor(op_result(op, 0)) && !op_is(op, "arith.constant"))
      add_group(&r, op, constant_set_has(&constants, op_result(op, 0)));
  add_outputs(&r, function);
  return r.nodes;
}
