// --loop-sample-schedule gives each kernel a random script out of its space, as a tuner would: from
// its template if it has one, and otherwise from the rules. It serves to test both.
//
//   %n = schedule.sample "n" [8, 4]       ->     %o, %i = schedule.split %x [4]
//   %o, %i = schedule.split %x [%n]
#include "bridge/warning.h"
#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/space.h"

enum { MOST_DRAWS = 16 };

typedef struct {
  const Target *target;
  uint64_t state[2]; // the seed, and the number of picks so far
} Context;

static int pick(void *data, const SamplingPoint *point) {
  Context *context = data;
  context->state[1]++;
  uint64_t hash = hash_bytes(context->state, sizeof context->state);
  // The hash of a counter is well mixed only after a second round.
  return (int)((hash_bytes(&hash, sizeof hash) >> 24) % (uint64_t)point->values.count);
}

static bool sample_kernel(Builder *b, MlirOperation kernel, void *data) {
  const Context *context = data;
  if (!space_exists(b->arena, kernel) || kernel_has_closed_script(b->arena, kernel))
    return true;
  for (int draw = 0; draw < MOST_DRAWS; draw++) {
    Candidate candidate =
        space_sample(b, kernel, context->target, (Sampler){.pick = pick, .data = data});
    candidate_free(&candidate);
    if (candidate.script) {
      const char *problem = space_set_script(b, kernel, candidate.script);
      return !problem || op_error(kernel, "refuses the script that was drawn for it: %s", problem);
    }
    Text decisions = {.arena = b->arena};
    for (int i = 0; i < candidate.points.count; i++)
      text_printf(&decisions, " %s=%lld", candidate.points.items[i].name,
                  (long long)candidate.points.items[i].chosen);
    bridge_emit_warning(
        op_location(kernel),
        arena_printf(b->arena, "a draw for @%s was refused: %s; it had%s", function_name(kernel),
                     candidate.refusal,
                     candidate.points.count ? text_string(&decisions) : " no point"));
    if (!candidate.points.count)
      break;
  }
  return true;
}

static bool run(PassRun *run) {
  int64_t seed;
  if (!pass_option_int(run, "seed", &seed))
    return false;
  Target *target = module_target(run->module);
  bool succeeded =
      target && pass_each_function(run, sample_kernel, &(Context){target, {(uint64_t)seed}});
  target_free(target);
  return succeeded;
}

const PassDef sample_schedule_pass = {
    .name = "loop-sample-schedule",
    .summary = "Gives each kernel a random script out of its template, or out of the rules' space.",
    PASS_OPTIONS({"seed", "The same seed gives the same scripts.", "0"}),
    .run = run,
};
