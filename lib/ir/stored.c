#include "ir/stored.h"

#include "ir/bytecode.h"
#include "support/parse.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT_PREFIX "npuc-ir-"

void module_mark_format(MlirOperation module) {
  Arena arena = {0};
  const char *format = arena_printf(&arena, FORMAT_PREFIX "%d", IR_VERSION);
  op_set_attribute(module, FORMAT_ATTRIBUTE, string_attribute(op_context(module), format));
  arena_free(&arena);
}

// The quotes of a name that spells this are escaped.
static bool follows_attribute(const char *start, const char *at) {
  if (at == start || at[-1] != '"')
    return false;
  at--;
  while (at > start && (at[-1] == ' ' || at[-1] == '='))
    at--;
  size_t length = strlen(FORMAT_ATTRIBUTE);
  return (size_t)(at - start) >= length && memcmp(at - length, FORMAT_ATTRIBUTE, length) == 0;
}

// In bytecode a node's name may look like the mark, so the earliest version that is named counts.
static int64_t version_of(const MappedFile *file) {
  const char *start = (const char *)file->bytes, *end = start + file->size, *at = start;
  bool is_bytecode = source_is_bytecode(mlirStringRefCreate(start, file->size));
  if (!file->size || !memmem(start, file->size, FORMAT_ATTRIBUTE, strlen(FORMAT_ATTRIBUTE)))
    return 1;
  int64_t earliest = 0, version;
  while (earliest != 1 &&
         (at = memmem(at, (size_t)(end - at), FORMAT_PREFIX, strlen(FORMAT_PREFIX)))) {
    bool is_mark = is_bytecode ? !at[-1] : follows_attribute(start, at);
    const char *digits = at += strlen(FORMAT_PREFIX);
    while (at < end && *at >= '0' && *at <= '9')
      at++;
    if (is_mark && parse_integer_bytes(digits, (size_t)(at - digits), &version) && version > 0 &&
        (!earliest || version < earliest))
      earliest = version;
  }
  return earliest ? earliest : 1;
}

NpucError *stored_ir_check_version(const MappedFile *file) {
  int64_t version = version_of(file);
  if (version <= IR_VERSION)
    return NULL;
  return error_new("the IR has format version %" PRId64
                   ", and this release reads up to version %d; use a newer npuc",
                   version, IR_VERSION);
}
