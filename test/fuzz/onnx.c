// Any bytes are imported as a graph that verifies and can be lowered to formulas, or are refused.
#include "compiler.h"

#include "onnx/import.h"

#include <stdlib.h>
#include <string.h>

// The importer takes it over.
static MappedFile copy_of(const uint8_t *data, size_t size) {
  void *copy = malloc(size);
  if (!copy)
    abort();
  return (MappedFile){.bytes = memcpy(copy, data, size), .size = size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!size)
    return 0;
  Session *session = fresh_session();
  Arena arena = {0};
  MappedFile file = copy_of(data, size);
  succeeded(onnx_describe(NULL, &file, &(Text){.arena = &arena}));
  arena_free(&arena);

  // In memory, so that a model cannot name other files.
  OnnxOptions options = {&(Specialization){.suffix = "", .title = ""}, 1, .is_in_memory = true};
  file = copy_of(data, size);
  if (!succeeded(onnx_import(session->context, "input", &file, &options, &session->module)))
    return 0;
  bool verifies = mlirOperationVerify(mlirModuleGetOperation(session->module));
  require_success(session_result(session, verifies), "an imported graph verifies");
  succeeded(session_run_passes(session, "convert-graph-to-te"));
  return 0;
}
