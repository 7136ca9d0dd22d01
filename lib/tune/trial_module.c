// A module of one kernel under several schedules, each behind an entry point of its own. Weights
// are inputs there, so it compiles without them.
#include "tune/tuner.h"

#include "dialects/loop/loop.h"
#include "ir/function.h"

MlirModule trial_module(const Builder *builder, const Task *task) {
  MlirOperation whole = op_parent(task->kernel);
  MlirModule module = mlirModuleCreateEmpty(op_location(whole));
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(whole); i++) {
    MlirNamedAttribute named = mlirOperationGetAttribute(whole, i);
    mlirOperationSetAttributeByName(mlirModuleGetOperation(module), mlirIdentifierStr(named.name),
                                    named.attribute);
  }
  // What remains are reducers and intrinsics.
  Builder b = builder_at_end(builder, mlirModuleGetBody(module));
  FOR_EACH_OP (op, op_body(whole))
    if (!op_is(op, "func.func") && !op_is(op, "schedule.script"))
      ir_clone(&b, op, NULL);
  return module;
}

static void keep_only_output_marks(Builder *b, MlirOperation kernel) {
  int count = op_argument_count(kernel);
  MlirAttribute *marks = ARENA_NEW(b->arena, MlirAttribute, count);
  for (int i = 0; i < count; i++)
    if (argument_is_output(kernel, i))
      marks[i] =
          dictionary_with(b->context, NO_ATTRIBUTE, OUTPUT_ATTRIBUTE, mlirUnitAttrGet(b->context));
  function_set_dictionaries(kernel, "arg_attrs", marks, count);
}

const char *trial_module_add(const Builder *builder, MlirModule module, const Task *task,
                             const char *script, int number) {
  Builder b = builder_at_end(builder, mlirModuleGetBody(module));
  b.location = op_location(task->kernel);
  const char *name = arena_printf(b.arena, "npuc_schedule_%d", number);
  MlirOperation kernel = ir_clone(&b, task->kernel, NULL);
  op_set_attribute(kernel, "sym_name", string_attribute(b.context, name));
  op_set_attribute(kernel, "sym_visibility", string_attribute(b.context, "private"));
  keep_only_output_marks(&b, kernel);

  MlirOperation entry =
      ir_function(&b, arena_printf(b.arena, "npuc_trial_%d", number), (TypeList){0}, true);
  ValueList buffers = {0};
  for (int i = 0; i < op_argument_count(kernel); i++) {
    MlirValue buffer = kernel_add_argument(b.arena, entry, value_type(op_argument(kernel, i)),
                                           argument_is_output(kernel, i));
    VEC_PUSH(b.arena, &buffers, buffer);
  }
  Builder body = builder_at_end(&b, op_body(entry));
  MlirOperation launch = loop_launch(&body, name, buffers);
  if (op_string(kernel, DEVICE_ATTRIBUTE))
    op_set_attribute(launch, "device", op_attribute(kernel, DEVICE_ATTRIBUTE));
  ir_return(&body, (ValueList){0});
  return space_set_script(&b, kernel, script);
}
