// Primitives that say where a buffer lives and when it is filled or fetched. All but set_scope
// leave a request for a later pass.
#include "analysis/requests.h"
#include "schedule/schedule.h"

static bool set_scope(Schedule *schedule, OpList targets, Step *step) {
  MlirOperation stage = targets.items[0];
  const char *scope;
  if (!require_scope(schedule, step->text, &scope) ||
      !require_internal_buffers(schedule, stage, "scope"))
    return false;
  ValueList buffers = stage_outputs(schedule->builder.arena, stage);
  for (int i = 0; i < buffers.count; i++) {
    MlirType type = value_type(buffers.items[i]);
    mlirValueSetType(buffers.items[i], buffer_type(shape_of(type), element_of(type), scope));
  }
  return true;
}

static AlignmentList alignments_with(Arena *arena, MlirOperation alloc, Alignment alignment) {
  AlignmentList old = alloc_alignments(arena, alloc), alignments = {0};
  for (int i = 0; i < old.count; i++)
    if (old.items[i].dimension != alignment.dimension)
      VEC_PUSH(arena, &alignments, old.items[i]);
  VEC_PUSH(arena, &alignments, alignment);
  return alignments;
}

static bool storage_align(Schedule *schedule, OpList targets, Step *step) {
  Arena *arena = schedule->builder.arena;
  MlirOperation stage = targets.items[0];
  if (step->numbers.count != 3)
    return refuse(schedule, "takes a dimension, a factor and an offset, but has %d numbers",
                  step->numbers.count);
  if (!require_internal_buffers(schedule, stage, "strides"))
    return false;
  Alignment alignment = {step->numbers.items[0], step->numbers.items[1], step->numbers.items[2]};
  ValueList buffers = stage_outputs(arena, stage);
  const char *problem = alignment_problem(arena, alignment, value_shape(buffers.items[0]).rank);
  for (int i = 0; !problem && i < buffers.count; i++) {
    MlirOperation alloc = value_definition(buffers.items[i]);
    problem = aligned_buffer_problem(arena, alloc, alignments_with(arena, alloc, alignment));
  }
  if (problem)
    return refuse(schedule, "cannot align stage '%s': %s", stage_name(stage), problem);
  for (int i = 0; i < buffers.count; i++) {
    MlirOperation alloc = value_definition(buffers.items[i]);
    alloc_set_alignments(arena, alloc, alignments_with(arena, alloc, alignment));
  }
  return true;
}

static bool double_buffer(Schedule *schedule, OpList targets, Step *step) {
  (void)step;
  Arena *arena = schedule->builder.arena;
  MlirOperation stage = targets.items[0];
  if (!require_internal_buffers(schedule, stage, "size"))
    return false;
  ValueList buffers = stage_outputs(arena, stage);
  OpList marked = {0};
  for (int i = 0; i < buffers.count; i++) {
    MlirOperation alloc = value_definition(buffers.items[i]);
    if (!alloc_is_double_buffered(alloc))
      VEC_PUSH(arena, &marked, alloc);
    alloc_set_double_buffered(alloc, true);
  }
  const char *problem = NULL;
  for (int i = 0; !problem && i < marked.count; i++)
    problem = double_buffer_problem(arena, marked.items[i]);
  for (int i = 0; problem && i < marked.count; i++)
    alloc_set_double_buffered(marked.items[i], false);
  return !problem ||
         refuse(schedule, "cannot double the buffer of stage '%s': %s", stage_name(stage), problem);
}

static bool prefetch(Schedule *schedule, OpList targets, Step *step) {
  Builder *b = &schedule->builder;
  MlirOperation stage = targets.items[0], loop = targets.items[1];
  if (step->numbers.count != 2 && step->numbers.count != 3)
    return refuse(
        schedule,
        "takes the number of a buffer, a distance and perhaps a burst, but has %d numbers",
        step->numbers.count);
  Prefetch request = {stage_name(stage), step->numbers.items[0], step->numbers.items[1],
                      step->numbers.count == 3 ? step->numbers.items[2] : 0};
  const char *problem = prefetch_problem(b->indices, loop, request);
  if (problem)
    return refuse(schedule, "cannot prefetch for stage '%s' in loop '%s': %s", request.stage,
                  loop_name(loop), problem);
  PrefetchList prefetches = loop_prefetches(b->arena, loop);
  VEC_PUSH(b->arena, &prefetches, request);
  loop_set_prefetches(b->arena, loop, prefetches);
  return true;
}

static const Primitive rows[] = {
    {{{.name = "schedule.set_scope",
       .summary = "Gives a stage's buffer another scope. On a CPU every scope is plain memory.",
       .example = "schedule.set_scope %pad \"shared\"",
       .operands = "stage",
       ATTRIBUTE_DEFS(STEP_TEXT(
           "`global`, `shared`, `local`, `fragment`, `activation`, `weight` or `accumulator`."))},
      "s",
      HANDLE_STAGE},
     set_scope},
    {{{.name = "schedule.storage_align",
       .summary = "Pads the stride of one dimension of a stage's buffer, in elements, until stride "
                  "mod factor = offset. It applies to the buffer as it is after shrinking.",
       .example = "schedule.storage_align %panel [0, 32, 1]",
       .operands = "stage numbers...",
       ATTRIBUTE_DEFS(STEP_NUMBERS("The dimension, the factor and the offset."))},
      "s",
      HANDLE_STAGE},
     storage_align},
    {{{.name = "schedule.double_buffer",
       .summary = "Gives a stage that is computed in a serial loop two buffers in turn. The next "
                  "iteration's part is computed before this one's is read.",
       .example = "schedule.double_buffer %panel",
       .operands = "stage"},
      "s",
      HANDLE_STAGE},
     double_buffer},
    {{{.name = "schedule.prefetch",
       .summary = "Makes each iteration of a loop prefetch the cache lines of a buffer that a "
                  "stage will read some iterations later. The loop cannot be reshaped afterwards.",
       .example = "schedule.prefetch %C, %k [1, 8]",
       .operands = "stage loop numbers...",
       ATTRIBUTE_DEFS(
           STEP_NUMBERS("Which buffer, from 0, in the order of the stage's reads; "
                        "the distance in iterations; and perhaps a burst: the stage's inner loops "
                        "then share out the fetching, about so many lines at a time."))},
      "sl",
      HANDLE_STAGE},
     prefetch},
};

const OpTable memory_primitives = OP_TABLE(rows);
