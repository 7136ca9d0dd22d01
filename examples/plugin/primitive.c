// %outer, %inner = schedule.acme_lanes %loop {width = 8}
#include "acme.h"

static NpucError *apply_and_free(NpucSchedule *schedule, NpucStep *step, const NpucStep **applied) {
  NpucError *error = npuc_schedule_apply(schedule, step, applied);
  npuc_step_free(step);
  return error;
}

static NpucError *apply(NpucSchedule *schedule, const NpucStep *step, void *data) {
  (void)data;
  const char *loop = npuc_step_input(step, 0);
  int64_t width = npuc_step_int(step, "width", 4);
  if (npuc_schedule_loop_reduces(schedule, loop))
    return npuc_error_create("loop '%s' runs over the terms of a reduction", loop);

  NpucStep *split = npuc_step_create("split");
  npuc_step_add_input(split, loop);
  npuc_step_set_ints(split, "numbers", &width, 1);
  for (int i = 0; i < npuc_step_output_count(step); i++)
    npuc_step_add_output(split, npuc_step_output(step, i));
  const NpucStep *parts;
  NpucError *error = apply_and_free(schedule, split, &parts);
  if (error)
    return error;
  npuc_schedule_add_result(schedule, npuc_step_output(parts, 0));
  npuc_schedule_add_result(schedule, npuc_step_output(parts, 1));

  // If this is refused, the compiler undoes the split.
  NpucStep *vectorize = npuc_step_create("vectorize");
  npuc_step_add_input(vectorize, npuc_step_output(parts, 1));
  return apply_and_free(schedule, vectorize, NULL);
}

const NpucPrimitiveDefinition acme_lanes = {
    .name = "acme_lanes",
    .summary = "Splits a loop and vectorizes the inner part.",
    .inputs = "l",
    .outputs = NPUC_HANDLE_LOOP,
    .attributes =
        (const NpucAttributeDefinition[]){
            {"width", NPUC_ATTRIBUTE_INT, true, "The number of lanes; 4 by default."}, {0}},
    .apply = apply,
};
