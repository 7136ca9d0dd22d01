// A microkernel for a block of at most 4 rows and 16 columns of C += A * B. It may call no library.
#include <stdint.h>

enum { MOST_ROWS = 4, MOST_COLUMNS = 16 };

void gemm_reset(float *c, int64_t rows, int64_t columns, int64_t c_stride);
void gemm_update(float *restrict c, const float *a, const float *b, int64_t rows, int64_t columns,
                 int64_t depth, int64_t c_stride, int64_t a_stride, int64_t b_stride);

void gemm_reset(float *c, int64_t rows, int64_t columns, int64_t c_stride) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      c[(i * c_stride) + j] = 0;
}

static inline void multiply(float *restrict c, const float *a, const float *b, int64_t rows,
                            int64_t columns, int64_t depth, int64_t c_stride, int64_t a_stride,
                            int64_t b_stride) {
  for (int64_t k = 0; k < depth; k++)
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < columns; j++)
        c[(i * c_stride) + j] += a[(i * a_stride) + k] * b[(k * b_stride) + j];
}

void gemm_update(float *restrict c, const float *a, const float *b, int64_t rows, int64_t columns,
                 int64_t depth, int64_t c_stride, int64_t a_stride, int64_t b_stride) {
  // Constant extents let the C compiler unroll and vectorise the common case.
  if (rows == MOST_ROWS && columns == MOST_COLUMNS)
    multiply(c, a, b, MOST_ROWS, MOST_COLUMNS, depth, c_stride, a_stride, b_stride);
  else
    multiply(c, a, b, rows, columns, depth, c_stride, a_stride, b_stride);
}
