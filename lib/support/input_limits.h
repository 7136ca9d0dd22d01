// How much an input may ask of the compiler. docs/limits.md states these for users. A release may
// raise one, but not lower it.
#pragma once

#include "support/tensor_limits.h"

// ONNX.
enum {
  MOST_NODES = 1 << 18,          // with functions, branches and unrolled loops written out
  MOST_EXPANDED_BYTES = 1 << 28, // of the nodes that are so written out, without their raw data
  MOST_UNROLLED_STEPS = 1024,    // of a Loop
  DEEPEST_MESSAGE = 100,         // as in protobuf itself
  MOST_UNPACKED_BYTES = 1 << 30, // for a file's structure, which may be a hundred times its size
};

// Functions, branches and loops within each other, in ONNX; calls and launches, in MLIR.
enum { DEEPEST_CALL = 64 };

// Inputs or outputs of one operator, in ONNX and in MLIR. Its kernel takes quadratic time.
enum { WIDEST_OPERATOR = 4096 };

// MLIR. Its parser, its printer and our passes all recurse on what is nested.
enum {
  DEEPEST_NESTING = 256,          // of brackets, of regions, and of attributes and types
  MOST_ATTRIBUTE_PARTS = 1 << 24, // of one attribute or type, with its aliases written out
  MOST_OPS = 1 << 22,             // in a module
  MOST_RESULTS = 1 << 16,         // of one op, as its text counts or numbers them
  MOST_INLINED_OPS = 1 << 20,     // that take the place of calls or launches
  MOST_STAGES = 8192,             // in a kernel; scheduling them takes quadratic time
  MOST_UNROLLED_OPS = 400000,     // in a kernel
  DEEPEST_INDEX = 64,             // parentheses, or one affine.apply on another
  MOST_INDEX_OPERATORS = 1024,    // in the text of one index
  MOST_APPLIED_OPERATORS = 16384, // in one affine.apply on others, once those are written out
};

// What is worked out at compile time: so much for any model, and more for each byte of weights.
enum {
  FREE_FOLDED_BYTES = 1 << 30,
  FREE_FOLDED_STEPS = 1 << 30,
  FOLDING_PER_STORED_BYTE = 64,
};

// The constants in an artifact that a model gives as one value and a shape.
#define MOST_REPEATED_BYTES (1LL << 31)
