// What a freestanding C99 lacks. A file gets only the functions that it calls.
#include "codegen/source/c99.h"

#include <string.h>

static const char headers[] =
    "#include <stdbool.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "\n"
    "// What C leaves to the compiler, and this code relies on.\n"
    "typedef char npuc_needs_int_of_32_bits[~0u == 0xffffffffu ? 1 : -1];\n"
    "typedef char npuc_needs_shifts_that_keep_the_sign[-4 >> 1 == -2 ? 1 : -1];\n"
    "typedef char npuc_needs_conversions_that_wrap[(int8_t)0xffu == -1 ? 1 : -1];\n";

// In its own dialects, GCC fuses products and sums across statements, and lets a variable keep
// excess precision.
static const char float_checks[] =
    "\n"
    "#include <float.h>\n"
    "#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53\n"
    "#error \"float and double must be those of IEEE 754\"\n"
    "#endif\n"
    "#if defined __FAST_MATH__ || (defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__)\n"
    "#error \"compile this file without -ffast-math and -Ofast, which change its results\"\n"
    "#endif\n"
    "#if FLT_EVAL_METHOD == 2 && (defined __clang__ || !defined __STRICT_ANSI__)\n"
    "#error \"on 32-bit x86, compile this file with -msse2 -mfpmath=sse, or with gcc -std=c99\"\n"
    "#endif\n"
    "#if defined __GNUC__ && !defined __clang__ && !defined __STRICT_ANSI__\n"
    "#pragma GCC optimize(\"fp-contract=off\")\n"
    "#endif\n";

// Each is a template, for 32 and for 64 bits. A function calls only those before it.
static const struct {
  const char *name, *definition;
} functions[] = {
    {"npuc_to_bits{f}", "static {uint} npuc_to_bits{f}({float} x) {\n"
                        "  union { {float} value; {uint} bits; } both;\n"
                        "  both.value = x;\n"
                        "  return both.bits;\n"
                        "}\n"},
    {"npuc_from_bits{f}", "static {float} npuc_from_bits{f}({uint} bits) {\n"
                          "  union { {float} value; {uint} bits; } both;\n"
                          "  both.bits = bits;\n"
                          "  return both.value;\n"
                          "}\n"},
    {"npuc_signbit{f}", "static bool npuc_signbit{f}({float} x) {\n"
                        "  return npuc_to_bits{f}(x) >= {sign};\n"
                        "}\n"},
    {"npuc_fabs{f}", "static {float} npuc_fabs{f}({float} x) {\n"
                     "  return npuc_from_bits{f}(npuc_to_bits{f}(x) & ~{sign});\n"
                     "}\n"},
    {"npuc_copysign{f}", "static {float} npuc_copysign{f}({float} x, {float} y) {\n"
                         "  {uint} sign = npuc_to_bits{f}(y) & {sign};\n"
                         "  return npuc_from_bits{f}((npuc_to_bits{f}(x) & ~{sign}) | sign);\n"
                         "}\n"},
    {"npuc_trunc{f}", "static {float} npuc_trunc{f}({float} x) {\n"
                      "  return npuc_fabs{f}(x) < 0x1p{digits}{f} ? "
                      "npuc_copysign{f}(({float})(int{bits}_t)x, x) : x;\n"
                      "}\n"},
    {"npuc_floor{f}", "static {float} npuc_floor{f}({float} x) {\n"
                      "  {float} whole = npuc_trunc{f}(x);\n"
                      "  return whole > x ? whole - 1 : whole;\n"
                      "}\n"},
    {"npuc_ceil{f}", "static {float} npuc_ceil{f}({float} x) {\n"
                     "  {float} whole = npuc_trunc{f}(x);\n"
                     "  return whole < x ? whole + 1 : whole;\n"
                     "}\n"},
    {"npuc_rint{f}",
     "static {float} npuc_rint{f}({float} x) {\n"
     "  {float} size = npuc_fabs{f}(x), raised = size + 0x1p{digits}{f};\n"
     "  return size < 0x1p{digits}{f} ? npuc_copysign{f}(raised - 0x1p{digits}{f}, x) : x;\n"
     "}\n"},
    // Digit by digit, with one more to round by. A root is never halfway.
    {"npuc_sqrt{f}", "static {float} npuc_sqrt{f}({float} x) {\n"
                     "  {uint} bits = npuc_to_bits{f}(x), one = ({uint})1 << {digits};\n"
                     "  if (bits == 0 || bits >= {sign} - one)\n"
                     "    return x < 0 ? npuc_from_bits{f}({sign} - one / 2) : x;\n"
                     "  {uint} rest = bits & (one - 1), twice_root = 0;\n"
                     "  int exponent = (int)(bits >> {digits});\n"
                     "  if (exponent)\n"
                     "    rest |= one;\n"
                     "  else\n"
                     "    for (exponent = 1; rest < one; exponent--)\n"
                     "      rest <<= 1;\n"
                     "  exponent += {bias};\n"
                     "  rest <<= 1 + exponent % 2;\n"
                     "  for ({uint} digit = 2 * one; digit; digit >>= 1, rest <<= 1) {\n"
                     "    if (twice_root + digit <= rest) {\n"
                     "      rest -= twice_root + digit;\n"
                     "      twice_root += 2 * digit;\n"
                     "    }\n"
                     "  }\n"
                     "  return npuc_from_bits{f}((({uint})(exponent / 2 - 1) << {digits}) + "
                     "(twice_root + 2) / 4);\n"
                     "}\n"},
    {"npuc_leading_zeros{bits}", "static int npuc_leading_zeros{bits}({uint} x) {\n"
                                 "  int count = {bits};\n"
                                 "  for (; x; x >>= 1)\n"
                                 "    count--;\n"
                                 "  return count;\n"
                                 "}\n"},
    {"npuc_count_ones{bits}", "static int npuc_count_ones{bits}({uint} x) {\n"
                              "  int count = 0;\n"
                              "  for (; x; x &= x - 1)\n"
                              "    count++;\n"
                              "  return count;\n"
                              "}\n"},
    {"npuc_high_product", "static uint64_t npuc_high_product(uint64_t x, uint64_t y) {\n"
                          "  uint64_t x_low = (uint32_t)x, y_low = (uint32_t)y;\n"
                          "  uint64_t first = (x >> 32) * y_low + (x_low * y_low >> 32);\n"
                          "  uint64_t second = x_low * (y >> 32) + (uint32_t)first;\n"
                          "  return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);\n"
                          "}\n"},
    {"npuc_compact",
     "// Makes the corner of an array whose sizes are `shape` dense, if it lies within the "
     "bounds.\n"
     "static bool npuc_compact(void *data, size_t element_bytes, const int64_t *bounds,\n"
     "                         const int64_t *shape, int rank) {\n"
     "  unsigned char *bytes = (unsigned char *)data;\n"
     "  size_t count = 1;\n"
     "  for (int d = 0; d < rank; d++) {\n"
     "    if (shape[d] < 0 || shape[d] > bounds[d])\n"
     "      return false;\n"
     "    count *= (size_t)shape[d];\n"
     "  }\n"
     "  for (size_t i = 0; i < count; i++) {\n"
     "    size_t source = 0, stride = element_bytes, rest = i;\n"
     "    for (int d = rank - 1; d >= 0; d--) {\n"
     "      source += rest % (size_t)shape[d] * stride;\n"
     "      rest /= (size_t)shape[d];\n"
     "      stride *= (size_t)bounds[d];\n"
     "    }\n"
     "    for (size_t k = 0; k < element_bytes; k++)\n"
     "      bytes[i * element_bytes + k] = bytes[source + k];\n"
     "  }\n"
     "  return true;\n"
     "}\n"},
};

