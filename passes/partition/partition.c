// --graph-partition decides for each operator whether the NPU or the host runs it.
//
//   %q = graph.quantize %x, ...            %q = graph.quantize %x, ...
//   %s = graph.conv_integer %q, %w    ->   %s = graph.conv_integer %q, %w {npuc.device = "npu"}
//   %y = graph.requantize %s, ...          %y = graph.requantize %s, ... {npuc.device = "npu"}
//
// Only 8-bit tensors leave or enter the NPU, so the operators that i32 tensors connect form a layer
// that is placed as a whole. The module keeps each decision with its reason.
#include "ir/function.h"
#include "passes/graph/inline_calls.h"
#include "passes/module_target.h"
#include "passes/partition/abilities.h"
#include "passes/partition/idioms.h"
#include "passes/partition/known.h"
#include "passes/partition/placement.h"
#include "passes/passes.h"
#include "support/integer.h"
#include "support/spelling.h"

#include <string.h>

enum { MAX_LAYER_OPERATORS = 64 };

typedef struct {
  const char *node;
  bool is_for_npu, is_used;
} Pin;

typedef struct Choice Choice;

struct Choice {
  MlirOperation op;
  const char *reason; // NULL on the NPU
  bool is_fallback;
  const Pin *npu_pin;
  MlirOperation anchor; // the convolution, matmul or pool that an i32 result stems from
  Choice *layer;        // leads to the choice that stands for the layer
  int layer_size;
  const Choice *culprit; // for the layer: its first operator that the NPU cannot run
};

typedef struct {
  PassRun *run;
  const Machine *machine;
  bool is_excerpt;
  VEC(Pin) pins;
  VEC(const char *) node_names;
  NodePlacementList placement;
  Map recorded;
} Partition;

typedef struct {
  Partition *partition;
  Examiner examiner;
  Map by_op;
  Map float_causes; // for the floats between a dequantize and a quantize, why they remain
  VEC(Choice *) choices;
} Survey;

//===--- Pins ---===//

static bool add_pin(Partition *p, const char *text) {
  const char *sign = text ? strrchr(text, '=') : NULL;
  if (!sign || sign == text || (strcmp(sign, "=host") != 0 && strcmp(sign, "=npu") != 0))
    return ir_error(op_location(p->run->module), "cannot place '%s'; write NODE=host or NODE=npu",
                    text ? text : "");
  Pin pin = {.node = arena_string(p->run->arena, text, (size_t)(sign - text)),
             .is_for_npu = strcmp(sign, "=npu") == 0};
  for (int i = 0; i < p->pins.count; i++)
    if (strcmp(p->pins.items[i].node, pin.node) == 0 &&
        p->pins.items[i].is_for_npu != pin.is_for_npu)
      return ir_error(op_location(p->run->module), "'%s' is placed on both the host and the NPU",
                      pin.node);
  pin.is_used = p->is_excerpt;
  if (!p->is_excerpt || !pin.is_for_npu)
    VEC_PUSH(p->run->arena, &p->pins, pin);
  return true;
}

static bool read_pins(Partition *p) {
  MlirAttribute given = op_attribute(p->run->module, PLACE_ATTRIBUTE);
  if (given.ptr && !attribute_has_kind(given, ATTRIBUTE_STRINGS))
    return ir_error(op_location(p->run->module), PLACE_ATTRIBUTE " must be a list of strings");
  for (intptr_t i = 0; given.ptr && i < mlirArrayAttrGetNumElements(given); i++)
    if (!add_pin(p, attribute_text(mlirArrayAttrGetElement(given, i))))
      return false;
  for (const char *at = pass_option(p->run, "place"); *at;) {
    size_t length = strcspn(at, ",");
    if (!add_pin(p, arena_string(p->run->arena, at, length)))
      return false;
    at += length + (at[length] == ',');
  }
  return true;
}

