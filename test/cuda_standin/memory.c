// Device memory, pinned memory, and copies.
#include "driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Object object;
  uint64_t address; // on the device, or on the host if pinned
  uint8_t *bytes;
  size_t size;
} Buffer;

static void release_memory(Object *self) {
  space_free(&self->context->global, ((Buffer *)self)->address);
}

static void release_pinned(Object *self) { free(((Buffer *)self)->bytes); }

static Buffer *buffer_at(Kind kind, uint64_t address) {
  for (int i = 0; i < driver.objects.count; i++) {
    Buffer *buffer = (Buffer *)driver.objects.items[i];
    if (buffer->object.kind == kind && buffer->object.context == current_context() &&
        address - buffer->address < buffer->size)
      return buffer;
  }
  return NULL;
}

static size_t free_bytes(void) {
  int64_t left = driver.memory_bytes - (int64_t)current_context()->global.used;
  return left > 0 ? left : 0;
}

EXPORT Status cuMemGetInfo_v2(size_t *left, size_t *total) {
  ENTER(NEEDS_CONTEXT);
  *left = free_bytes();
  *total = driver.memory_bytes;
  return CUDA_SUCCESS;
}

EXPORT Status cuMemAlloc_v2(uint64_t *address, size_t size) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE(size, INVALID_VALUE, "an allocation of no bytes");
  AddressSpace *global = &current_context()->global;
  uint64_t start = size <= free_bytes() ? space_allocate(global, size) : 0;
  REQUIRE(start, OUT_OF_MEMORY, "no room for %zu bytes", size);
  Buffer *buffer = object_new(MEMORY, sizeof *buffer, release_memory);
  *buffer = (Buffer){buffer->object, start, space_find(global, start, size), size};
  *address = start;
  return CUDA_SUCCESS;
}

EXPORT Status cuMemAllocHost_v2(void **pointer, size_t size) {
  ENTER(NEEDS_CONTEXT);
  *pointer = NULL;
  if (size == 0)
    return CUDA_SUCCESS;
  REQUIRE(posix_memalign(pointer, ALLOCATION_ALIGNMENT, size) == 0, OUT_OF_MEMORY,
          "no room for %zu bytes", size);
  Buffer *buffer = object_new(PINNED, sizeof *buffer, release_pinned);
  *buffer = (Buffer){buffer->object, (uintptr_t)*pointer, memset(*pointer, POISON, size), size};
  return CUDA_SUCCESS;
}

static Status free_buffer(Kind kind, uint64_t address) {
  if (!address)
    return CUDA_SUCCESS;
  Buffer *buffer = buffer_at(kind, address);
  REQUIRE(buffer && buffer->address == address, INVALID_VALUE, "no allocation starts at %#" PRIx64,
          address);
  TRY(context_finish());
  object_destroy(&buffer->object);
  return CUDA_SUCCESS;
}

EXPORT Status cuMemFree_v2(uint64_t address) {
  ENTER(NEEDS_CONTEXT);
  return free_buffer(MEMORY, address);
}

EXPORT Status cuMemFreeHost(void *pointer) {
  ENTER(NEEDS_CONTEXT);
  return free_buffer(PINNED, (uintptr_t)pointer);
}

// One end of a copy. Pageable memory has no owner.
typedef struct {
  void *bytes;
  const Object *owner;
} End;

static Status locate(Kind kind, uint64_t address, size_t size, End *end) {
  const Buffer *buffer = buffer_at(kind, address);
  if (!buffer && kind == PINNED && address && address < FIRST_ADDRESS)
    return CUDA_SUCCESS;
  REQUIRE(buffer && size <= buffer->size - (address - buffer->address), INVALID_VALUE,
          "%zu bytes at %#" PRIx64 " are out of bounds", size, address);
  *end = (End){buffer->bytes + (address - buffer->address), &buffer->object};
  return CUDA_SUCCESS;
}

static Status copy(Stream *stream, End to, End from, size_t size) {
  Work work = {COPY, .to = to.bytes, .from = from.owner ? from.bytes : NULL, .size = size,
               .uses = {to.owner, from.owner}};
  return stream_submit(stream, work_new(work, from.bytes, from.owner ? 0 : size));
}

EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t address, const void *pointer, size_t size,
                                   Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  End to = {0}, from = {.bytes = (void *)pointer};
  if (size == 0)
    return CUDA_SUCCESS;
  TRY(locate(MEMORY, address, size, &to));
  TRY(locate(PINNED, (uintptr_t)pointer, size, &from));
  log_line("uploaded", "%zu", size);
  return copy(stream, to, from, size);
}

EXPORT Status cuMemcpyDtoHAsync_v2(void *pointer, uint64_t address, size_t size, Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  End to = {.bytes = pointer}, from = {0};
  if (size == 0)
    return CUDA_SUCCESS;
  TRY(locate(PINNED, (uintptr_t)pointer, size, &to));
  TRY(locate(MEMORY, address, size, &from));
  log_line("downloaded", "%zu", size);
  return copy(stream, to, from, size);
}
