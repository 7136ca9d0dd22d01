// Sharing a model's tasks among the jobs of a cluster, which do not talk to each other.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t number, count; // the number is from 1 to the count
} Shard;

// Reads "I/N".
NPUC_MUST_USE NpucError *shard_parse(const char *text, Shard *shard);

// Every job must give the same, so neither may come from a measurement or a database.
typedef struct {
  const char *key;
  double work; // such as the operations of all its launches
} ShardTask;

// For each task, whether it is this shard's. The shards get nearly equal work, whatever the order
// of the tasks; with more shards than tasks the last get none.
bool *shard_select(Arena *arena, const ShardTask *tasks, int count, Shard shard);
