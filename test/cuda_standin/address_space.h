// Global memory. Its addresses are none of the host's, so a host that follows one crashes, and none
// is used twice, so a stale one is seen.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

// Fills fresh memory and registers. It is a NaN in every float type.
enum { POISON = 0xff };

enum { SLOT_BITS = 36, ALLOCATION_ALIGNMENT = 256 };

// LLVM widens an aligned load to a power of two, as from seven halves to eight, since that cannot
// cross a page. So a load may run into this much poison after an allocation.
enum { WIDEST_LOAD = 32 };

#define FIRST_ADDRESS ((UINT64_C(0x45) << 56) + ALLOCATION_ALIGNMENT)

typedef struct {
  uint8_t *bytes;
  uint64_t size; // 0 once freed
} Allocation;

typedef struct {
  Arena arena;
  VEC(Allocation) slots;
  uint64_t used;
} AddressSpace;

// 0 when the host has no room.
uint64_t space_allocate(AddressSpace *space, uint64_t size);
// False unless a live allocation starts at the address.
bool space_free(AddressSpace *space, uint64_t address);
void space_destroy(AddressSpace *space);

// NULL unless the bytes lie within one allocation.
static inline uint8_t *space_find(const AddressSpace *space, uint64_t address, uint64_t size) {
  uint64_t slot = (address - FIRST_ADDRESS) >> SLOT_BITS;
  uint64_t offset = address - FIRST_ADDRESS - (slot << SLOT_BITS);
  if (slot >= (uint64_t)space->slots.count)
    return NULL;
  const Allocation *allocation = &space->slots.items[slot];
  return offset < allocation->size && size <= allocation->size - offset ? allocation->bytes + offset
                                                                        : NULL;
}
