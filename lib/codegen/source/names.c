#include "codegen/source/names.h"

#include <string.h>

// A stem leaves room for its number, so that a name that has been given can be taken as it is.
enum { LONGEST_STEM = 64, LONGEST_NAME = 80, COMMENT_COLUMNS = 100 };
// With every byte escaped, it still fits into C99's line of 4095 characters.
enum { LONGEST_STRING = 960 };

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// A variable may hide a library's function, unless the printer calls it.
static const char reserved_words[] =
    // C and C++
    " alignas alignof and and_eq asm auto bitand bitor break case catch char8_t char16_t char32_t"
    " class co_await co_return co_yield compl complex concept const const_cast consteval constexpr"
    " constinit continue decltype default defined delete do dynamic_cast else enum explicit export"
    " extern false for friend goto if imaginary inline main mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using"
    " virtual void volatile while xor xor_eq"
    // the macros of their libraries and compilers
    " assert errno i386 linux math_errhandling stderr stdin stdout unix"
    // OpenCL C
    " barrier constant generic global kernel kernel_exec local pipe read_only read_write uniform"
    " vec_step write_only"
    // CUDA C
    " blockDim blockIdx gridDim threadIdx warpSize"
    // Metal
    " compute device fragment mem_flags metal object_data precise ray_data simd_shuffle_xor thread"
    " threadgroup threadgroup_barrier threadgroup_imageblock vertex"
    // what the printer calls
    " acos acosh asin asinh atan atan2 atanh cbrt ceil clz copysign cos cosh fabs floor fma fmod"
    " log10 max min mul_hi mulhi popcount pow rint sin sinh sqrt tan trunc ";

// These are also reserved with the size of a vector or a matrix after them.
static const char reserved_stems[] = " bfloat bool char double float half int long longlong quad"
                                     " short uchar uint ulong ulonglong ushort vload vstore ";

static const char *const reserved_prefixes[] = {"npuc_", "as_",     "cl_",  "cles_", "get_",
                                                "make_", "packed_", "cuda", "CL",    "CU",
                                                "L_",    "M_",      "P_"};

static bool is_listed(Arena *arena, const char *list, const char *word, size_t length) {
  return strstr(list, arena_printf(arena, " %.*s ", (int)length, word));
}

static bool is_reserved(Arena *arena, const char *name) {
  size_t length = strlen(name), stem = strcspn(name, DIGITS);
  for (int i = 0; i < COUNT_OF(reserved_prefixes); i++)
    if (strncmp(name, reserved_prefixes[i], strlen(reserved_prefixes[i])) == 0)
      return true;
  bool may_be_macro = !strpbrk(name, LOWER_CASE) && strspn(name, UPPER_CASE) >= 2 && length > 2;
  bool may_be_type = length > 2 && strcmp(name + length - 2, "_t") == 0;
  bool is_sized = strspn(name + stem, DIGITS "x") == length - stem;
  // C names the float form of a function with an "f".
  bool is_float_form =
      name[length - 1] == 'f' && is_listed(arena, reserved_words, name, length - 1);
  return may_be_macro || may_be_type || is_float_form ||
         is_listed(arena, reserved_words, name, length) ||
         (is_sized && is_listed(arena, reserved_stems, name, stem));
}

bool is_identifier(const char *text) {
  return *text && !strchr(DIGITS, *text) && !text[strspn(text, DIGITS LOWER_CASE UPPER_CASE "_")];
}

const char *plain_name(Arena *arena, const char *wanted, size_t longest) {
  Text name = {.arena = arena};
  bool has_gap = false;
  for (const char *at = wanted; *at && name.length < longest; at++) {
    if (!strchr(DIGITS LOWER_CASE UPPER_CASE, *at)) {
      has_gap = name.length > 0;
      continue;
    }
    if (!name.length && strchr(DIGITS, *at))
      text_printf(&name, "v");
    text_printf(&name, "%s%c", has_gap ? "_" : "", *at);
    has_gap = false;
  }
  return name.length ? text_string(&name) : "v";
}

// NULL when it is taken. Nothing that a language reserves ends with one underscore.
static const char *try_name(Names *names, const char *name) {
  if (is_reserved(names->arena, name))
    name = arena_printf(names->arena, "%s_", name);
  if (map_get_string(&names->taken, name))
    return NULL;
  map_put_string(names->arena, &names->taken, name, names);
  return name;
}

static const char *next_numbered(Names *names, const char *stem, int first) {
  int *number = map_get_string(&names->last_numbers, stem);
  if (!number) {
    number = ARENA_NEW(names->arena, int, 1);
    *number = first - 1;
    map_put_string(names->arena, &names->last_numbers, stem, number);
  }
  const char *name = NULL;
  while (!name)
    name = try_name(names, arena_printf(names->arena, "%s_%d", stem, ++*number));
  return name;
}

const char *names_take(Names *names, const char *wanted) {
  const char *plain = plain_name(names->arena, wanted, LONGEST_NAME),
             *name = try_name(names, plain);
  return name ? name : next_numbered(names, plain, 1);
}

const char *names_take_numbered(Names *names, const char *stem) {
  return next_numbered(names, plain_name(names->arena, stem, LONGEST_STEM), 0);
}

void names_release(Names *names, const char *name) {
  map_put_string(names->arena, &names->taken, name, NULL);
}

const char *string_literal(Arena *arena, const char *words) {
  Text text = {.arena = arena};
  size_t length = strnlen(words, LONGEST_STRING);
  for (size_t i = 0; i < length; i++) {
    unsigned char byte = (unsigned char)words[i];
    if (byte < ' ' || byte > '~')
      text_printf(&text, "\\%03o", byte);
    else
      text_printf(&text, "%s%c", strchr("\"\\?", byte) ? "\\" : "", byte);
  }
  return arena_printf(arena, "\"%s%s\"", text_string(&text), words[length] ? "..." : "");
}

void append_comment(Text *text, const char *words) {
  size_t line = text->length;
  text_printf(text, "//");
  while (*words) {
    size_t length = strcspn(words, " ");
    if (text->length - line > strlen("//") && text->length - line + length >= COMMENT_COLUMNS) {
      line = text->length + 1;
      text_printf(text, "\n//");
    }
    text_printf(text, " ");
    for (size_t i = 0; i < length; i++) {
      unsigned char byte = (unsigned char)words[i];
      bool starts_trigraph = byte == '?' && words[i + 1] == '?';
      if (byte < ' ' || byte > '~' || byte == '\\' || starts_trigraph)
        text_printf(text, "\\x%02x", byte);
      else
        text_printf(text, "%c", byte);
    }
    words += length + (words[length] == ' ');
  }
  text_printf(text, "\n");
}
