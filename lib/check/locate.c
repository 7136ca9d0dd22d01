// Finds the first wrong node, and the least of the program that shows its fault.
//
// A node is tried together with all that it depends on, so that it is fused, laid out and planned
// much as in the whole program.
#include "check/checker.h"

#include <string.h>

static const char *node_text(Arena *arena, MlirOperation node) {
  const char *names = location_names(arena, op_location(node));
  const char *what = op_name(node);
  if (op_is(node, "te.compute"))
    what = arena_printf(arena, "stage '%s'", op_string(node, "name"));
  else if (op_is(node, "func.call"))
    what = arena_printf(arena, "the call of @%s", op_string(node, "callee"));
  if (*names)
    return arena_printf(arena, "'%s' (%s)", names, what);
  MlirLocation location = op_location(node);
  if (!mlirLocationIsAFileLineColRange(location))
    return what;
  return arena_printf(arena, "%s at line %d", what,
                      mlirLocationFileLineColRangeGetStartLine(location));
}

// The node, and its producers within `depth` steps.
static bool *mark_around(Checker *checker, const Dataflow *flow, int node, int depth) {
  bool *marks = ARENA_NEW(checker->arena, bool, flow->nodes.count);
  mark_producers(flow, flow->nodes.items[node], depth, marks);
  marks[node] = true;
  return marks;
}

static Verdict try_and_destroy(Checker *checker, Subject subject) {
  Verdict verdict = try_subject(checker, &subject);
  mlirOperationDestroy(subject.module);
  return verdict;
}

// A script needs all of its stages, and may refuse to have one of them as an output.
static Verdict try_node(Checker *checker, const Dataflow *flow, int position, const bool *marks) {
  MlirOperation node = flow->nodes.items[position];
  if (!flow->is_scripted)
    return try_and_destroy(checker, cut_out(checker, flow, marks, node));
  Verdict verdict = try_and_destroy(checker, cut_open(checker, flow, node));
  if (verdict == TRIAL_REFUSED &&
      try_and_destroy(checker, cut_out(checker, flow, marks, node)) == TRIAL_WRONG)
    return TRIAL_WRONG;
  return verdict;
}

// Bisects: a wrong node rules out those after it, and a right one those that it depends on. Gives
// -1 when none is wrong. `unseen` marks the nodes that could be neither tried nor ruled out.
static int first_wrong_node(Checker *checker, const Dataflow *flow, bool *unseen) {
  int count = flow->nodes.count, wrong = -1;
  bool *is_open = ARENA_NEW(checker->arena, bool, count);
  int *candidates = ARENA_NEW(checker->arena, int, count);
  mark_producers(flow, op_terminator(subject_entry(checker, flow->whole)), count, is_open);
  for (;;) {
    int left = 0;
    for (int i = 0; i < (wrong < 0 ? count : wrong); i++)
      if (is_open[i] && node_is_observable(flow, flow->nodes.items[i]))
        candidates[left++] = i;
    if (!left)
      return wrong;
    int middle = candidates[(left - 1) / 2];
    const bool *marks = mark_around(checker, flow, middle, count);
    Verdict verdict = try_node(checker, flow, middle, marks);
    is_open[middle] = false;
    unseen[middle] = verdict == TRIAL_REFUSED;
    if (verdict == TRIAL_WRONG)
      wrong = middle;
    for (int i = 0; verdict == TRIAL_RIGHT && i < count; i++)
      if (marks[i])
        is_open[i] = unseen[i] = false;
  }
}

static void report_nodes(Checker *checker, const Dataflow *flow, const char *label,
                         const bool *marks, int end) {
  enum { MOST_NAMED = 8 };
  int count = 0;
  for (int i = end - 1; i >= 0; i--)
    if (marks[i] && node_is_observable(flow, flow->nodes.items[i]) && count++ < MOST_NAMED)
      text_printf(checker->report, "%s%s", count > 1 ? ", " : label,
                  node_text(checker->arena, flow->nodes.items[i]));
  if (count > MOST_NAMED)
    text_printf(checker->report, " and %d more", count - MOST_NAMED);
  text_printf(checker->report, "%s", count ? "\n" : "");
}

// Takes in more and more of the node's producers. The module is null if the fault never shows.
static Subject shrink(Checker *checker, const Dataflow *flow, int node) {
  const bool *previous = NULL;
  for (int depth = 0;; depth = depth ? 2 * depth : 1) {
    const bool *marks = mark_around(checker, flow, node, depth);
    if (previous && memcmp(previous, marks, (size_t)flow->nodes.count * sizeof *marks) == 0)
      return (Subject){0};
    Subject part = cut_out(checker, flow, marks, flow->nodes.items[node]);
    if (try_subject(checker, &part) == TRIAL_WRONG) {
      if (depth)
        report_nodes(checker, flow, "  it is wrong only together with: ", marks, node);
      return part;
    }
    mlirOperationDestroy(part.module);
    previous = marks;
  }
}

static NpucError *finish(Checker *checker, const Subject *subject) {
  report_first_pass(checker, subject);
  return write_reproducer(checker, subject);
}

// False when the node is no call, or its callee is right on its own.
static bool locate_in_callee(Checker *checker, const Dataflow *flow, MlirOperation node,
                             NpucError **error) {
  Subject callee = op_is(node, "func.call") ? cut_callee(checker, flow, node) : (Subject){0};
  if (!callee.module.ptr)
    return false;
  bool is_wrong = try_subject(checker, &callee) == TRIAL_WRONG;
  if (is_wrong) {
    text_printf(checker->report, "within %s:\n", node_text(checker->arena, node));
    *error = locate_fault(checker, &callee);
  }
  mlirOperationDestroy(callee.module);
  return is_wrong;
}

NpucError *locate_fault(Checker *checker, const Subject *subject) {
  Dataflow flow;
  if (!dataflow_create(checker, subject, &flow))
    return finish(checker, subject);
  bool *unseen = ARENA_NEW(checker->arena, bool, flow.nodes.count);
  int node = first_wrong_node(checker, &flow, unseen);
  if (node < 0) {
    text_printf(checker->report,
                "no node is wrong on its own: the difference needs the whole program\n");
    return finish(checker, subject);
  }
  NpucError *error = NULL;
  if (locate_in_callee(checker, &flow, flow.nodes.items[node], &error))
    return error;
  text_printf(checker->report, "first wrong node: %s\n",
              node_text(checker->arena, flow.nodes.items[node]));
  const bool *producers = mark_around(checker, &flow, node, flow.nodes.count);
  for (int i = 0; i < node; i++)
    unseen[i] &= producers[i];
  report_nodes(checker, &flow, "  or one before it that cannot be made an output: ", unseen, node);
  Subject part = shrink(checker, &flow, node);
  if (!part.module.ptr)
    return finish(checker, subject);
  error = finish(checker, &part);
  mlirOperationDestroy(part.module);
  return error;
}
