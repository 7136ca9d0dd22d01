// Changes one field of an ONNX model, and mends the lengths of the messages around it.
#include "fuzz.h"

#include "onnx/import.h"
#include "onnx/model_file.h"

#include <string.h>

typedef struct Field Field;
typedef VEC(Field *) Fields;

struct Field {
  const ProtobufCFieldDescriptor *kind;
  uint64_t key, number; // the latter is the value of a varint
  Text bytes;           // of any other field but a message
  Fields inner;
  int copies;
};

enum { DEEPEST = 32, SPARE_BYTES = 8 };

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
  *value = 0;
  for (int shift = 0; shift < 64 && *at < end; shift += 7) {
    *value |= (uint64_t)(**at & 0x7F) << shift;
    if (*(*at)++ < 0x80)
      return true;
  }
  return false;
}

static void write_varint(Text *text, uint64_t value) {
  do {
    text_append(text, &(uint8_t){(value & 0x7F) | (value > 0x7F ? 0x80 : 0)}, 1);
    value >>= 7;
  } while (value);
}

// It stops at what it does not know. Each field goes into `all` too.
static Fields read_message(Arena *arena, const ProtobufCMessageDescriptor *message,
                           const uint8_t *at, const uint8_t *end, int depth, Fields *all) {
  Fields fields = {0};
  for (uint64_t key; depth < DEEPEST && read_varint(&at, end, &key);) {
    Field *field = ARENA_NEW(arena, Field, 1);
    *field = (Field){protobuf_c_message_descriptor_get_field(message, (unsigned)(key >> 3)), key,
                     .bytes = {.arena = arena}, .copies = 1};
    uint64_t size = (key & 7) == PROTOBUF_C_WIRE_TYPE_32BIT   ? sizeof(uint32_t)
                    : (key & 7) == PROTOBUF_C_WIRE_TYPE_64BIT ? sizeof(uint64_t)
                                                              : 0;
    if (!size && !read_varint(&at, end, key & 7 ? &size : &field->number))
      break;
    if (!field->kind || size > (uint64_t)(end - at))
      break;
    if (field->kind->type == PROTOBUF_C_TYPE_MESSAGE)
      field->inner = read_message(arena, field->kind->descriptor, at, at + size, depth + 1, all);
    else
      text_append(&field->bytes, at, size);
    at += size;
    VEC_PUSH(arena, &fields, field);
    VEC_PUSH(arena, all, field);
  }
  return fields;
}

static void write_message(Text *text, Fields fields) {
  for (int i = 0; i < fields.count; i++) {
    const Field *field = fields.items[i];
    Text payload = {.arena = text->arena};
    text_append(&payload, text_string(&field->bytes), field->bytes.length);
    write_message(&payload, field->inner);
    for (int copy = 0; copy < field->copies; copy++) {
      write_varint(text, field->key);
      if ((field->key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
        write_varint(text, field->number);
      if ((field->key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        write_varint(text, payload.length);
      text_append(text, text_string(&payload), payload.length);
    }
  }
}

static void change_bytes(Random *random, Field *field) {
  Text *bytes = &field->bytes;
  size_t size = bytes->length, words = size / sizeof(int64_t);
  if (words && field->kind->type == PROTOBUF_C_TYPE_BYTES && draw(random, 4)) {
    int64_t number;
    char *word = bytes->bytes + (draw(random, words) * sizeof number);
    memcpy(&number, word, sizeof number);
    number = draw_number(random, number);
    memcpy(word, &number, sizeof number);
    return;
  }
  text_append(bytes, (char[SPARE_BYTES]){0}, SPARE_BYTES);
  bytes->length = LLVMFuzzerMutate((uint8_t *)bytes->bytes, size, bytes->length);
  if ((field->key & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
    bytes->length = size;
}

// A field of the same name, such as a node's input for another's; or the field itself.
static const Field *pick_alike(Random *random, Fields all, const Field *field) {
  for (int tries = 0; tries < all.count; tries++) {
    const Field *other = all.items[draw(random, (size_t)all.count)];
    if (other != field && other->kind == field->kind && !other->inner.count)
      return other;
  }
  return field;
}

static void change(Arena *arena, Random *random, Fields all) {
  Field *field = all.items[draw(random, (size_t)all.count)];
  if (field->inner.count || !draw(random, 4)) {
    field->copies = draw(random, 2) ? 0 : 2;
  } else if ((field->key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) {
    // A size is mostly stated in several places, which must agree.
    uint64_t old = field->number, new = (uint64_t)draw_number(random, (int64_t)old);
    bool is_everywhere = draw(random, 2);
    for (int i = 0; i < all.count; i++)
      if (all.items[i] == field ||
          (is_everywhere && all.items[i]->kind == field->kind && all.items[i]->number == old))
        all.items[i]->number = new;
  } else if (strcmp(field->kind->name, "op_type") == 0) {
    OnnxOpTypes types = onnx_supported_op_types(arena);
    field->bytes = (Text){.arena = arena};
    text_printf(&field->bytes, "%s", types.names[draw(random, (size_t)types.count)]);
  } else if (field->kind->type == PROTOBUF_C_TYPE_STRING && draw(random, 4)) {
    field->bytes = draw(random, 4) ? pick_alike(random, all, field)->bytes : (Text){.arena = arena};
  } else {
    change_bytes(random, field);
  }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  Random random = {seed};
  Arena arena = {0};
  Fields all = {0};
  Fields model = read_message(&arena, &onnx__model_proto__descriptor, data, data + size, 0, &all);
  if (all.count && draw(&random, 10)) {
    change(&arena, &random, all);
    Text mutant = {.arena = &arena};
    write_message(&mutant, model);
    size = give_mutant(mutant, data, size, room);
  } else {
    size = LLVMFuzzerMutate(data, size, room);
  }
  arena_free(&arena);
  return size;
}
