#include "bridge/tosa.h"

#include <mlir/CAPI/Pass.h>

// The dialect's own header would bring all of its ops with it.
namespace mlir::tosa {
#define GEN_PASS_DECL_TOSAINFERSHAPESPASS
#include <mlir/Dialect/Tosa/Transforms/Passes.h.inc>
} // namespace mlir::tosa

MlirPass bridge_tosa_shape_inference(void) {
  return wrap(mlir::tosa::createTosaInferShapesPass().release());
}
