// Reads ONNX's TensorProto from the protobuf wire format, so that the runtime needs no protobuf.
#include "runtime/tensor_file.h"

#include "support/element_type.h"

#include <inttypes.h>
#include <string.h>

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

// The field numbers of onnx.proto.
enum {
  FIELD_DIMS = 1,
  FIELD_DATA_TYPE = 2,
  FIELD_FLOAT_DATA = 4,
  FIELD_INT32_DATA = 5,
  FIELD_INT64_DATA = 7,
  FIELD_RAW_DATA = 9,
  FIELD_DOUBLE_DATA = 10,
  FIELD_UINT64_DATA = 11,
  FIELD_DATA_LOCATION = 14,
};

typedef struct {
  const unsigned char *next;
  size_t size;
} Bytes;

typedef struct {
  uint64_t number;
  WireType type;
  Bytes payload; // without the key and the length
} Field;

static bool take(Bytes *bytes, uint64_t size, Bytes *taken) {
  if (size > bytes->size)
    return false;
  *taken = (Bytes){bytes->next, size};
  *bytes = (Bytes){bytes->next + size, bytes->size - size};
  return true;
}

static bool read_number(Bytes *bytes, WireType type, uint64_t *value) {
  Bytes taken;
  *value = 0;
  if (type == WIRE_VARINT) {
    for (int shift = 0; shift < 64 && take(bytes, 1, &taken); shift += 7) {
      *value |= (uint64_t)(*taken.next & 0x7F) << shift;
      if (*taken.next < 0x80)
        return true;
    }
    return false;
  }
  if ((type != WIRE_FIXED32 && type != WIRE_FIXED64) ||
      !take(bytes, type == WIRE_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t), &taken))
    return false;
  memcpy(value, taken.next, taken.size);
  return true;
}

static bool read_field(Bytes *message, Field *field) {
  uint64_t key, value;
  if (!read_number(message, WIRE_VARINT, &key))
    return false;
  *field = (Field){.number = key >> 3, .type = (WireType)(key & 7), .payload = *message};
  if (field->type == WIRE_BYTES)
    return read_number(message, WIRE_VARINT, &value) && take(message, value, &field->payload);
  bool valid = read_number(message, field->type, &value);
  field->payload.size -= message->size;
  return valid;
}

// Where the values of a repeated field go. Those beyond the capacity are only counted.
typedef struct {
  void *items;
  size_t item_bytes, capacity, count;
} Numbers;

// Takes the field packed or not.
static bool read_numbers(Bytes message, uint64_t number, WireType type, Numbers *numbers) {
  while (message.size) {
    Field field;
    if (!read_field(&message, &field))
      return false;
    if (field.number != number)
      continue;
    if (field.type != type && field.type != WIRE_BYTES)
      return false;
    for (uint64_t value; field.payload.size; numbers->count++) {
      if (!read_number(&field.payload, type, &value))
        return false;
      if (numbers->count < numbers->capacity)
        memcpy((char *)numbers->items + (numbers->count * numbers->item_bytes), &value,
               numbers->item_bytes);
    }
  }
  return true;
}

static bool read_typed_data(Bytes message, NpucElementType type, Numbers *numbers) {
  switch (type) {
  case NPUC_FLOAT32:
    return read_numbers(message, FIELD_FLOAT_DATA, WIRE_FIXED32, numbers);
  case NPUC_FLOAT64:
    return read_numbers(message, FIELD_DOUBLE_DATA, WIRE_FIXED64, numbers);
  case NPUC_INT64:
    return read_numbers(message, FIELD_INT64_DATA, WIRE_VARINT, numbers);
  case NPUC_UINT32:
  case NPUC_UINT64:
    return read_numbers(message, FIELD_UINT64_DATA, WIRE_VARINT, numbers);
  default: // the 16-bit floats too, as their bits
    return read_numbers(message, FIELD_INT32_DATA, WIRE_VARINT, numbers);
  }
}

typedef struct {
  uint64_t type, location;
  Bytes raw_data;
} Scalars;

static bool read_scalars(Bytes message, Scalars *scalars) {
  while (message.size) {
    Field field;
    if (!read_field(&message, &field))
      return false;
    if (field.number == FIELD_RAW_DATA && field.type == WIRE_BYTES)
      scalars->raw_data = field.payload;
    else if (field.number == FIELD_DATA_TYPE && field.type == WIRE_VARINT)
      read_number(&field.payload, WIRE_VARINT, &scalars->type);
    else if (field.number == FIELD_DATA_LOCATION && field.type == WIRE_VARINT)
      read_number(&field.payload, WIRE_VARINT, &scalars->location);
  }
  return scalars->type != 0;
}

static NpucError *not_a_tensor(void) {
  return error_new("this is neither a NumPy .npy file nor a complete ONNX TensorProto; save the "
                   "array with numpy.save");
}

NpucError *tensor_proto_parse(const MappedFile *file, Tensor *tensor) {
  Bytes message = {file->bytes, file->size};
  Scalars scalars = {0};
  int64_t shape[MAX_RANK];
  Numbers dims = {.items = shape, .item_bytes = sizeof *shape, .capacity = MAX_RANK};
  if (!read_scalars(message, &scalars) || !read_numbers(message, FIELD_DIMS, WIRE_VARINT, &dims))
    return not_a_tensor();
  if (!element_type_is_valid((int64_t)scalars.type))
    return error_new("ONNX data type %" PRIu64 " is not supported", scalars.type);
  if (scalars.location)
    return error_new("the tensor's data is in another file; save it with its data inside");
  if (dims.count > MAX_RANK)
    return error_new("the tensor has %zu dimensions, and the most is %d", dims.count, MAX_RANK);

  // The values are counted first, so that a damaged shape cannot cause a huge allocation.
  NpucElementType type = (NpucElementType)scalars.type;
  size_t bytes, item_bytes = (size_t)element_type_bytes(type);
  Numbers counted = {0};
  if (!shape_bytes(type, shape, dims.count, &bytes) || !read_typed_data(message, type, &counted))
    return not_a_tensor();
  size_t held = scalars.raw_data.size ? scalars.raw_data.size : counted.count * item_bytes;
  if (held != bytes)
    return error_new("the tensor's shape takes %zu bytes, and its data has %zu", bytes, held);
  NpucError *error = tensor_create(type, shape, dims.count, tensor);
  if (error)
    return error;
  if (scalars.raw_data.size)
    memcpy(tensor->data, scalars.raw_data.next, bytes);
  else
    read_typed_data(message, type, &(Numbers){tensor->data, item_bytes, counted.count, 0});
  return NULL;
}
