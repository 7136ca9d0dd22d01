#include "support/map.h"

#include <stdbool.h>
#include <string.h>

struct MapEntry {
  const void *key; // NULL in a free slot
  size_t length;   // BY_ADDRESS when the address itself is the key
  uint64_t hash;
  void *value;
};

#define BY_ADDRESS SIZE_MAX

uint64_t hash_bytes(const void *bytes, size_t length) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return hash;
}

static MapEntry entry_for(const void *key, size_t length, void *value) {
  uint64_t hash = length == BY_ADDRESS ? (uintptr_t)key : hash_bytes(key, length);
  return (MapEntry){key, length, (hash * 0x9e3779b97f4a7c15U) >> 24, value};
}

static bool same_key(const MapEntry *a, const MapEntry *b) {
  if (a->hash != b->hash || a->length != b->length)
    return false;
  return a->length == BY_ADDRESS ? a->key == b->key : memcmp(a->key, b->key, a->length) == 0;
}

static MapEntry *slot_for(const Map *map, const MapEntry *wanted) {
  size_t mask = map->capacity - 1;
  size_t at = wanted->hash & mask;
  while (map->entries[at].key && !same_key(&map->entries[at], wanted))
    at = (at + 1) & mask;
  return &map->entries[at];
}

static void grow(Arena *arena, Map *map) {
  Map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
  larger.entries = ARENA_NEW(arena, MapEntry, larger.capacity);
  for (size_t i = 0; i < map->capacity; i++)
    if (map->entries[i].key)
      *slot_for(&larger, &map->entries[i]) = map->entries[i];
  *map = larger;
}

static void *get(const Map *map, MapEntry wanted) {
  return map->capacity ? slot_for(map, &wanted)->value : NULL;
}

static void put(Arena *arena, Map *map, MapEntry entry) {
  if (2 * map->count >= map->capacity)
    grow(arena, map);
  MapEntry *slot = slot_for(map, &entry);
  if (slot->key) {
    slot->value = entry.value;
    return;
  }
  if (entry.length != BY_ADDRESS)
    entry.key = arena_string(arena, entry.key, entry.length);
  *slot = entry;
  map->count++;
}

void *map_get(const Map *map, const void *key) {
  return get(map, entry_for(key, BY_ADDRESS, NULL));
}

void map_put(Arena *arena, Map *map, const void *key, void *value) {
  put(arena, map, entry_for(key, BY_ADDRESS, value));
}

void *map_get_bytes(const Map *map, const void *key, size_t length) {
  return get(map, entry_for(key, length, NULL));
}

void map_put_bytes(Arena *arena, Map *map, const void *key, size_t length, void *value) {
  put(arena, map, entry_for(key, length, value));
}

void *map_get_string(const Map *map, const char *key) {
  return map_get_bytes(map, key, strlen(key));
}

void map_put_string(Arena *arena, Map *map, const char *key, void *value) {
  map_put_bytes(arena, map, key, strlen(key), value);
}

Map map_copy(Arena *arena, const Map *map) {
  Map copy = *map;
  if (map->capacity)
    copy.entries = arena_copy(arena, map->entries, map->capacity, sizeof *map->entries);
  return copy;
}
