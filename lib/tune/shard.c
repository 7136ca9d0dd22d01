#include "tune/shard.h"

#include "support/integer.h"
#include "support/parse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

NpucError *shard_parse(const char *text, Shard *shard) {
  const char *slash = strchr(text, '/');
  if (!slash || !parse_integer_bytes(text, (size_t)(slash - text), &shard->number) ||
      !parse_integer(slash + 1, &shard->count) || shard->count < 1)
    return error_new("a shard is I/N, such as 2/8, but this is '%s'", text);
  if (shard->number < 1 || shard->number > shard->count)
    return error_new("there is no shard '%s': they are numbered from 1 to %s", text, slash + 1);
  return NULL;
}

static int compare_tasks(const void *first, const void *second) {
  const ShardTask *a = *(const ShardTask *const *)first, *b = *(const ShardTask *const *)second;
  if (a->work != b->work)
    return a->work > b->work ? -1 : 1;
  int order = strcmp(a->key, b->key);
  return order ? order : (a > b) - (a < b);
}

// The largest task that is left goes to the shard that has least.
bool *shard_select(Arena *arena, const ShardTask *tasks, int count, Shard shard) {
  const ShardTask **order = ARENA_NEW(arena, const ShardTask *, count);
  for (int i = 0; i < count; i++)
    order[i] = &tasks[i];
  qsort((void *)order, (size_t)count, sizeof *order, compare_tasks);
  int shards = (int)min_i64(shard.count, count);
  double *loads = ARENA_NEW(arena, double, shards);
  bool *selected = ARENA_NEW(arena, bool, count);
  for (int i = 0; i < count; i++) {
    int least = 0;
    for (int s = 1; s < shards; s++)
      least = loads[s] < loads[least] ? s : least;
    loads[least] += fmax(order[i]->work, 1);
    selected[order[i] - tasks] = least + 1 == shard.number;
  }
  return selected;
}
