#include "schedule/recorder.h"

#include "ir/function.h"

#include <assert.h>

bool recorder_open(Recorder *recorder, const Builder *builder, MlirOperation kernel) {
  *recorder = (Recorder){0};
  // In the module, where its stages can find their reducers.
  Builder beside = builder_before(builder, kernel);
  MlirOperation copy = ir_clone(&beside, kernel, NULL);
  if (!schedule_open(&recorder->schedule, builder, copy)) {
    mlirOperationDestroy(copy);
    return false;
  }
  recorder->schedule.module = op_parent(kernel);
  Builder after = builder_after(builder, kernel);
  MlirOperation script = schedule_script(&after, function_name(kernel));
  recorder->script = builder_at_end(&after, op_body(script));
  return true;
}

void recorder_close(Recorder *recorder) { mlirOperationDestroy(recorder->schedule.kernel); }

static Map *handles_of(Recorder *recorder, HandleKind kind) {
  return kind == HANDLE_LOOP ? &recorder->loop_handles : &recorder->stage_handles;
}

void recorder_append(Recorder *recorder, const StepDef *def, const Step *step) {
  Builder *b = &recorder->script;
  ValueList handles = {0};
  for (int i = 0; i < step->handles.count; i++) {
    const char *name = step->handles.items[i];
    Map *known = handles_of(recorder, step_handle_kind(def, i));
    if (!map_get_string(known, name)) {
      assert(known == &recorder->stage_handles);
      recorder_append(recorder, &primitive_find(b, "stage")->step,
                      &(Step){.text = name, .results = NAMES(name)});
    }
    VEC_PUSH(b->arena, &handles, (MlirValue){map_get_string(known, name)});
  }
  NameList names = step->results;
  TypeList types = {0};
  for (int i = 0; i < names.count; i++)
    VEC_PUSH(b->arena, &types, handle_type(b->context, def->result_kind));
  MlirOperation op = IR_OP(b, def->op.name, OPERAND_LIST(handles), RESULT_LIST(types));
  MlirAttribute all = step->attributes;
  for (intptr_t i = 0; all.ptr && i < mlirDictionaryAttrGetNumElements(all); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(all, i);
    op_set_attribute(op, mlirIdentifierStr(entry.name).data, entry.attribute);
  }
  if (step->numbers.count)
    op_set_attribute(op, "numbers",
                     ints_attribute(b->context, step->numbers.items, step->numbers.count));
  if (step->text)
    op_set_attribute(op, "text", step_text_attribute(b->context, def, step->text));
  op_set_attribute(op, "map", step->map);
  if (names.count)
    op_set_attribute(op, "names", strings_attribute(b->context, names.items, names.count));
  for (int i = 0; i < names.count; i++)
    map_put_string(b->arena, handles_of(recorder, def->result_kind), names.items[i],
                   (void *)op_result(op, i).ptr);
}

bool recorder_try(Recorder *recorder, const char *primitive, Step *step) {
  const Primitive *row = primitive_find(&recorder->script, primitive);
  assert(row);
  if (!schedule_apply(&recorder->schedule, row, step))
    return false;
  recorder_append(recorder, &row->step, step);
  return true;
}

NameList record(Recorder *recorder, const char *primitive, Step step) {
  bool accepted = recorder_try(recorder, primitive, &step);
  if (!accepted && recorder->escape)
    longjmp(*recorder->escape, 1);
  assert(accepted);
  return step.results;
}

MlirOperation recorder_append_point(Recorder *recorder, const char *name, IntList values,
                                    bool is_used) {
  Builder *b = &recorder->script;
  TypeList types = {0};
  if (is_used)
    VEC_PUSH(b->arena, &types, mlirIndexTypeGet(b->context));
  return IR_OP(b, "schedule.sample", RESULT_LIST(types),
               ATTRIBUTES({"text", string_attribute(b->context, name)},
                          {"numbers", ints_attribute(b->context, values.items, values.count)}));
}

int64_t sample(Recorder *recorder, const char *stage, const char *what, int64_t usual,
               IntList others) {
  if (!is_sampling(recorder))
    return usual;
  Sampler *sampler = recorder->schedule.sampler;
  Arena *arena = recorder->schedule.builder.arena;
  int count = sampler->points.count;
  int64_t chosen =
      sampler_choose(sampler, arena, arena_printf(arena, "%s.%s", stage, what), usual, others);
  if (recorder->notes_points && sampler->points.count > count)
    recorder_append_point(recorder, sampler->points.items[count].name,
                          sampler->points.items[count].values, false);
  return chosen;
}

bool sample_flag(Recorder *recorder, const char *stage, const char *what, bool usual) {
  return sample(recorder, stage, what, usual, NUMBERS(0, 1));
}

int64_t sample_range(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                     int64_t least, int64_t most) {
  IntList values = {0};
  for (int64_t value = least; is_sampling(recorder) && value <= most; value++)
    VEC_PUSH(recorder->schedule.builder.arena, &values, value);
  return sample(recorder, stage, what, usual, values);
}

int64_t sample_power(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                     int64_t least, int64_t most) {
  IntList values = {0};
  for (int64_t value = least; is_sampling(recorder) && value <= most; value *= 2)
    VEC_PUSH(recorder->schedule.builder.arena, &values, value);
  return sample(recorder, stage, what, usual, values);
}

_Noreturn void refuse_decisions(Recorder *recorder, const char *why) {
  assert(recorder->escape);
  recorder->schedule.refusal = why;
  longjmp(*recorder->escape, 1);
}

int64_t sample_size(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                    int64_t extent, int64_t most) {
  if (!is_sampling(recorder))
    return usual;
  return sample(recorder, stage, what, usual,
                part_sizes(recorder->schedule.builder.arena, extent, most));
}
