#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool succeeded(NpucError *error) {
  bool is_none = !error;
  require(is_none || *npuc_error_message(error), "a refusal says why");
  npuc_error_free(error);
  return is_none;
}

void require(bool condition, const char *promise) {
  if (condition)
    return;
  fprintf(stderr, "broken promise: %s\n", promise);
  abort();
}

void require_success(NpucError *error, const char *promise) {
  if (error)
    fprintf(stderr, "%s\n", npuc_error_message(error));
  require(!error, promise);
}

void require_same(Text a, Text b, const char *promise) {
  bool is_same = a.length == b.length && memcmp(text_string(&a), text_string(&b), a.length) == 0;
  if (!is_same)
    fprintf(stderr, "first:\n%s\nsecond:\n%s\n", text_string(&a), text_string(&b));
  require(is_same, promise);
}

const char *as_file(Arena *arena, const void *bytes, size_t size) {
  static int descriptor = -1;
  if (descriptor < 0)
    descriptor = memfd_create("input", MFD_CLOEXEC);
  require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, bytes, size, 0) == (ssize_t)size,
          "a file in memory can be written");
  return arena_printf(arena, "/proc/self/fd/%d", descriptor);
}

size_t draw(Random *random, size_t count) { return (size_t)(random_next(random) % count); }

int64_t draw_number(Random *random, int64_t old) {
  static const int powers[] = {4, 7, 8, 16, 20, 31, 32, 40, 62, 63};
  uint64_t edge = (UINT64_C(1) << powers[draw(random, COUNT_OF(powers))]) - draw(random, 2);
  switch (draw(random, 8)) {
  case 0:
    return (int64_t)edge;
  case 1:
    return (int64_t)(draw(random, 2) ? -edge : -(uint64_t)old);
  case 2:
    return (int64_t)((uint64_t)old * 2);
  case 3:
  case 4:
    return (int64_t)((uint64_t)old + draw(random, 3) - 1);
  default:
    return (int64_t)draw(random, 6) - 1;
  }
}

size_t give_mutant(Text mutant, uint8_t *data, size_t size, size_t room) {
  if (!mutant.length || mutant.length > room)
    return size;
  memcpy(data, mutant.bytes, mutant.length);
  return mutant.length;
}
