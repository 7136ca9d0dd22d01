#include "ir/capture.h"

static MlirLogicalResult keep_first(MlirDiagnostic diagnostic, void *data) {
  Text *first = data;
  if (!first->length && mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError)
    mlirDiagnosticPrint(diagnostic, text_append_piece, first);
  return mlirLogicalResultSuccess();
}

void capture_begin(Capture *capture, Arena *arena, MlirContext context) {
  *capture = (Capture){.context = context, .first = {.arena = arena}};
  capture->handler = mlirContextAttachDiagnosticHandler(context, keep_first, &capture->first, NULL);
}

const char *capture_end(Capture *capture) {
  mlirContextDetachDiagnosticHandler(capture->context, capture->handler);
  return text_string(&capture->first);
}

const char *op_problem(Arena *arena, MlirOperation op) {
  Capture capture;
  capture_begin(&capture, arena, op_context(op));
  bool valid = mlirOperationVerify(op);
  const char *message = capture_end(&capture);
  return valid ? NULL : message;
}
