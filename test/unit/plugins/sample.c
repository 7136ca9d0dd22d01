// A plugin for the tests of the schedule API.
#include "npuc/plugin.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

static NpucError *accept(NpucSchedule *schedule, const NpucStep *step, void *data) {
  (void)schedule, (void)data;
  return npuc_step_int(step, "bytes", 0) > 0 ? NULL : npuc_error_create("copies nothing");
}

static NpucError *apply_to(NpucSchedule *schedule, const char *kind, const char *loop,
                           const char *intrinsic) {
  NpucStep *step = npuc_step_create(kind);
  npuc_step_add_input(step, loop);
  if (intrinsic)
    npuc_step_set_text(step, "text", intrinsic);
  else
    npuc_step_set_ints(step, "numbers", &(int64_t){2}, 1);
  NpucError *error = npuc_schedule_apply(schedule, step, NULL);
  npuc_step_free(step);
  return error;
}

static NpucError *regret(NpucSchedule *schedule, const NpucStep *step, void *data) {
  (void)data;
  NpucError *error = apply_to(schedule, "split", npuc_step_input(step, 0), NULL);
  if (!error)
    error = apply_to(schedule, "tensorize", npuc_step_input(step, 1), "acme_axpy");
  return error ? error : npuc_error_create("regrets two steps");
}

// Gives the loop a new name through MLIR's C API. The empty name stands for a broken loop.
static NpucError *relabel(NpucSchedule *schedule, const NpucStep *step, void *data) {
  (void)data;
  MlirOperation loop = npuc_schedule_find_loop(schedule, npuc_step_input(step, 0));
  MlirContext context = mlirOperationGetContext(npuc_schedule_function(schedule));
  const char *name = npuc_step_text(step, "text");
  MlirAttribute label = mlirStringAttrGet(context, mlirStringRefCreateFromCString(name));
  mlirOperationSetAttributeByName(loop, mlirStringRefCreateFromCString("axes"),
                                  mlirArrayAttrGet(context, *name ? 1 : 0, &label));
  npuc_schedule_add_result(schedule, strcmp(name, "lost") == 0 ? "nothing" : name);
  return NULL;
}

static const NpucPrimitiveDefinition primitives[] = {
    {.name = "sample_copy",
     .attributes =
         (const NpucAttributeDefinition[]){{"direction", NPUC_ATTRIBUTE_STRING, false, ""},
                                           {"bytes", NPUC_ATTRIBUTE_INT, false, ""},
                                           {"engine", NPUC_ATTRIBUTE_SYMBOL, true, ""},
                                           {"order", NPUC_ATTRIBUTE_MAP, true, ""},
                                           {"scale", NPUC_ATTRIBUTE_FLOAT, true, ""},
                                           {"strides", NPUC_ATTRIBUTE_INTS, true, ""},
                                           {"type", NPUC_ATTRIBUTE_OTHER, true, ""},
                                           {"waits", NPUC_ATTRIBUTE_BOOL, true, ""},
                                           {0}},
     .apply = accept},
    {.name = "sample_regret", .inputs = "ll", .apply = regret},
    {.name = "sample_relabel",
     .inputs = "l",
     .outputs = NPUC_HANDLE_LOOP,
     .attributes =
         (const NpucAttributeDefinition[]){{"text", NPUC_ATTRIBUTE_STRING, false, ""}, {0}},
     .apply = relabel},
};

static NpucError *register_all(NpucRegistry *registry) {
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < sizeof primitives / sizeof *primitives; i++)
    error = npuc_register_primitive(registry, &primitives[i]);
  return error;
}

const NpucPlugin *npuc_plugin_entry(void) {
  static const NpucPlugin plugin = {NPUC_PLUGIN_VERSION, register_all};
  return &plugin;
}
