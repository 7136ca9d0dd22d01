#include "runtime/zlib_api.h"

#include "runtime/system_library.h"
#include "support/arena.h"

#include <limits.h>

enum { ZLIB_OK = 0, ZLIB_STREAM_END = 1, ZLIB_NO_FLUSH = 0, RAW_DEFLATE_WINDOW = -15 };

// zlib's z_stream, whose size the library checks.
struct ZlibStream {
  const unsigned char *next_in;
  unsigned avail_in;
  unsigned long total_in;
  unsigned char *next_out;
  unsigned avail_out;
  unsigned long total_out;
  void *message, *state, *allocate, *release, *opaque;
  int data_type;
  unsigned long adler, reserved;
};

static const LibraryFunction functions[] = {
    {"inflateInit2_", offsetof(Zlib, inflate_init)},
    {"inflate", offsetof(Zlib, inflate)},
    {"inflateEnd", offsetof(Zlib, inflate_end)},
    {"crc32_z", offsetof(Zlib, crc32)},
};

static const SystemLibrary library = {.title = "zlib",
                                      .file = ZLIB_FILE,
                                      .oldest_version = "1.2.9",
                                      .advice = "install zlib",
                                      .functions = functions,
                                      .function_count = COUNT_OF(functions)};

bool zlib_load(Zlib *zlib) {
  NpucError *error = system_library_load(&library, zlib);
  bool is_loaded = !error;
  npuc_error_free(error);
  return is_loaded;
}

static unsigned next_piece(size_t left) { return left < UINT_MAX ? (unsigned)left : UINT_MAX; }

bool zlib_inflate(const Zlib *zlib, const unsigned char *packed, size_t packed_size,
                  unsigned char *bytes, size_t size) {
  ZlibStream stream = {.next_in = packed};
  stream.next_out = bytes;
  int status =
      zlib->inflate_init(&stream, RAW_DEFLATE_WINDOW, library.oldest_version, (int)sizeof stream);
  if (status != ZLIB_OK)
    return false;
  while (status == ZLIB_OK) {
    stream.avail_in = next_piece(packed_size - stream.total_in);
    stream.avail_out = next_piece(size - stream.total_out);
    status = zlib->inflate(&stream, ZLIB_NO_FLUSH);
  }
  zlib->inflate_end(&stream);
  return status == ZLIB_STREAM_END && stream.total_out == size;
}
