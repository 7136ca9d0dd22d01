// What this process holds, as far as a leak could add to it.
#pragma once

#include <stddef.h>

typedef struct {
  size_t heap_bytes, mapped_bytes, mappings, descriptors, threads;
} Holdings;

Holdings holdings_now(void);
