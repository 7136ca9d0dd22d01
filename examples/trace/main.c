// Schedules a kernel from C: splits its first stage's outermost loop, makes the outer part
// parallel, prints the trace as a script, and compiles the result.
#include <npuc/schedule.h>

#include <stdio.h>
#include <stdlib.h>

// A factor of 0 is none.
static NpucError *apply(NpucSchedule *schedule, const char *kind, const char *input, int64_t factor,
                        const NpucStep **applied) {
  NpucStep *step = npuc_step_create(kind);
  npuc_step_add_input(step, input);
  if (factor)
    npuc_step_set_ints(step, "numbers", &factor, 1);
  NpucError *error = npuc_schedule_apply(schedule, step, applied);
  npuc_step_free(step);
  return error;
}

static NpucError *schedule_and_print(NpucModule *module) {
  NpucSchedule *schedule = NULL;
  const NpucStep *loops = NULL, *split = NULL;
  char *script = NULL;
  NpucError *error = npuc_module_schedule(module, NULL, &schedule);
  if (!error)
    error = apply(schedule, "loops", npuc_schedule_stage(schedule, 0), 0, &loops);
  if (!error)
    error = apply(schedule, "split", npuc_step_output(loops, 0), 8, &split);
  if (!error)
    error = apply(schedule, "parallel", npuc_step_output(split, 0), 0, NULL);
  if (!error)
    error = npuc_trace_print(schedule, &script);
  if (!error)
    puts(script);
  free(script);
  return error;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: trace KERNEL.mlir ARTIFACT.so\n", stderr);
    return 2;
  }
  NpucModule *module = NULL;
  NpucError *error = npuc_module_open(argv[1], NULL, &module);
  if (!error)
    error = schedule_and_print(module);
  if (!error)
    error = npuc_module_compile(module, argv[2], NPUC_EMIT_SO);
  if (error)
    fprintf(stderr, "trace: %s\n", npuc_error_message(error));
  int status = error ? 1 : 0;
  npuc_error_free(error);
  npuc_module_free(module);
  return status;
}
