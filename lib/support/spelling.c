#include "support/spelling.h"

#include "support/arena.h"
#include "support/integer.h"

#include <string.h>

static int edit_distance(const char *a, const char *b) {
  Arena arena = {0};
  int length = (int)strlen(b);
  int *row = ARENA_NEW(&arena, int, length + 1);
  for (int j = 0; j <= length; j++)
    row[j] = j;
  for (; *a; a++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= length; j++) {
      int replaced = diagonal + (*a != b[j - 1]);
      diagonal = row[j];
      row[j] = (int)min_i64(replaced, min_i64(row[j], row[j - 1]) + 1);
    }
  }
  int distance = row[length];
  arena_free(&arena);
  return distance;
}

void suggestion_offer(Suggestion *suggestion, const char *name) {
  size_t length = strlen(suggestion->typed);
  int distance = edit_distance(suggestion->typed, name);
  bool abbreviates = length >= 3 && strncmp(name, suggestion->typed, length) == 0;
  bool close = abbreviates || (size_t)distance <= (length + 1) / 3;
  if (close && (!suggestion->best || distance < suggestion->distance)) {
    suggestion->best = name;
    suggestion->distance = distance;
  }
}