static void apply_pins(Partition *p, Choice *choice, MlirLocation location) {
  Arena *arena = p->run->arena;
  if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = ARENA_NEW(arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; i < count; i++)
      apply_pins(p, choice, parts[i]);
    return;
  }
  const char *name = location_names(arena, location);
  VEC_PUSH(arena, &p->node_names, name);
  for (int i = 0; i < p->pins.count; i++) {
    Pin *pin = &p->pins.items[i];
    if (strcmp(pin->node, name) != 0)
      continue;
    pin->is_used = true;
    if (pin->is_for_npu) {
      choice->npu_pin = pin;
    } else {
      choice->reason = PINNED_REASON;
      choice->is_fallback = false;
    }
  }
}

static bool check_pins_are_used(const Partition *p) {
  for (int i = 0; i < p->pins.count; i++) {
    if (p->pins.items[i].is_used)
      continue;
    Suggestion suggestion = {.typed = p->pins.items[i].node};
    for (int k = 0; k < p->node_names.count; k++)
      if (*p->node_names.items[k])
        suggestion_offer(&suggestion, p->node_names.items[k]);
    return ir_error(
        op_location(p->run->module),
        "cannot place '%s': no node of that name computes anything at run time%s", suggestion.typed,
        suggestion.best ? arena_printf(p->run->arena, "; did you mean '%s'?", suggestion.best)
                        : "");
  }
  return true;
}

//===--- Layers ---===//

static Choice *choice_of(const Survey *s, MlirOperation op) {
  return op.ptr ? map_get(&s->by_op, op.ptr) : NULL;
}

static Choice *layer_of(Choice *choice) {
  while (choice->layer != choice)
    choice = choice->layer = choice->layer->layer;
  return choice;
}

static void refuse(Choice *choice, const char *reason) {
  if (choice->reason)
    return;
  choice->reason = reason;
  choice->is_fallback = true;
}

static bool can_join_layer(const Choice *choice) {
  return choice && graph_op(choice->op) && !op_is_in_npu_form(choice->op) &&
         operator_is_integer(choice->op);
}

static void join_producer(Choice *choice, Choice *producer) {
  Choice *ours = layer_of(choice), *theirs = layer_of(producer);
  if (ours != theirs) {
    ours->layer = theirs;
    theirs->layer_size += ours->layer_size;
  }
  if (theirs->layer_size > MAX_LAYER_OPERATORS)
    refuse(choice, "is one of more than 64 operators that i32 tensors connect");
  if (!producer->anchor.ptr)
    return;
  if (choice->anchor.ptr && !op_same(choice->anchor, producer->anchor))
    refuse(choice, "combines the i32 results of two convolutions, matmuls or pools");
  if (!shape_equal(value_shape(op_result(choice->op, 0)), value_shape(op_result(producer->op, 0))))
    refuse(choice, "broadcasts the i32 result of a convolution, matmul or pool");
  choice->anchor = producer->anchor;
}

static void join_layer(Survey *s, Choice *choice) {
  MlirOperation op = choice->op;
  if (role_is_anchor(op_role(op)))
    choice->anchor = op;
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    if (!value_is_wide(operand) ||
        (constant_set_has(s->examiner.constants, operand) && value_is_known(operand)))
      continue;
    Choice *producer = choice_of(s, value_definition(operand));
    if (can_join_layer(producer))
      join_producer(choice, producer);
    else
      refuse(choice, "takes an i32 tensor from the host, and only 8-bit tensors enter the NPU");
  }
  if (!value_is_wide(op_result(op, 0)))
    return;
  OpList users = value_users(s->examiner.arena, op_result(op, 0));
  for (int i = 0; i < users.count; i++)
    if (!can_join_layer(choice_of(s, users.items[i])))
      refuse(choice, "gives an i32 tensor to the host, and only 8-bit tensors leave the NPU");
}

static NodePlacement describe(Arena *arena, const Choice *choice) {
  return (NodePlacement){.nodes = location_names(arena, op_location(choice->op)),
                         .kind = op_name(choice->op) + strlen("graph."),
                         .is_on_npu = !choice->reason,
                         .reason = choice->reason ? choice->reason : "",
                         .is_fallback = choice->is_fallback};
}

