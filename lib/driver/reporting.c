#include "driver/reporting.h"

#include "driver/output.h"
#include "passes/module_target.h"

#include <stdlib.h>
#include <string.h>

// With its folder resolved, since the file itself need not exist.
static const char *full_path(Arena *arena, const char *path) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  char *folder = realpath(slash ? arena_string(arena, path, (size_t)(name - path)) : ".", NULL);
  const char *full = folder ? arena_printf(arena, "%s/%s", folder, name) : path;
  free(folder);
  return full;
}

NpucError *reporting_check_path(const char *path, const char *output_path) {
  if (!path_has_extension(path, ".json") && !path_has_extension(path, ".html"))
    return error_new("--report %s: the name must end in .json or .html", path);
  Arena arena = {0};
  bool is_same = file_is_same(path, output_path) ||
                 strcmp(full_path(&arena, path), full_path(&arena, output_path)) == 0;
  arena_free(&arena);
  return is_same ? error_new("--report %s: that is the output itself; give it another name", path)
                 : NULL;
}

// Runs passes one at a time until the report is complete, and leaves the others in `*passes`.
static NpucError *run_observed(Session *session, Report *report, const char **passes) {
  Arena *arena = &session->arena;
  while (**passes) {
    size_t length = pipeline_first_length(*passes);
    NpucError *error = report_observe(report, mlirModuleGetOperation(session->module),
                                      arena_string(arena, *passes, strcspn(*passes, "{,")));
    if (error || report->is_complete)
      return error_wrap(error, "%s", session->model_path);
    error = session_run_passes(session, arena_string(arena, *passes, length));
    if (error)
      return error;
    *passes += length + ((*passes)[length] == ',');
  }
  return NULL;
}

NpucError *reporting_lower(Session *session, Report *report, Level from, Level to) {
  const char *passes = pipeline_text(&session->arena, from, to, session->plugins.placements);
  NpucError *error = report ? run_observed(session, report, &passes) : NULL;
  return error ? error : session_run_passes(session, passes);
}

NpucError *reporting_finish(Session *session, Report *report, Level level) {
  if (report->is_complete)
    return NULL;
  MlirModule original = session->module;
  MlirOperation copy = mlirOperationClone(mlirModuleGetOperation(original));
  module_set_target(copy, report->target);
  session->module = mlirModuleFromOperation(copy);
  const char *passes =
      pipeline_text(&session->arena, level, LEVEL_LLVM, session->plugins.placements);
  NpucError *error = run_observed(session, report, &passes);
  session->module = original;
  mlirOperationDestroy(copy);
  return error;
}

NpucError *reporting_write(const Report *report, const char *path) {
  Text text = {.arena = report->arena};
  if (path_has_extension(path, ".json"))
    report_json(report, &text);
  else
    report_html(report, &text);
  Output output;
  NpucError *error = output_open(path, &output);
  if (error)
    return error;
  output_append(mlirStringRefCreate(text.bytes, text.length), &output);
  return output_close(&output, NULL);
}
