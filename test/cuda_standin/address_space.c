#include "address_space.h"

#include <stdlib.h>
#include <string.h>

uint64_t space_allocate(AddressSpace *space, uint64_t size) {
  uint8_t *bytes = size >> SLOT_BITS ? NULL : malloc(size + WIDEST_LOAD);
  if (!bytes)
    return 0;
  memset(bytes, POISON, size + WIDEST_LOAD);
  VEC_PUSH(&space->arena, &space->slots, (Allocation){bytes, size});
  space->used += size;
  return FIRST_ADDRESS + ((uint64_t)(space->slots.count - 1) << SLOT_BITS);
}

bool space_free(AddressSpace *space, uint64_t address) {
  uint64_t slot = (address - FIRST_ADDRESS) >> SLOT_BITS;
  if (address != FIRST_ADDRESS + (slot << SLOT_BITS) || !space_find(space, address, 1))
    return false;
  Allocation *allocation = &space->slots.items[slot];
  free(allocation->bytes);
  space->used -= allocation->size;
  *allocation = (Allocation){0};
  return true;
}

void space_destroy(AddressSpace *space) {
  for (int i = 0; i < space->slots.count; i++)
    free(space->slots.items[i].bytes);
  arena_free(&space->arena);
  *space = (AddressSpace){0};
}
