#include "driver/session.h"

#include "driver/parse_hints.h"
#include "passes/registry.h"
#include "passes/tuning.h"

#include <mlir-c/Diagnostics.h>
#include <mlir-c/Pass.h>
#include <mlir-c/RegisterEverything.h>
#include <string.h>

// The first position in a file that the location holds, or null.
static MlirLocation file_position(Arena *arena, MlirLocation location) {
  if (mlirLocationIsAFileLineColRange(location))
    return location;
  if (mlirLocationIsAName(location))
    return file_position(arena, mlirLocationNameGetChildLoc(location));
  if (mlirLocationIsACallSite(location))
    return file_position(arena, mlirLocationCallSiteGetCallee(location));
  MlirLocation found = {NULL};
  if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = ARENA_NEW(arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; !found.ptr && i < count; i++)
      found = file_position(arena, parts[i]);
  }
  return found;
}

static void add_line(Session *session, MlirDiagnostic diagnostic, const char *label) {
  Text message = {.arena = &session->arena}, *text = &session->diagnostics;
  mlirDiagnosticPrint(diagnostic, text_append_piece, &message);
  MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
  MlirLocation position = file_position(&session->arena, location);
  text_printf(text, "%s", text->length ? "\n" : "");
  if (position.ptr && mlirLocationFileLineColRangeGetStartLine(position) > 0)
    text_printf(text, "%s:%d:%d: ",
                mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(position)).data,
                mlirLocationFileLineColRangeGetStartLine(position),
                mlirLocationFileLineColRangeGetStartColumn(position));
  else if (session->model_path)
    text_printf(text, "%s: ", session->model_path);
  const char *nodes = location_names(&session->arena, location);
  if (*nodes)
    text_printf(text, "node '%s': ", nodes);
  text_printf(text, "%s%s", label, text_string(&message));
  if (session->source.length && position.ptr)
    append_parse_hint(text, text_string(&message), session->source, position);
}

// Those of MLIR's own passes would mean nothing to the user.
static void pass_on_warning(Session *session, MlirDiagnostic diagnostic) {
  Text text = {.arena = &session->arena};
  mlirDiagnosticPrint(diagnostic, text_append_piece, &text);
  if (strncmp(text_string(&text), TUNING_WARNING, strlen(TUNING_WARNING)) == 0)
    session_warn(session, text_string(&text));
}

static MlirLogicalResult collect(MlirDiagnostic diagnostic, void *session) {
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticWarning)
    pass_on_warning(session, diagnostic);
  if (mlirDiagnosticGetSeverity(diagnostic) != MlirDiagnosticError)
    return mlirLogicalResultSuccess();
  add_line(session, diagnostic, "");
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); i++) {
    MlirDiagnostic note = mlirDiagnosticGetNote(diagnostic, i);
    // This one prints the whole op in generic form, which buries the message.
    static const char dump[] = "see current operation";
    Text text = {.arena = &((Session *)session)->arena};
    mlirDiagnosticPrint(note, text_append_piece, &text);
    if (strncmp(text_string(&text), dump, strlen(dump)) != 0)
      add_line(session, note, "note: ");
  }
  return mlirLogicalResultSuccess();
}

NpucError *session_open(Session *session, const char *model_path,
                        const NpucCompileOptions *options) {
  bool standard = model_path && strcmp(model_path, "-") == 0;
  *session = (Session){.model_path = standard ? "<stdin>" : model_path,
                       .reads_standard_input = standard,
                       .warn = options->warn,
                       .warn_data = options->warn_data,
                       .diagnostics = {.arena = &session->arena}};
  registry_add_passes();
  NpucError *error = NULL;
  for (int i = 0; !error && i < options->plugins.count; i++)
    error = plugins_add(&session->arena, &session->plugins, options->plugins.items[i]);
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  plugins_add_dialects(&session->plugins, registry);
  session->context = mlirContextCreateWithRegistry(registry, false);
  mlirContextLoadAllAvailableDialects(session->context);
  // The rest of what npu-opt reads is loaded only if the model uses it.
  mlirRegisterAllDialects(registry);
  mlirContextAppendDialectRegistry(session->context, registry);
  mlirDialectRegistryDestroy(registry);
  mlirRegisterAllLLVMTranslations(session->context);
  mlirContextAttachDiagnosticHandler(session->context, collect, session, NULL);
  return error;
}

void session_close(Session *session) {
  if (session->module.ptr)
    mlirModuleDestroy(session->module);
  mlirContextDestroy(session->context);
  arena_free(&session->arena);
}

NpucError *session_result(Session *session, bool succeeded) {
  if (succeeded)
    return NULL;
  if (!session->diagnostics.length)
    return error_new("%s: MLIR failed and gave no reason", session->model_path);
  NpucError *error = error_new("%s", text_string(&session->diagnostics));
  session->diagnostics = (Text){.arena = &session->arena};
  return error;
}

void session_warn(Session *session, const char *message) {
  if (session->warn)
    session->warn(arena_printf(&session->arena, "%s: %s", session->model_path, message),
                  session->warn_data);
}

const char *session_pipeline(Session *session, Level level) {
  return pipeline_text(&session->arena, LEVEL_GRAPH, level, session->plugins.placements);
}

NpucError *session_run_passes(Session *session, const char *pipeline) {
  if (!*pipeline)
    return NULL;
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(session->context, string_ref("builtin.module"));
  mlirPassManagerEnableVerifier(manager, !session->skips_verifier);
  plugins_lock();
  bool succeeded = mlirLogicalResultIsSuccess(
      mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(manager), string_ref(pipeline),
                                   text_append_piece, &session->diagnostics));
  plugins_unlock();
  succeeded = succeeded && mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(
                               manager, mlirModuleGetOperation(session->module)));
  mlirPassManagerDestroy(manager);
  return session_result(session, succeeded);
}
