// The system's zlib, found at run time, so that the runtime builds and links with the C library
// alone.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ZLIB_FILE "libz.so.1"

typedef struct ZlibStream ZlibStream;

typedef struct {
  int (*inflate_init)(ZlibStream *stream, int window_bits, const char *version, int stream_bytes);
  int (*inflate)(ZlibStream *stream, int flush);
  int (*inflate_end)(ZlibStream *stream);
  unsigned long (*crc32)(unsigned long crc, const unsigned char *bytes, size_t size);
} Zlib;

// False when the machine has none.
bool zlib_load(Zlib *zlib);

// False unless `packed` is raw deflate data of exactly `size` bytes.
bool zlib_inflate(const Zlib *zlib, const unsigned char *packed, size_t packed_size,
                  unsigned char *bytes, size_t size);
