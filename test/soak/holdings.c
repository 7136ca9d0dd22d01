#include "holdings.h"

#include <dirent.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef SANITIZER_OWNS_HEAP
#include <sanitizer/allocator_interface.h>

static size_t heap_bytes(void) { return __sanitizer_get_current_allocated_bytes(); }

// A sanitizer maps memory of its own, and keeps freed blocks for a while.
static bool is_ours(const char *mapping) { return strchr(mapping, '/'); }
#else
static size_t heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static bool is_ours(const char *mapping) { return !strchr(mapping, '['); }
#endif

static size_t count_entries(const char *path) {
  DIR *directory = opendir(path);
  if (!directory)
    abort();
  size_t count = 0;
  while (readdir(directory))
    count++;
  closedir(directory);
  return count;
}

Holdings holdings_now(void) {
  Holdings now = {.heap_bytes = heap_bytes(),
                  .descriptors = count_entries("/proc/self/fd"),
                  .threads = count_entries("/proc/self/task")};
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps)
    abort();
  char *line = NULL, *end;
  for (size_t room = 0; getline(&line, &room, maps) > 0;) {
    if (!is_ours(line))
      continue;
    size_t start = strtoull(line, &end, 16);
    now.mapped_bytes += strtoull(end + 1, NULL, 16) - start;
    now.mappings++;
  }
  free(line);
  fclose(maps);
  return now;
}
