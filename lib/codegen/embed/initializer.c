#include "codegen/embed/initializer.h"

#include "codegen/source/scalars.h"
#include "ir/constant.h"
#include "ir/types.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FULL_LINE = 76 };

// Only math.h has names for an infinity and a NaN.
static void append_float(Text *text, double value, bool is_f32) {
  if (isfinite(value))
    c_append_hexadecimal(text, value, is_f32);
  else
    text_printf(text, is_f32 ? "%d.0f / 0.0f" : "%d.0 / 0.0", (value > 0) - (value < 0));
}

static void append_element(Text *text, CType type, const char *element) {
  union {
    uint64_t bits;
    float f32;
    double f64;
  } value = {0};
  memcpy(&value, element, (size_t)c_bytes(type));
  int unused = 64 - (8 * c_bytes(type));
  int64_t with_sign = (int64_t)(value.bits << unused) >> unused;
  if (c_is_float(type))
    append_float(text, type == C_F32 ? value.f32 : value.f64, type == C_F32);
  else if (c_range(type).low == 0)
    text_printf(text, "%" PRIu64 "%s", value.bits, c_bytes(type) < 4 ? "" : "u");
  else if (with_sign == INT64_MIN)
    text_printf(text, "INT64_MIN");
  else
    text_printf(text, "%" PRId64, with_sign);
}

static bool is_all_zero(MlirStringRef bytes) {
  return !bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.length - 1) == 0;
}

bool write_initializer(MlirLocation location, const char *name, CType type, MlirAttribute elements,
                       MlirStringCallback write, void *sink) {
  Arena arena = {0};
  MlirStringRef bytes;
  if (!constant_bytes(&arena, elements, location, &bytes)) {
    arena_free(&arena);
    return false;
  }
  int64_t count = shape_elements(shape_of(mlirAttributeGetType(elements)));
  int64_t step = constant_is_splat(elements) ? 0 : c_bytes(type);
  write(string_ref(arena_printf(&arena, "\nstatic const %s %s[%" PRId64 "] = {",
                                c99_language.types[type], name, count)),
        sink);
  count = is_all_zero(bytes) ? 1 : count;
  Text line = {.arena = &arena};
  for (int64_t i = 0; i < count; i++) {
    text_printf(&line, "%s", line.length ? " " : "\n  ");
    append_element(&line, type, bytes.data + (i * step));
    text_append(&line, ",", 1);
    if (line.length >= FULL_LINE || i + 1 == count) {
      write(mlirStringRefCreate(line.bytes, line.length), sink);
      line.length = 0;
    }
  }
  write(string_ref("\n};\n"), sink);
  arena_free(&arena);
  return true;
}
