#include "ir/pass.h"

#include "ir/function.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_disabled(const PassDef *pass, MlirOperation module) {
  MlirAttribute names = op_attribute(module, DISABLED_PASSES_ATTRIBUTE);
  if (!pass->is_optional || !names.ptr || !mlirAttributeIsAArray(names))
    return false;
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(names); i++) {
    const char *name = attribute_text(mlirArrayAttrGetElement(names, i));
    if (name && strcmp(name, pass->name) == 0)
      return true;
  }
  return false;
}

static bool run_pass(const void *data, MlirOperation module, const char *const *values) {
  if (is_disabled(data, module))
    return true;
  Arena arena = {0};
  MlirContext context = op_context(module);
  PassRun run = {data, module, context, &arena, builder_new(&arena, context), values};
  bool succeeded = run.def->run(&run);
  arena_free(&arena);
  return succeeded;
}

void pass_register(const PassDef *pass, void (*add_dependent_dialects)(MlirDialectRegistry)) {
  bridge_register_pass(&(BridgePass){.name = pass->name,
                                     .summary = pass->summary,
                                     .options = pass->options,
                                     .data = pass,
                                     .add_dependent_dialects = add_dependent_dialects,
                                     .run = run_pass});
}

const char *pass_option(const PassRun *run, const char *name) {
  int at = 0;
  while (strcmp(run->def->options[at].name, name) != 0)
    at++;
  return run->option_values[at];
}

bool pass_option_ints(const PassRun *run, const char *name, IntList *values) {
  const char *text = pass_option(run, name);
  *values = (IntList){0};
  for (const char *at = text; *at;) {
    char *end;
    errno = 0;
    int64_t value = strtoll(at, &end, 10);
    if (errno || end == at || (*end && (*end != ',' || !end[1])))
      return ir_error(op_location(run->module),
                      "%s: option '%s' takes integers with commas between them, not '%s'",
                      run->def->name, name, text);
    VEC_PUSH(run->arena, values, value);
    at = *end ? end + 1 : end;
  }
  return true;
}

bool pass_option_int(const PassRun *run, const char *name, int64_t *value) {
  IntList values;
  if (!pass_option_ints(run, name, &values))
    return false;
  if (values.count != 1)
    return ir_error(op_location(run->module), "%s: option '%s' takes one integer", run->def->name,
                    name);
  *value = values.items[0];
  return true;
}

bool pass_option_bool(const PassRun *run, const char *name, bool *value) {
  const char *text = pass_option(run, name);
  *value = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
  return *value || strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
         ir_error(op_location(run->module), "%s: option '%s' takes true or false, not '%s'",
                  run->def->name, name, text);
}

bool pass_each_function(PassRun *run, bool (*visit)(Builder *b, MlirOperation function, void *data),
                        void *data) {
  OpList functions = module_functions(run->arena, run->module);
  bool succeeded = true;
  for (int i = 0; succeeded && i < functions.count; i++) {
    Arena arena = {0};
    Builder b = builder_new(&arena, run->context);
    MlirLocation location = op_location(functions.items[i]);
    b.location = location;
    succeeded = visit(&b, functions.items[i], data);
    if (succeeded && b.indices->overflowed)
      succeeded =
          ir_error(location, "%s: this function has an index that overflows", run->def->name);
    arena_free(&arena);
  }
  return succeeded;
}
