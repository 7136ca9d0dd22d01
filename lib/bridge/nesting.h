// Measuring IR that may be too deep for MLIR's own recursion.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  BRIDGE_FITS,
  BRIDGE_DEEP_REGIONS,
  BRIDGE_DEEP_ATTRIBUTE, // or type, or location
  BRIDGE_LARGE_ATTRIBUTE,
  BRIDGE_MANY_OPS,
} BridgeFit;

typedef struct {
  int depth;
  int64_t attribute_parts, ops;
} BridgeBounds;

// The op need not have been verified.
BridgeFit bridge_measure(MlirOperation root, BridgeBounds bounds);

// Destroys an op at any depth of nesting.
void bridge_dismantle(MlirOperation root);

#ifdef __cplusplus
}
#endif