static void follow_culprit(Arena *arena, Choice *choice) {
  const Choice *culprit = layer_of(choice)->culprit;
  if (choice->reason || !culprit)
    return;
  NodePlacement ours = describe(arena, choice), theirs = describe(arena, culprit);
  // A requantize also names the nodes that it has taken in.
  size_t length = strlen(ours.nodes);
  bool is_same_node = length && strncmp(ours.nodes, theirs.nodes, length) == 0 &&
                      (!theirs.nodes[length] || theirs.nodes[length] == ',');
  choice->is_fallback = culprit->is_fallback;
  choice->reason = is_same_node
                       ? culprit->reason
                       : arena_printf(arena, "is in one layer with %s, which %s",
                                      node_placement_title(arena, &theirs), culprit->reason);
}

// Whether a concat would take all from the host, and give it straight back.
static bool is_round_trip(const Survey *s, MlirOperation concat) {
  for (int i = 0; i < op_operand_count(concat); i++)
    if (op_is_on_npu(value_definition(op_operand(concat, i))))
      return false;
  OpList users = value_users(s->examiner.arena, op_result(concat, 0));
  for (int i = 0; i < users.count; i++) {
    Choice *user = choice_of(s, users.items[i]);
    if (user && !layer_of(user)->culprit)
      return false;
  }
  return true;
}

// To send data to the NPU just to move it there would gain nothing.
static void keep_movement_with_its_data(const Survey *s, Choice *choice) {
  Role role = op_role(choice->op);
  if (role == ROLE_CONCAT && (choice->npu_pin || !is_round_trip(s, choice->op)))
    return;
  if (role < ROLE_CONCAT || (choice->reason && !choice->is_fallback) ||
      !operator_is_integer(choice->op) || op_is_in_npu_form(choice->op) ||
      layer_of(choice)->layer_size > 1 || op_is_on_npu(value_definition(op_operand(choice->op, 0))))
    return;
  choice->reason = "only rearranges data that is on the host";
  choice->is_fallback = false;
}

//===--- Functions ---===//

static void count_macs(Arena *arena, MlirOperation op) {
  OpList members = group_members(arena, op);
  for (int i = 0; i < members.count; i++) {
    MlirOperation member = members.items[i];
    if (operator_macs(member) && !op_attribute(member, MACS_ATTRIBUTE).ptr)
      op_set_attribute(member, MACS_ATTRIBUTE,
                       int_attribute(op_context(op), operator_macs(member)));
  }
}

static void find_float_causes(Survey *s, MlirOperation function) {
  Arena *arena = s->examiner.arena;
  OpList ops = floats_between_integers(arena, function, s->examiner.constants);
  Map wanted = {0};
  for (int k = ops.count - 1; k >= 0; k--) {
    MlirOperation op = ops.items[k];
    bool quantizes = op_is(op, "graph.quantize");
    const char *cause =
        quantizes ? op_string(op, STAYS_FLOAT_ATTRIBUTE) : map_get(&wanted, op_result(op, 0).ptr);
    op_set_attribute(op, STAYS_FLOAT_ATTRIBUTE, NO_ATTRIBUTE);
    for (int i = 0; cause && i < op_operand_count(op); i++)
      map_put(arena, &wanted, op_operand(op, i).ptr, (void *)cause);
    // A change of scales alone has no other operator to stand for it.
    bool is_alone = quantizes && op_is(value_definition(op_operand(op, 0)), "graph.dequantize");
    if (cause && (is_alone || (!quantizes && !op_is(op, "graph.dequantize"))))
      map_put(arena, &s->float_causes, op.ptr, (void *)cause);
  }
}

