#include "ir/constant_pool.h"

#include "ir/types.h"

#include <string.h>

enum { SAMPLES = 16, SAMPLE_BYTES = 64 };

// A few pieces tell weights apart without a pass over gigabytes.
typedef struct {
  const void *type;
  uint64_t hashes[SAMPLES];
} Sample;

typedef struct Member Member;
struct Member {
  MlirAttribute elements;
  const char *data;
  const Member *next; // with the same sample
};

static Sample sample_of(MlirType type, const char *data) {
  size_t size = (size_t)shaped_type_bytes(type), piece = size < SAMPLE_BYTES ? size : SAMPLE_BYTES;
  Sample sample = {.type = type.ptr};
  for (size_t i = 0; i < SAMPLES; i++)
    sample.hashes[i] = hash_bytes(data + ((size - piece) * i / (SAMPLES - 1)), piece);
  return sample;
}

MlirAttribute constant_pool_find(const ConstantPool *pool, MlirType type, const void *data) {
  Sample sample = sample_of(type, data);
  for (const Member *member = map_get_bytes(&pool->by_sample, &sample, sizeof sample); member;
       member = member->next)
    if (member->data == data || memcmp(member->data, data, (size_t)shaped_type_bytes(type)) == 0)
      return member->elements;
  return NO_ATTRIBUTE;
}

MlirAttribute constant_pool_intern(Arena *arena, ConstantPool *pool, MlirAttribute elements) {
  MlirType type = mlirAttributeGetType(elements);
  MlirStringRef bytes;
  if (!mlirAttributeIsADenseResourceElements(elements) ||
      !bridge_resource_bytes(elements, &bytes) || !bytes.length ||
      bytes.length != (size_t)shaped_type_bytes(type))
    return elements;
  MlirAttribute known = constant_pool_find(pool, type, bytes.data);
  if (known.ptr)
    return known;
  Sample sample = sample_of(type, bytes.data);
  Member member = {elements, bytes.data, map_get_bytes(&pool->by_sample, &sample, sizeof sample)};
  map_put_bytes(arena, &pool->by_sample, &sample, sizeof sample,
                arena_copy(arena, &member, 1, sizeof member));
  return elements;
}
