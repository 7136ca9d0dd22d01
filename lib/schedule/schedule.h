// Applying primitives to a kernel.
//
// A primitive checks, then rewrites: it keeps the kernel's result, or it refuses and leaves the IR
// as it was. Only those that construct a stream add to the result. Loops and stages are held by
// name, since a rewrite may replace any op.
#pragma once

#include "analysis/stages.h"
#include "dialects/schedule/schedule.h"
#include "schedule/sampling.h"

typedef VEC(const char *) NameList;

typedef struct {
  Builder builder;
  MlirOperation kernel;
  MlirOperation module; // where its intrinsics are, also when it is a copy outside the module
  Map loop_names, stage_names; // all that were ever used, so that an old handle finds nothing
  const char *refusal;         // why the last call failed
  Sampler *sampler;            // NULL when every point takes its default
} Schedule;

typedef struct Primitive Primitive;

// What one step is given, and what it gives back.
typedef struct {
  NameList handles;
  IntList numbers;
  const char *text;
  MlirAttribute map;          // an affine map, or null
  MlirAttribute attributes;   // all of its op's, as a dictionary; null if it comes from no op
  const Primitive *primitive; // set by schedule_apply
  NameList wanted_names;      // for what the step creates; may be short, and hold NULLs
  NameList results;
} Step;

struct Primitive {
  StepDef step;
  // `targets` are the ops that the handles name.
  bool (*apply)(Schedule *schedule, OpList targets, Step *step);
};

extern const DialectDef schedule_dialect;
// False for the ops that hold steps or sample.
bool row_is_primitive(const OpDef *row);
// Among the built-in ones and those of the context's plugins. `name` is without the dialect. NULL
// when there is none.
const Primitive *primitive_find(const Builder *builder, const char *name);
// Whether it adds to what a kernel computes, where the others keep that.
bool primitive_constructs(const OpDef *row);
static inline const char *primitive_name(const Primitive *primitive) {
  return primitive->step.op.name + sizeof "schedule." - 1;
}

// Checks that the function consists of loops and stages, and gives each loop a name of its own.
bool schedule_open(Schedule *schedule, const Builder *builder, MlirOperation kernel);
bool schedule_apply(Schedule *schedule, const Primitive *primitive, Step *step);
// Applies the steps of a script in order, and reports a refusal at its step.
bool schedule_run_script(const Builder *builder, MlirOperation kernel, MlirOperation script);
// The same on an open schedule. `apply` stands in for schedule_apply, and is given `data`.
bool schedule_run_steps(Schedule *schedule, MlirOperation script,
                        bool (*apply)(void *data, const Primitive *primitive, Step *step),
                        void *data);
// What an op of a script says. `names` maps the results of earlier steps to their names, and
// sampled ones to an int64_t.
Step step_read(Arena *arena, const Map *names, MlirOperation op);

// Null when there is none of that name.
MlirOperation schedule_find_stage(const Schedule *schedule, const char *name);
MlirOperation schedule_find_loop(const Schedule *schedule, const char *name);

//===--- For primitives ---===//

// Sets the refusal and returns false.
bool refuse(Schedule *schedule, const char *format, ...) PRINTF_LIKE(2);
// A free name for the step's next result: the wanted one, or else `fallback`.
const char *step_new_name(Schedule *schedule, Step *step, HandleKind kind, const char *fallback);

// Refuses when a stage in the loop reads what another iteration of it may have written.
bool require_independent_iterations(Schedule *schedule, MlirOperation loop);
// Refuses both stages of a decomposed reduction.
bool require_only_writer(Schedule *schedule, MlirOperation stage);
// Refuses a stage in a scan whose buffers outlive one step.
bool require_own_buffers(Schedule *schedule, MlirOperation stage);
// Refuses unless the stage has a root nest to itself and can be computed elsewhere in its scope.
bool require_alone(Schedule *schedule, MlirOperation stage);
// For a step that replaces the stage's loops.
bool require_unbound(Schedule *schedule, MlirOperation stage);
// Refuses unless the stage's buffers are the kernel's own. `property` is what the step changes.
bool require_internal_buffers(Schedule *schedule, MlirOperation stage, const char *property);
// Refuses an unknown scope. `scope` becomes what buffer_type takes.
bool require_scope(Schedule *schedule, const char *name, const char **scope);
// Runs the primitive, and undoes and refuses it if it spoils what an earlier step has asked of a
// later pass.
bool apply_keeping_requests(Schedule *schedule, const Primitive *primitive, OpList targets,
                            Step *step);
// The loops of each tensorized nest, by name, outermost first.
typedef VEC(NameList) TensorizedNests;
TensorizedNests tensorized_nests(const Schedule *schedule);
// Refuses unless each still has those loops, and matches its intrinsic.
bool require_still_tensorized(Schedule *schedule, TensorizedNests nests);
// Whether nothing writes the buffer at or after `nest`, an op of its scope's body.
bool buffer_is_complete_before(Arena *arena, MlirValue buffer, MlirOperation nest);

// The rows, by family.
extern const OpTable handle_primitives, loop_primitives, mark_primitives, placement_primitives,
    inline_primitives, cache_primitives, memory_primitives, layout_primitives, reduction_primitives,
    matmul_primitives, tensorize_primitives, explicit_primitives;