// The cause starts with the title of the node to blame, which may be this one.
static const char *float_reason(Arena *arena, MlirOperation op, const char *cause) {
  NodePlacement own = {.nodes = location_names(arena, op_location(op)),
                       .kind = graph_op_kind(graph_op(op))};
  const char *title = node_placement_title(arena, &own);
  bool is_own = *own.nodes && strncmp(cause, title, strlen(title)) == 0;
  return arena_printf(arena, "stays in floats, because %s%s", is_own ? "it" : "",
                      is_own ? cause + strlen(title) : cause);
}

static void examine(Survey *s, MlirOperation op) {
  Arena *arena = s->examiner.arena;
  Choice *choice = ARENA_NEW(arena, Choice, 1);
  *choice = (Choice){.op = op, .layer = choice, .layer_size = 1};
  if (op_is_group(op) && !op_is_on_npu(op)) {
    choice->reason = "is a group that was written by hand";
  } else if (!op_is_in_npu_form(op)) {
    const char *cause = map_get(&s->float_causes, op.ptr);
    choice->reason = cause ? float_reason(arena, op, cause) : npu_obstacle(&s->examiner, op);
    choice->is_fallback = cause || (choice->reason && operator_is_integer(op));
    op_set_attribute(op, DEVICE_ATTRIBUTE, NO_ATTRIBUTE);
  }
  if (s->partition->pins.count && !op_is_in_npu_form(op))
    apply_pins(s->partition, choice, op_location(op));
  count_macs(arena, op);
  map_put(arena, &s->by_op, op.ptr, choice);
  VEC_PUSH(arena, &s->choices, choice);
}

// The operators that stem from one node mostly share their fate, and then one entry.
static void record(Partition *p, const Choice *choice) {
  Arena *arena = p->run->arena;
  NodePlacement node = describe(arena, choice);
  const char *key = arena_printf(arena, "%d%d%s", node.is_on_npu, node.is_fallback, node.nodes);
  const int *position = *node.nodes ? map_get_string(&p->recorded, key) : NULL;
  if (!position) {
    int *next = arena_copy(arena, &p->placement.count, 1, sizeof *next);
    map_put_string(arena, &p->recorded, key, next);
    VEC_PUSH(arena, &p->placement, node);
    position = next;
  }
  int64_t *macs = &p->placement.items[*position].macs;
  OpList members = group_members(arena, choice->op);
  for (int i = 0; i < members.count; i++)
    if (!checked_add(*macs, op_int(members.items[i], MACS_ATTRIBUTE, 0), macs))
      *macs = INT64_MAX;
}

static bool partition_function(Partition *p, MlirOperation function) {
  Arena *arena = p->run->arena;
  if (!recognise_idioms(&p->run->builder, function, p->machine))
    return false;
  ConstantSet constants = constant_set_of(arena, function);
  Survey s = {p, .examiner = {.arena = arena, .machine = p->machine, .constants = &constants}};
  find_float_causes(&s, function);
  FOR_EACH_OP (op, op_body(function))
    if ((graph_op(op) || op_is_group(op)) && !constant_set_has(&constants, op_result(op, 0)))
      examine(&s, op);
  if (s.examiner.failed)
    return false;
  for (int i = 0; i < s.choices.count; i++)
    if (can_join_layer(s.choices.items[i]))
      join_layer(&s, s.choices.items[i]);
  for (int i = s.choices.count - 1; i >= 0; i--)
    if (s.choices.items[i]->reason)
      layer_of(s.choices.items[i])->culprit = s.choices.items[i];
  for (int i = 0; i < s.choices.count; i++) {
    Choice *choice = s.choices.items[i];
    follow_culprit(arena, choice);
    keep_movement_with_its_data(&s, choice);
    if (choice->npu_pin && choice->reason)
      return ir_error(op_location(choice->op), "cannot place '%s' on the NPU: it %s",
                      choice->npu_pin->node, choice->reason);
    if (!choice->reason)
      op_place_on_npu(choice->op);
    record(p, choice);
  }
  return true;
}

//===--- The module ---===//

