#include "support/compact.h"

#include <string.h>

size_t array_compact(void *data, size_t element_bytes, const int64_t *bounds, const int64_t *shape,
                     size_t rank) {
  // The last dimensions, which are whole, move as one element.
  while (rank && bounds[rank - 1] == shape[rank - 1])
    element_bytes *= (size_t)shape[--rank];
  if (!rank)
    return element_bytes;
  size_t row_bytes = element_bytes * (size_t)shape[rank - 1], rows = 1;
  for (size_t d = 0; d + 1 < rank; d++)
    rows *= (size_t)shape[d];
  for (size_t row = 1; row_bytes && row < rows; row++) {
    size_t source = 0, stride = element_bytes * (size_t)bounds[rank - 1], rest = row;
    for (size_t d = rank - 1; d-- > 0;) {
      source += (rest % (size_t)shape[d]) * stride;
      rest /= (size_t)shape[d];
      stride *= (size_t)bounds[d];
    }
    memmove((char *)data + (row * row_bytes), (char *)data + source, row_bytes);
  }
  return rows * row_bytes;
}
