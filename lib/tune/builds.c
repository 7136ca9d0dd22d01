// Compiles modules in child processes, which share the model with this one and may change it
// freely.
#include "tune/tuner.h"

#include "driver/compile.h"
#include "runtime/inspect.h"
#include "tune/children.h"

#include <math.h>
#include <unistd.h>

// How much longer than the default a whole model may take to compile.
static const double least_limit_seconds = 30, limit_factor = 10;

typedef struct {
  Tuner *tuner;
  const Build *build;
  const char *path;
} Order;

static NpucError *compile(const void *data) {
  const Order *order = data;
  Tuner *tuner = order->tuner;
  tuner->session.warn = NULL;
  tuner->session.skips_verifier = order->build->skips_verifier;
  NpucError *error = order->build->setup(tuner, order->build->data);
  return error ? error
               : compile_finish(&tuner->session, tuner->target, LEVEL_NESTS, order->path,
                                &tuner->compile_options);
}

NpucError *builds_run(Tuner *tuner, Arena *arena, Build *builds, int count) {
  Order *orders = ARENA_NEW(arena, Order, count);
  Child *children = ARENA_NEW(arena, Child, count);
  for (int i = 0; i < count; i++) {
    const char *path =
        arena_printf(arena, "%s/%d.so", tuner->workspace.path, tuner->artifact_serial++);
    orders[i] = (Order){tuner, &builds[i], path};
    children[i] =
        (Child){.work = compile, .data = &orders[i], .limit_seconds = builds[i].limit_seconds};
  }
  NpucError *error = children_run(arena, &tuner->budget, children, count, tuner->cores);
  for (int i = 0; i < count; i++) {
    builds[i].seconds = children[i].seconds;
    builds[i].failure = children[i].end == CHILD_FAILED ? children[i].failure : NULL;
    if (!error && children[i].end == CHILD_DONE)
      error = model_inspect(orders[i].path, &builds[i].artifact);
    unlink(orders[i].path);
  }
  return error;
}

Build whole_build(const Tuner *tuner, BuildSetup *setup, const void *data) {
  double limit = least_limit_seconds + (limit_factor * tuner->build_seconds);
  return (Build){
      .setup = setup, .data = data, .limit_seconds = tuner->build_seconds > 0 ? limit : INFINITY};
}

static NpucError *set_up_variant(Tuner *tuner, const void *data) {
  const Variant *variant = data;
  tuner->session.module = variant->module;
  add_capturing_entries(tuner->arena, variant);
  tasks_mark_kernels(tuner->arena, variant);
  return NULL;
}

NpucError *build_variant(Tuner *tuner, Variant *variant) {
  Build build = whole_build(tuner, set_up_variant, variant);
  NpucError *error = builds_run(tuner, tuner->arena, &build, 1);
  variant->artifact = build.artifact;
  if (build.artifact)
    tuner->build_seconds = build.seconds;
  return error || !build.failure ? error : error_new("%s", build.failure);
}