static bool refuse_fallbacks(const Partition *p) {
  if (p->is_excerpt || !op_attribute(p->run->module, NO_FALLBACK_ATTRIBUTE).ptr)
    return true;
  Arena *arena = p->run->arena;
  Text list = {.arena = arena};
  for (int i = 0; i < p->placement.count; i++) {
    const NodePlacement *node = &p->placement.items[i];
    if (node->is_fallback)
      text_printf(&list, "\n  %s %s", node_placement_title(arena, node), node->reason);
  }
  return !list.length ||
         ir_error(op_location(p->run->module),
                  "integer work would fall to the host, which --no-fallback forbids:%s",
                  text_string(&list));
}

static bool store_options(PassRun *run) {
  bool no_fallback;
  int64_t threads = 0;
  if (!pass_option_bool(run, "no-fallback", &no_fallback))
    return false;
  if (no_fallback)
    op_set_attribute(run->module, NO_FALLBACK_ATTRIBUTE, mlirUnitAttrGet(run->context));
  if (*pass_option(run, "virtual-threads")) {
    if (!pass_option_int(run, "virtual-threads", &threads))
      return false;
    op_set_attribute(run->module, VIRTUAL_THREADS_ATTRIBUTE, int_attribute(run->context, threads));
  }
  MlirAttribute stored = op_attribute(run->module, VIRTUAL_THREADS_ATTRIBUTE);
  if (!stored.ptr)
    return true;
  threads = attribute_has_kind(stored, ATTRIBUTE_INT) ? mlirIntegerAttrGetValueInt(stored) : 0;
  if (threads < 1 || threads > MAX_VIRTUAL_THREADS)
    return ir_error(op_location(run->module), "the number of virtual threads must be 1 to %d",
                    MAX_VIRTUAL_THREADS);
  return true;
}

static bool refuse_npu_options(const Partition *p, const Target *target) {
  MlirOperation module = p->run->module;
  const char *option = p->pins.count ? "--place" : NULL;
  if (op_attribute(module, NO_FALLBACK_ATTRIBUTE).ptr)
    option = "--no-fallback";
  if (op_attribute(module, VIRTUAL_THREADS_ATTRIBUTE).ptr)
    option = "--virtual-threads";
  return !option ||
         ir_error(op_location(module), "%s needs a target with an NPU, such as 'npu'; '%s' is %s",
                  option, target->name, target_kind_phrase(target));
}

static bool partition_module(Partition *p) {
  PassRun *run = p->run;
  p->placement = module_placement(run->arena, run->module);
  if (p->placement.count)
    return !*pass_option(run, "place") ||
           ir_error(op_location(run->module),
                    "cannot place nodes in a module that has been partitioned");
  if (!inline_graph_functions(run))
    return false;
  OpList functions = module_functions(run->arena, run->module);
  for (int i = 0; i < functions.count; i++)
    if (function_is_public(functions.items[i]) && !partition_function(p, functions.items[i]))
      return false;
  if (!check_pins_are_used(p))
    return false;
  if (p->placement.count)
    module_set_placement(run->arena, run->module, p->placement);
  return true;
}

static bool run(PassRun *run) {
  Partition p = {.run = run, .is_excerpt = op_attribute(run->module, EXCERPT_ATTRIBUTE).ptr};
  if (!store_options(run) || !read_pins(&p))
    return false;
  Target *target = module_target(run->module);
  if (!target)
    return false;
  p.machine = target->npu;
  bool succeeded =
      p.machine ? partition_module(&p) && refuse_fallbacks(&p) : refuse_npu_options(&p, target);
  target_free(target);
  return succeeded;
}

const PassDef graph_partition_pass = {
    .name = "graph-partition",
    .summary = "Decides for each operator whether the target's NPU or its host runs it, and "
               "records why. A module that has been partitioned stays as it is.",
    PASS_OPTIONS(
        {"place", "Pins nodes: `NODE=host` or `NODE=npu`, with commas between them.", NULL},
        {"no-fallback", "Whether to refuse to leave integer work on the host.", "false"},
        {"virtual-threads", "How many the NPU's layers are to have, from 1 to 8.", NULL}),
    .run = run,
};
