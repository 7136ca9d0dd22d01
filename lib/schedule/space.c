#include "schedule/space.h"

#include "ir/capture.h"
#include "ir/function.h"
#include "ir/module_parse.h"
#include "ir/structure.h"
#include "schedule/rules/default.h"
#include "target/identity.h"

#include <inttypes.h>
#include <string.h>

bool space_exists(Arena *arena, MlirOperation kernel) {
  return op_is(kernel, "func.func") && op_body(kernel).ptr &&
         !op_attribute(kernel, SCHEDULED_ATTRIBUTE).ptr && stages_within(arena, kernel).count;
}

static bool is_script_of(MlirOperation op, MlirOperation kernel) {
  return op_is(op, "schedule.script") && strcmp(script_kernel(op), function_name(kernel)) == 0;
}

//===--- Drawing ---===//

static bool apply_and_record(void *data, const Primitive *primitive, Step *step) {
  Recorder *recorder = data;
  if (!schedule_apply(&recorder->schedule, primitive, step))
    return false;
  recorder_append(recorder, &primitive->step, step);
  return true;
}

// Returns NULL, or why a step was refused.
static const char *follow_scripts(Recorder *recorder, OpList scripts) {
  Builder *b = &recorder->schedule.builder;
  Capture capture;
  capture_begin(&capture, b->arena, b->context);
  bool applied = true;
  for (int i = 0; applied && i < scripts.count; i++)
    applied = schedule_run_steps(&recorder->schedule, scripts.items[i], apply_and_record, recorder);
  const char *problem = capture_end(&capture);
  return applied ? NULL : problem;
}

// A rule counts on its steps being legal, which some decisions may undo. All that it holds then is
// in the arena or in the recorder, so it can simply be left.
static const char *follow_rules(Recorder *recorder, const Target *target) {
  jmp_buf escape;
  recorder->escape = &escape;
  const char *problem;
  if (setjmp(escape))
    problem = recorder->schedule.refusal;
  else
    problem = schedule_by_default(recorder, target);
  recorder->escape = NULL;
  return problem;
}

static const char *script_text(Arena *arena, MlirOperation script) {
  op_set_attribute(script, "kernel", symbol_attribute(op_context(script), "kernel"));
  Text text = {.arena = arena};
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsAssumeVerified(flags);
  mlirOpPrintingFlagsUseLocalScope(flags);
  mlirOperationPrintWithFlags(script, flags, text_append_piece, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return text_string(&text);
}

static OpList scripts_of(Arena *arena, MlirOperation kernel) {
  OpList scripts = {0};
  FOR_EACH_OP (op, op_body(op_parent(kernel)))
    if (is_script_of(op, kernel))
      VEC_PUSH(arena, &scripts, op);
  return scripts;
}

bool kernel_has_script(Arena *arena, MlirOperation kernel) {
  return scripts_of(arena, kernel).count > 0;
}

bool kernel_has_closed_script(Arena *arena, MlirOperation kernel) {
  OpList scripts = scripts_of(arena, kernel);
  for (int i = 0; i < scripts.count; i++)
    FOR_EACH_OP (op, op_body(scripts.items[i]))
      if (op_is(op, "schedule.choose") ||
          ((op_is(op, "schedule.sample") || op_is(op, "schedule.sample_tile")) && op_is_used(op)))
        return false;
  return scripts.count > 0;
}

Candidate space_draw(const Builder *builder, MlirOperation kernel, const Target *target,
                     Decisions decisions) {
  return space_sample(builder, kernel, target, (Sampler){.decisions = decisions});
}

Candidate space_sample(const Builder *builder, MlirOperation kernel, const Target *target,
                       Sampler sampler) {
  OpList scripts = scripts_of(builder->arena, kernel);
  Recorder recorder;
  if (!recorder_open(&recorder, builder, kernel))
    return (Candidate){.refusal = recorder.schedule.refusal};
  recorder.schedule.sampler = &sampler;
  Candidate candidate = {.refusal = scripts.count ? follow_scripts(&recorder, scripts)
                                                  : follow_rules(&recorder, target)};
  candidate.points = sampler.points;
  MlirOperation script = recorder_script(&recorder);
  if (candidate.refusal) {
    recorder_close(&recorder);
  } else {
    candidate.script = script_text(builder->arena, script);
    candidate.scheduled = recorder.schedule.kernel;
    mlirOperationRemoveFromParent(candidate.scheduled);
  }
  mlirOperationDestroy(script);
  return candidate;
}

void candidate_free(Candidate *candidate) {
  if (candidate->scheduled.ptr)
    mlirOperationDestroy(candidate->scheduled);
  candidate->scheduled = NO_OP;
}

//===--- A script from elsewhere ---===//

// Moves the script to the kernel if it applies there.
static const char *adopt_script(const Builder *builder, MlirOperation kernel,
                                MlirOperation script) {
  OpList old = scripts_of(builder->arena, kernel);
  Recorder recorder;
  if (!recorder_open(&recorder, builder, kernel))
    return recorder.schedule.refusal;
  const char *problem = follow_scripts(&recorder, (OpList){.items = &script, .count = 1});
  recorder_close(&recorder);
  // The recorded copy has the kernel's name and location.
  if (problem)
    mlirOperationDestroy(recorder_script(&recorder));
  for (int i = 0; !problem && i < old.count; i++)
    mlirOperationDestroy(old.items[i]);
  return problem;
}

const char *space_set_script(const Builder *builder, MlirOperation kernel, const char *text) {
  Capture capture;
  capture_begin(&capture, builder->arena, builder->context);
  MlirModule parsed = module_parse(builder->context, string_ref(text), "script");
  const char *problem = capture_end(&capture);
  if (parsed.ptr) {
    MlirOperation script = block_only_op(mlirModuleGetBody(parsed));
    problem = op_is(script, "schedule.script") ? adopt_script(builder, kernel, script)
                                               : "the text is not one 'schedule.script'";
    mlirModuleDestroy(parsed);
  }
  return problem;
}

//===--- Keys ---===//

const char *text_key(Arena *arena, Text text) {
  return arena_printf(arena, "%016" PRIx64, hash_bytes(text.bytes, text.length));
}

const char *kernel_key(Arena *arena, MlirOperation kernel) {
  Text text = structure_text(arena, kernel);
  OpList stages = stages_within(arena, kernel);
  for (int i = 0; i < stages.count; i++) {
    MlirOperation reducer =
        stage_reduces(stages.items[i]) ? stage_reducer_definition(stages.items[i]) : NO_OP;
    if (reducer.ptr)
      text_printf(&text, "%" PRIx64 "\n", structure_hash(reducer));
  }
  return text_key(arena, text);
}

const char *target_key(Arena *arena, const Target *target) {
  Text text = {.arena = arena};
  text_printf(&text, "%s", target_identity(arena, target));
  return arena_printf(arena, "%s-%s", target->name, text_key(arena, text));
}