static const char *for_size(Arena *arena, const char *text, bool is_wide) {
  if (is_wide)
    return fill_template(arena, text, "f", "", "float", "double", "uint", "uint64_t", "bits", "64",
                         "sign", "0x8000000000000000u", "digits", "52", "bias", "1023", NULL);
  return fill_template(arena, text, "f", "f", "float", "float", "uint", "uint32_t", "bits", "32",
                       "sign", "0x80000000u", "digits", "23", "bias", "127", NULL);
}

void c99_note_calls(C99File *file, const char *code) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
  // A variable's name may hold that of a function, but no bracket follows it.
  for (const char *at = code; (at = strstr(at, "npuc_")); at += strspn(at, letters))
    if (at[strspn(at, letters)] == '(')
      map_put_bytes(file->kernels.arena, &file->called, at, strspn(at, letters), file);
}

const char *c99_preamble(C99File *file) {
  Arena *arena = file->kernels.arena;
  c99_note_calls(file, text_string(&file->helpers.text));
  const char *library = "";
  for (int i = COUNT_OF(functions) - 1; i >= 0; i--) {
    for (int is_wide = !!strchr(functions[i].name, '{'); is_wide >= 0; is_wide--) {
      const char *name = for_size(arena, functions[i].name, is_wide);
      if (!map_get_bytes(&file->called, name, strlen(name)))
        continue;
      const char *definition = for_size(arena, functions[i].definition, is_wide);
      c99_note_calls(file, definition);
      library = arena_printf(arena, "\n%s%s", definition, library);
    }
  }
  return arena_printf(arena, "%s%s%s%s", headers, file->uses_floats ? float_checks : "", library,
                      text_string(&file->helpers.text));
}
