// Memory that knows which of its elements have been written.
#include "interp/reference/machine.h"

#include "dialects/te/bulk.h"
#include "ir/constant.h"
#include "support/integer.h"

#include <stdlib.h>
#include <string.h>

Buffer buffer_of_type(MlirType type, const char *name) {
  return (Buffer){
      .name = name, .shape = shape_of(type), .element_bytes = (int)element_bytes(element_of(type))};
}

bool buffer_allocate(Buffer *buffer, bool tracks_writes, MlirLocation location) {
  size_t count = (size_t)shape_elements(buffer->shape) + 1;
  if (tracks_writes)
    buffer->written = calloc(count, 1);
  if (!buffer->data && (buffer->written || !tracks_writes))
    buffer->data = calloc(count, (size_t)buffer->element_bytes);
  if (buffer->data && (buffer->written || !tracks_writes))
    return true;
  free(buffer->written);
  buffer->written = NULL;
  return ir_error(location, "out of memory: %s takes %lld bytes", buffer->name,
                  (long long)buffer_bytes(buffer));
}

bool buffer_of_constant(Arena *arena, MlirAttribute elements, MlirLocation location,
                        Buffer *buffer) {
  MlirType type = mlirAttributeGetType(elements);
  const char *problem = shaped_type_problem(type);
  if (problem)
    return ir_error(location, "a constant of type %s %s", type_text(arena, type), problem);
  MlirStringRef bytes;
  if (!constant_bytes(arena, elements, location, &bytes))
    return false;
  *buffer = buffer_of_type(type, "a constant");
  buffer->data = (char *)bytes.data;
  buffer->is_splat = constant_is_splat(elements);
  return true;
}

const char *position_text(Arena *arena, const int64_t *position, int rank) {
  Text text = {.arena = arena};
  for (int i = 0; i < rank; i++)
    text_printf(&text, "%s%lld", i ? ", " : "", (long long)position[i]);
  return arena_printf(arena, "[%s]", text_string(&text));
}

const char *element_text(Arena *arena, Shape shape, int64_t offset) {
  int64_t position[MAX_RANK];
  for (int i = shape.rank - 1; i >= 0; i--) {
    position[i] = offset % shape.dims[i];
    offset /= shape.dims[i];
  }
  return position_text(arena, position, shape.rank);
}

bool buffer_check_complete(const Buffer *buffer, MlirOperation op) {
  int64_t count = shape_elements(buffer->shape);
  const uint8_t *gap = memchr(buffer->written, 0, (size_t)count);
  if (!gap)
    return true;
  int64_t missing = 0, offset = gap - buffer->written;
  for (int64_t i = offset; i < count; i++)
    missing += !buffer->written[i];
  Arena arena = {0};
  ir_error(op_location(op), "%lld of the %lld elements of %s are never written, the first at %s",
           (long long)missing, (long long)count, buffer->name,
           element_text(&arena, buffer->shape, offset));
  arena_free(&arena);
  return false;
}

void buffer_note_overwrite(Buffer *buffer, const Buffer *writer) {
  int64_t start = writer->data - buffer->data;
  int64_t end = min_i64(start + buffer_bytes(writer), buffer_bytes(buffer));
  start = max_i64(start, 0);
  if (start >= end)
    return;
  int64_t first = start / buffer->element_bytes, last = (end - 1) / buffer->element_bytes;
  if (memchr(buffer->written + first, 1, (size_t)(last - first + 1)))
    buffer->overwritten_by = writer->name;
  memset(buffer->written + first, 0, (size_t)(last - first + 1));
}

bool buffers_run_bulk(MlirOperation op, Buffer *const *buffers) {
  InterpTensor inputs[SCATTER_INPUTS] = {0};
  int count = bulk_input_count(op);
  for (int i = 0; i < count; i++) {
    if (buffers[i]->written && !buffer_check_complete(buffers[i], op))
      return false;
    inputs[i] =
        (InterpTensor){value_type(op_operand(op, i)), buffers[i]->data, buffers[i]->is_splat};
  }
  Buffer *output = buffers[count];
  if (output->written)
    memset(output->written, 1, (size_t)shape_elements(output->shape));
  return interp_bulk(op, inputs, output->data);
}
