// protobuf-c copies every field, recurses without a limit and does not say why it fails. So one
// walk over the wire format checks the file and writes its skeleton, which is then unpacked: the
// same message without comments and unknown fields, and with a FileRange for each raw_data.
#include "onnx/model_file.h"

#include "support/file_kind.h"
#include "support/input_limits.h"
#include "support/text.h"

#include <assert.h>
#include <limits.h>
#include <string.h>

// A length is padded, so that it can be filled in afterwards.
enum { PADDED_LENGTH_BYTES = 5 };

typedef struct {
  const MappedFile *file;
  Text skeleton;
  size_t position;
  size_t nodes;
  size_t least_unpacked_bytes; // of the messages
  size_t packed_bytes;         // of lists of numbers, which are data and not structure
} Walk;

typedef struct {
  size_t start, key_size;
  uint64_t number, payload_size;
  unsigned wire_type;
} FieldHeader;

static bool read_varint(Walk *walk, size_t end, uint64_t *value) {
  *value = 0;
  for (int shift = 0; shift < 64 && walk->position < end; shift += 7) {
    unsigned char byte = walk->file->bytes[walk->position++];
    *value |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80)
      return true;
  }
  return false;
}

static NpucError *corrupt(size_t position) {
  return error_new("the file is corrupt or is not an ONNX model: byte %zu starts no valid field",
                   position);
}

static NpucError *cut_short(const Walk *walk) {
  return error_new("the file is truncated or corrupt: it ends in the middle of a field, after %zu "
                   "bytes; export or download the model again",
                   walk->file->size);
}

// Stops at the payload, which lies before `end`. A varint counts as part of the header.
static NpucError *read_field_header(Walk *walk, size_t end, int depth, FieldHeader *header) {
  *header = (FieldHeader){.start = walk->position};
  uint64_t key, value;
  bool complete = read_varint(walk, end, &key);
  header->key_size = walk->position - header->start;
  header->number = key >> 3;
  header->wire_type = key & 7;
  if (complete && (header->number == 0 || key > UINT32_MAX))
    return corrupt(header->start);
  if (complete)
    switch (header->wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
      complete = read_varint(walk, end, &value);
      break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
      complete = read_varint(walk, end, &header->payload_size);
      break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
      header->payload_size = sizeof(uint32_t);
      break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
      header->payload_size = sizeof(uint64_t);
      break;
    default:
      return corrupt(header->start);
    }
  if (complete && header->payload_size <= end - walk->position)
    return NULL;
  return depth == 0 ? cut_short(walk) : corrupt(header->start);
}

static size_t begin_payload(Walk *walk, const FieldHeader *header) {
  text_append(&walk->skeleton, walk->file->bytes + header->start, header->key_size);
  text_append(&walk->skeleton, (char[PADDED_LENGTH_BYTES]){0}, PADDED_LENGTH_BYTES);
  return walk->skeleton.length;
}

static void end_payload(Walk *walk, size_t start) {
  size_t length = walk->skeleton.length - start;
  char *bytes = walk->skeleton.bytes + start - PADDED_LENGTH_BYTES;
  for (int i = 0; i < PADDED_LENGTH_BYTES; i++, length >>= 7)
    bytes[i] = (char)((length & 0x7F) | (i + 1 < PADDED_LENGTH_BYTES ? 0x80 : 0));
}

static bool is_comment(const ProtobufCFieldDescriptor *field) {
  return strcmp(field->name, "doc_string") == 0 || strcmp(field->name, "metadata_props") == 0;
}

static NpucError *too_intricate(void) {
  return error_new("apart from its weights, the model would take more than %d bytes of memory, "
                   "which is the limit",
                   MOST_UNPACKED_BYTES);
}

static NpucError *count_message(Walk *walk, const ProtobufCMessageDescriptor *message, int depth) {
  if (depth > DEEPEST_MESSAGE)
    return error_new("it nests messages more than %d deep, which is protobuf's limit; each graph "
                     "within a graph takes three",
                     DEEPEST_MESSAGE);
  walk->nodes += message == &onnx__node_proto__descriptor;
  if (walk->nodes > MOST_NODES)
    return error_new("the model has more than %d nodes, which is the limit", MOST_NODES);
  walk->least_unpacked_bytes += message->sizeof_message;
  return walk->least_unpacked_bytes > MOST_UNPACKED_BYTES ? too_intricate() : NULL;
}

