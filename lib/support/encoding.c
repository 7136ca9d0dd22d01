#include "support/encoding.h"

#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Windows PowerShell writes this for `>`. Two bytes become at most three.
static NpucError *from_utf16(const MappedFile *file, char *text, size_t *size) {
  char *source = (char *)file->bytes, *end = text;
  size_t left = file->size;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1)
    return error_new("this is UTF-16 text, which this system cannot convert; save it as UTF-8");
  size_t result = iconv(converter, &source, &left, &end, size);
  iconv_close(converter);
  *size = (size_t)(end - text);
  return result == SIZE_MAX || memchr(text, 0, *size)
             ? error_new("this starts as UTF-16 text does, but is none; save it as UTF-8")
             : NULL;
}

NpucError *file_decode_text(MappedFile *file) {
  bool is_wide = file_starts_with(file, "\xFF\xFE") || file_starts_with(file, "\xFE\xFF");
  if (!is_wide && !file_starts_with(file, UTF8_BYTE_ORDER_MARK))
    return NULL;
  size_t mark = sizeof UTF8_BYTE_ORDER_MARK - 1;
  size_t size = is_wide ? file->size + (file->size / 2) : file->size - mark;
  char *text = malloc(size + 1);
  if (!text)
    return error_new("out of memory");
  NpucError *error = NULL;
  if (is_wide)
    error = from_utf16(file, text, &size);
  else
    memcpy(text, file->bytes + mark, size);
  file_unmap(file);
  *file = (MappedFile){.bytes = (const unsigned char *)text, .size = size};
  return error || size ? error : error_new("the file is empty but for a byte-order mark");
}
