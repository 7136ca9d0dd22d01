// A stage that sums products, seen as a batch of matrix products.
#pragma once

#include "analysis/stages.h"

// Rows are what only the first factor depends on, and columns what only the second does. The depth
// is summed over, and the batch is all the rest.
typedef enum { PRODUCT_BATCH, PRODUCT_ROWS, PRODUCT_COLUMNS, PRODUCT_DEPTH } ProductPart;
enum { PRODUCT_PARTS = 4 };

// `(axis floordiv stride) mod extent`. An axis is one digit, or else two: the groups of a
// convolution belong to the batch, and the channels within a group do not.
typedef struct {
  int axis;
  int64_t stride, extent;
} AxisDigit;

typedef VEC(AxisDigit) AxisDigits;

typedef struct {
  AxisDigits digits[PRODUCT_PARTS]; // the most significant first
  int64_t extents[PRODUCT_PARTS];
  // Of the rows, and of the columns: those have the last of the stage's axes that either has.
  MlirValue factors[2];
  IndexList conditions[2]; // of `where`: without them the factor counts as zero
} MatrixProduct;

// Returns NULL, or why the stage is none, in words that follow its name.
const char *find_matrix_product(IndexContext *context, MlirOperation stage, MatrixProduct *product);
