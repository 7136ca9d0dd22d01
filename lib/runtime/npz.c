// A zip archive ends with a record that leads to a directory of its entries. Where a number is too
// large for its field, the field is all ones and a "zip64" record has the number.
#include "runtime/npz.h"

#include "runtime/tensor_file.h"
#include "runtime/zlib_api.h"
#include "sim/bytes.h"

#include <stdlib.h>
#include <string.h>

enum {
  LOCAL_HEADER = 0x04034B50,
  DIRECTORY_ENTRY = 0x02014B50,
  END = 0x06054B50,
  END_64 = 0x06064B50,
  END_64_LOCATOR = 0x07064B50,
  END_BYTES = 22,
  LOCATOR_BYTES = 20,
  EXTRA_ZIP64 = 1,
  FLAG_ENCRYPTED = 1,
  METHOD_STORED = 0,
  METHOD_DEFLATED = 8,
  BEST_DEFLATE_RATIO = 1032,
};

bool npz_is_archive(const MappedFile *file) {
  return file_starts_with(file, "PK\3\4") || file_starts_with(file, "PK\5\6");
}

// It has run out unless a record with that signature is there.
static ByteReader record_at(const MappedFile *file, uint64_t offset, uint32_t signature) {
  ByteReader reader = {.next = file->bytes, .left = file->size};
  bytes_skip(&reader, offset);
  bool matches = bytes_take(&reader, 4) == signature;
  reader.ran_out |= !matches;
  return reader;
}

typedef struct {
  uint64_t offset, count;
} Directory;

static bool read_end(const MappedFile *file, uint64_t offset, Directory *directory) {
  ByteReader end = record_at(file, offset, END);
  bytes_skip(&end, 6);
  directory->count = bytes_take(&end, 2);
  bytes_skip(&end, 4);
  directory->offset = bytes_take(&end, 4);
  ByteReader locator = record_at(file, offset - LOCATOR_BYTES, END_64_LOCATOR);
  if (end.ran_out || locator.ran_out)
    return !end.ran_out;
  bytes_skip(&locator, 4);
  end = record_at(file, bytes_take(&locator, 8), END_64);
  bytes_skip(&end, 28);
  directory->count = bytes_take(&end, 8);
  bytes_skip(&end, 8);
  directory->offset = bytes_take(&end, 8);
  return !end.ran_out;
}

// A comment may follow the end.
static bool find_directory(const MappedFile *file, Directory *directory) {
  for (size_t back = END_BYTES; back <= file->size && back <= END_BYTES + UINT16_MAX; back++)
    if (read_end(file, file->size - back, directory))
      return true;
  return false;
}

static bool widen_numbers(ByteReader extras, uint64_t *const numbers[3]) {
  while (extras.left >= 4 && !extras.ran_out) {
    uint64_t kind = bytes_take(&extras, 2), size = bytes_take(&extras, 2);
    ByteReader field = {.next = bytes_skip(&extras, size), .left = size};
    for (int i = 0; kind == EXTRA_ZIP64 && !extras.ran_out && i < 3; i++)
      if (*numbers[i] == UINT32_MAX)
        *numbers[i] = bytes_take(&field, 8);
    extras.ran_out |= field.ran_out;
  }
  return !extras.ran_out;
}

