// Hash maps in an arena, keyed by address or by bytes. They cannot be iterated, so that no
// output can come to depend on where something lies in memory.
#pragma once

#include "support/arena.h"

#include <stdint.h>

typedef struct MapEntry MapEntry;

// Empty when zeroed. One map takes one kind of key.
typedef struct {
  MapEntry *entries;
  size_t count, capacity;
} Map;

// NULL when the key is absent.
void *map_get(const Map *map, const void *key);
void map_put(Arena *arena, Map *map, const void *key, void *value);

// Changes to either leave the other alone.
Map map_copy(Arena *arena, const Map *map);

// The map copies the key's bytes.
void *map_get_bytes(const Map *map, const void *key, size_t length);
void map_put_bytes(Arena *arena, Map *map, const void *key, size_t length, void *value);

void *map_get_string(const Map *map, const char *key);
void map_put_string(Arena *arena, Map *map, const char *key, void *value);

// 64-bit FNV-1a: the same on every machine and in every release.
uint64_t hash_bytes(const void *bytes, size_t length);
