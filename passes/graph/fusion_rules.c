#include "passes/graph/fusion_rules.h"

#include "dialects/graph/graph.h"

#include <string.h>

static bool uses(MlirOperation user, MlirOperation producer) {
  for (int i = 0; i < op_operand_count(user); i++)
    if (value_same(op_operand(user, i), op_result(producer, 0)))
      return true;
  return false;
}

// Whether `op` can be applied to each element of the anchor's result as it is finished.
static bool can_follow(MlirOperation op, MlirOperation anchor) {
  MlirType ours = value_type(op_result(op, 0)), theirs = value_type(op_result(anchor, 0));
  return graph_op(op)->fusion == FUSION_ELEMENTWISE &&
         shape_equal(shape_of(ours), shape_of(theirs)) &&
         mlirRankedTensorTypeGetEncoding(ours).ptr == mlirRankedTensorTypeGetEncoding(theirs).ptr;
}

// A kernel is one loop nest. If it has a reduction or a complex operator, that is its anchor, and
// every other member must follow the anchor or, for a reduction, feed it.
static bool fits_cpu_kernel(OpList members) {
  int anchor = -1;
  for (int i = 0; i < members.count; i++) {
    FusionClass fusion = graph_op(members.items[i])->fusion;
    bool anchors = fusion == FUSION_REDUCTION || fusion == FUSION_COMPLEX;
    if (fusion == FUSION_OPAQUE || (anchors && anchor >= 0))
      return false;
    if (anchors)
      anchor = i;
  }
  if (anchor < 0)
    return true;
  if (anchor > 0 && graph_op(members.items[anchor])->fusion == FUSION_COMPLEX)
    return false;
  for (int i = 0; i < anchor; i++) {
    int user = i + 1;
    while (user <= anchor && !uses(members.items[user], members.items[i]))
      user++;
    if (user > anchor)
      return false;
  }
  for (int i = anchor + 1; i < members.count; i++) {
    int producer = anchor;
    while (producer < i && !uses(members.items[i], members.items[producer]))
      producer++;
    if (producer == i || !can_follow(members.items[i], members.items[anchor]))
      return false;
  }
  return true;
}

static const struct {
  const char *kind;
  FusionRule rule;
} rules[] = {
    {"cpu", fits_cpu_kernel},
};

FusionRule fusion_rule_for(const char *target_kind) {
  for (int i = 0; i < COUNT_OF(rules); i++)
    if (strcmp(rules[i].kind, target_kind) == 0)
      return rules[i].rule;
  return NULL;
}
