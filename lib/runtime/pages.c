#include "runtime/pages.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
  HUGE_PAGE_BYTES = 2 << 20,
  SMALLEST_HUGE_BYTES = HUGE_PAGE_BYTES / 8, // below it, a huge page would be mostly waste
};

bool pages_map(size_t bytes, Pages *pages) {
  bool huge = bytes >= SMALLEST_HUGE_BYTES;
  size_t alignment = huge ? HUGE_PAGE_BYTES : SMALL_PAGE_BYTES;
  size_t used = (bytes + alignment - 1) / alignment * alignment, mapped = used + alignment;
  char *mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  *pages = (Pages){mapping + (-(uintptr_t)mapping & (alignment - 1)), bytes, mapping, mapped};
  if (huge)
    madvise(pages->start, used, MADV_HUGEPAGE); // only advice: a refusal costs speed
  return true;
}

void pages_unmap(Pages *pages) {
  if (pages->mapping)
    munmap(pages->mapping, pages->mapping_bytes);
  *pages = (Pages){0};
}