// Moves `offset` to the next entry. The name is the entry's whole.
static bool read_entry(Arena *arena, const MappedFile *file, uint64_t *offset, NpzArray *array) {
  ByteReader entry = record_at(file, *offset, DIRECTORY_ENTRY);
  bytes_skip(&entry, 4);
  array->flags = (unsigned)bytes_take(&entry, 2);
  array->method = (unsigned)bytes_take(&entry, 2);
  bytes_skip(&entry, 4);
  array->crc = (uint32_t)bytes_take(&entry, 4);
  array->packed_bytes = bytes_take(&entry, 4);
  array->unpacked_bytes = bytes_take(&entry, 4);
  uint64_t name_bytes = bytes_take(&entry, 2), extra_bytes = bytes_take(&entry, 2);
  uint64_t comment_bytes = bytes_take(&entry, 2);
  bytes_skip(&entry, 8);
  uint64_t start = bytes_take(&entry, 4);
  const uint8_t *name = bytes_skip(&entry, name_bytes);
  ByteReader extras = {.next = bytes_skip(&entry, extra_bytes), .left = extra_bytes};
  bytes_skip(&entry, comment_bytes);
  if (entry.ran_out ||
      !widen_numbers(extras, (uint64_t *[]){&array->unpacked_bytes, &array->packed_bytes, &start}))
    return false;
  *offset = file->size - entry.left;
  array->name = arena_string(arena, (const char *)name, name_bytes);

  ByteReader local = record_at(file, start, LOCAL_HEADER);
  bytes_skip(&local, 22);
  name_bytes = bytes_take(&local, 2);
  extra_bytes = bytes_take(&local, 2);
  bytes_skip(&local, name_bytes + extra_bytes);
  array->bytes = bytes_skip(&local, array->packed_bytes);
  return !local.ran_out;
}

NpucError *npz_list(Arena *arena, const MappedFile *file, NpzArrays *arrays) {
  static const char ending[] = ".npy", from_finder[] = "__MACOSX/";
  *arrays = (NpzArrays){0};
  Directory directory;
  if (!find_directory(file, &directory))
    return error_new("the archive is truncated: it lacks its directory; save or download it again");
  for (uint64_t i = 0; i < directory.count; i++) {
    NpzArray array;
    if (!read_entry(arena, file, &directory.offset, &array))
      return error_new("the archive's directory is damaged; save or download it again");
    const char *dot = strrchr(array.name, '.');
    if (!dot || strcmp(dot, ending) != 0 ||
        strncmp(array.name, from_finder, strlen(from_finder)) == 0)
      continue;
    array.name = arena_string(arena, array.name, (size_t)(dot - array.name));
    VEC_PUSH(arena, arrays, array);
  }
  return NULL;
}

static NpucError *damaged(void) {
  return error_new("its data is damaged; save or download the archive again");
}

static NpucError *parse(const Zlib *zlib, const NpzArray *array, const unsigned char *bytes,
                        Tensor *tensor) {
  MappedFile file = {.bytes = bytes, .size = array->unpacked_bytes};
  if (zlib && zlib->crc32(0, file.bytes, file.size) != array->crc)
    return damaged();
  return file_starts_with(&file, NPY_MAGIC) ? npy_parse(&file, tensor)
                                            : error_new("it is no NumPy array");
}

static NpucError *read_deflated(const Zlib *zlib, const NpzArray *array, Tensor *tensor) {
  if (!zlib)
    return error_new("it is compressed, and this machine lacks zlib (" ZLIB_FILE "); install that, "
                     "or save the arrays with numpy.savez in place of numpy.savez_compressed");
  if (array->unpacked_bytes / BEST_DEFLATE_RATIO > array->packed_bytes)
    return damaged();
  unsigned char *bytes = malloc(array->unpacked_bytes + 1);
  if (!bytes)
    return error_new("there is no memory for its %zu bytes", (size_t)array->unpacked_bytes);
  NpucError *error =
      zlib_inflate(zlib, array->bytes, array->packed_bytes, bytes, array->unpacked_bytes)
          ? parse(zlib, array, bytes, tensor)
          : damaged();
  free(bytes);
  return error;
}

NpucError *npz_read(const NpzArray *array, Tensor *tensor) {
  *tensor = (Tensor){0};
  if (array->flags & FLAG_ENCRYPTED)
    return error_new("it is encrypted; save the arrays with numpy.savez");
  Zlib loaded;
  const Zlib *zlib = zlib_load(&loaded) ? &loaded : NULL;
  if (array->method == METHOD_DEFLATED)
    return read_deflated(zlib, array, tensor);
  if (array->method != METHOD_STORED)
    return error_new("it is compressed by zip's method %u, and only deflate is supported; save the "
                     "arrays with numpy.savez",
                     array->method);
  return array->packed_bytes == array->unpacked_bytes ? parse(zlib, array, array->bytes, tensor)
                                                      : damaged();
}