static NpucError *copy_message(Walk *walk, const ProtobufCMessageDescriptor *message, size_t end,
                               int depth) {
  NpucError *error = count_message(walk, message, depth);
  if (error)
    return error;
  while (walk->position < end) {
    FieldHeader header;
    if ((error = read_field_header(walk, end, depth, &header)))
      return error;
    FileRange payload = {walk->position, header.payload_size};
    size_t field_end = payload.offset + payload.size;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(message, (unsigned)header.number);
    if (!field || is_comment(field)) {
      walk->position = field_end;
      continue;
    }
    bool is_raw_data = strcmp(field->name, "raw_data") == 0;
    if (is_raw_data || field->type == PROTOBUF_C_TYPE_MESSAGE) {
      if (header.wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return corrupt(header.start);
      size_t start = begin_payload(walk, &header);
      if (is_raw_data)
        text_append(&walk->skeleton, &payload, sizeof payload);
      else if ((error = copy_message(walk, field->descriptor, field_end, depth + 1)))
        return error;
      end_payload(walk, start);
    } else if (field->type == PROTOBUF_C_TYPE_STRING &&
               memchr(walk->file->bytes + payload.offset, 0, payload.size)) {
      return error_new("the file is corrupt, or the name at byte %zu holds a NUL, which names in "
                       "npuc cannot",
                       payload.offset);
    } else {
      text_append(&walk->skeleton, walk->file->bytes + header.start, field_end - header.start);
      walk->packed_bytes += field->flags & PROTOBUF_C_FIELD_FLAG_PACKED ? payload.size : 0;
    }
    walk->position = field_end;
  }
  return NULL;
}

FileRange raw_data_range(const TensorProto *tensor) {
  FileRange range = {0};
  assert(!tensor->has_raw_data || tensor->raw_data.len == sizeof range);
  if (tensor->has_raw_data)
    memcpy(&range, tensor->raw_data.data, sizeof range);
  return range;
}

typedef struct {
  Arena *arena;
  size_t used, allowed;
} Ration;

// protobuf-c also needs memory for each field, and copies a message each time that it is continued.
static void *allocate_in_arena(void *data, size_t size) {
  Ration *ration = data;
  ration->used += size + sizeof(max_align_t);
  return ration->used > ration->allowed ? NULL : arena_alloc(ration->arena, size, 1);
}

static void leave_in_arena(void *arena, void *memory) { (void)arena, (void)memory; }

static NpucError *unpack_skeleton(Arena *arena, const MappedFile *file, const ModelProto **model) {
  Arena scratch = {0};
  Walk walk = {.file = file, .skeleton = {.arena = &scratch}};
  NpucError *error = copy_message(&walk, &onnx__model_proto__descriptor, file->size, 0);
  if (!error && walk.skeleton.length > INT_MAX)
    error = error_new("the model exceeds protobuf's limit of 2 GB; save it with external data");
  if (!error) {
    // A number of one byte may become an int64.
    Ration ration = {arena, .allowed = MOST_UNPACKED_BYTES + (walk.packed_bytes * sizeof(int64_t))};
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, &ration};
    *model = onnx__model_proto__unpack(&allocator, walk.skeleton.length,
                                       (const uint8_t *)text_string(&walk.skeleton));
    if (ration.used > ration.allowed)
      error = too_intricate();
    else if (!*model)
      error = error_new("the file is corrupt or is not an ONNX model: a field has the wrong type");
  }
  arena_free(&scratch);
  return error;
}

// A file that is cut between two fields is still a valid message.
static NpucError *check_complete(const ModelProto *model) {
  const char *lack = !model->graph             ? "graph"
                     : !model->n_opset_import  ? "opset_import"
                     : !model->graph->n_output ? "outputs"
                                               : NULL;
  if (!lack)
    return NULL;
  if (model->graph && !model->n_opset_import && model->has_ir_version && model->ir_version < 3)
    return error_new("the model predates opsets; export it again with opset 7 or later");
  return error_new("the file is truncated or is not a complete ONNX model: it has no %s", lack);
}

NpucError *model_file_unpack(Arena *arena, const MappedFile *file, const ModelProto **model) {
  NpucError *error = unpack_skeleton(arena, file, model);
  if (!error)
    error = check_complete(*model);
  return file_explain(error, file, FILE_AS_ONNX);
}
