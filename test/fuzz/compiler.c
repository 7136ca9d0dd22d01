#include "compiler.h"

#include "passes/pipelines.h"
#include "passes/registry.h"
#include "support/file_kind.h"

enum { INPUTS_FOR_A_SESSION = 200 };

Session *fresh_session(void) {
  static Session session;
  static Arena for_pipelines;
  static long inputs;
  if (!inputs) {
    registry_add_passes();
    pipelines_register(&for_pipelines, (Placements){0});
  }
  if (inputs++ % INPUTS_FOR_A_SESSION == 0) {
    if (session.context.ptr)
      session_close(&session);
    require_success(session_open(&session, "input", &(NpucCompileOptions){0}), "a session opens");
  }
  if (session.module.ptr)
    mlirModuleDestroy(session.module);
  session.module = (MlirModule){NULL};
  session.diagnostics = (Text){.arena = &session.arena};
  return &session;
}

bool parse_into(Session *session, const void *text, size_t size) {
  // Reading damaged bytecode is all MLIR's own work.
  MappedFile file = {.bytes = text, .size = size};
  return !file_starts_with(&file, MLIR_BYTECODE_MAGIC) &&
         succeeded(session_parse_mlir(session, &file));
}

Text print_module(Arena *arena, MlirModule module, bool is_generic) {
  Text text = {.arena = arena};
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsAssumeVerified(flags);
  if (is_generic)
    mlirOpPrintingFlagsPrintGenericOpForm(flags);
  mlirOperationPrintWithFlags(mlirModuleGetOperation(module), flags, text_append_piece, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return text;
}
