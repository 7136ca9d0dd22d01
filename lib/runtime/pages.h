// Memory straight from the system, on huge pages where it is large enough for them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SMALL_PAGE_BYTES = 4096 };

typedef struct {
  char *start;
  size_t bytes; // that were asked for
  void *mapping;
  size_t mapping_bytes;
} Pages;

// False, with errno set, if there is no such memory. `bytes` must be below half of SIZE_MAX.
bool pages_map(size_t bytes, Pages *pages);
// Accepts pages that are all zero.
void pages_unmap(Pages *pages);
