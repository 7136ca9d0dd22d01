#include "compiler.h"

#include "passes/pipelines.h"
#include "passes/registry.h"
#include "support/file_kind.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// One input may leave 1 GiB of tables in the context, and the next must not be blamed for them.
enum { INPUTS_FOR_A_SESSION = 200, GROWTH_FOR_A_SESSION = 256 << 20 };

static long resident_bytes(void) {
  char line[128] = "", *after_size;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(line, sizeof line, file))
    abort();
  fclose(file);
  strtol(line, &after_size, 10);
  return strtol(after_size, NULL, 10) * sysconf(_SC_PAGESIZE);
}

Session *fresh_session(void) {
  static Session session;
  static Arena for_pipelines;
  static long inputs, bytes_at_opening;
  if (!inputs) {
    registry_add_passes();
    pipelines_register(&for_pipelines, (Placements){0});
  }
  if (inputs++ % INPUTS_FOR_A_SESSION == 0 ||
      resident_bytes() - bytes_at_opening > GROWTH_FOR_A_SESSION) {
    if (session.context.ptr)
      session_close(&session);
    require_success(session_open(&session, "input", &(NpucCompileOptions){0}), "a session opens");
    bytes_at_opening = resident_bytes();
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
