#include "bridge/warning.h"

#include <mlir/CAPI/IR.h>
#include <mlir/IR/Diagnostics.h>

void bridge_emit_warning(MlirLocation location, const char *message) {
  mlir::emitWarning(unwrap(location), message);
}
