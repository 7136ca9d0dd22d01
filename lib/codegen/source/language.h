// What the printer must know about a language. All else is the C that they have in common.
//
// In a template, a word in braces is filled in. A format is that of a Node (see code.h).
#pragma once

#include "support/arena.h"
#include "target/gpu.h"

// clang-format off
typedef enum {
  C_BOOL, C_I8, C_U8, C_I16, C_U16, C_I32, C_U32, C_I64, C_U64, C_F32, C_F64, C_TYPE_COUNT
} CType;
// clang-format on

static inline bool c_is_float(CType type) { return type >= C_F32; }
int c_bytes(CType type);

typedef enum { MEMORY_GLOBAL, MEMORY_SHARED, MEMORY_PRIVATE, MEMORY_KINDS } MemoryKind;

// Formats for the type of 32 bits and for that of 64.
typedef struct {
  const char *narrow, *wide;
} BySize;

typedef struct {
  const char *name;
  const char *preamble, *f64_preamble;

  const char *types[C_TYPE_COUNT]; // NULL for one that it lacks
  const char *long_suffix;         // of a literal
  const char *infinity;            // an f32; NULL where it must be given by its bits
  // It may compute floats with more digits than their type has, until they are assigned. That goes
  // for decimal literals too.
  bool has_excess_precision;

  const char *function;         // {name}, and of threads {x}, {y}, {z} and {threads}
  const char *helper;           // what stands before any other function
  const char *buffer_parameter; // {pointer}, {name}, {offset}, {position}
  const char *buffer_start;     // a statement: {name}, {offset}, {bytes} of an element; may be NULL
  const char *counter_parameter; // {name}, {position}
  const char *last_parameters;   // may be NULL
  int most_parameters;           // buffers and counters; 0 for no limit
  const char *ids[6];            // by GridAxis

  const char *qualifiers[MEMORY_KINDS]; // of what a pointer points to
  const char *no_alias;
  const char *shared_memory; // declares {name}, of {bytes}
  const char *barrier;
  const char *shuffle; // of 32 bits, by a {mask}; may be NULL

  struct {
    const char *stems[C_TYPE_COUNT]; // a type's name is this and its lanes
    int most_lanes;
    const char *make;    // {vector}, {lanes}
    bool has_arithmetic; // on floats; `make` then also takes one value for all lanes
    // For addresses that are aligned only as an element is: {vector}, {count}, {qualifier},
    // {address}, {value}
    const char *load, *store;
    int widest_unaligned_element; // in bytes
  } vectors;

  const char *math_prefix, *f32_suffix; // of a function of the math library; the first may be NULL
  const char *multiply_add; // a format, where there is no fma; the compiler then may fuse it
  BySize unfused_product;   // NULL where the preamble sees to that
  BySize float_to_bits, bits_to_float;
  // Of unsigned integers.
  BySize leading_zeros, count_ones;
  const char *high_product; // of 64 bits
  const char *min, *max;    // of two integers of one type
} Language;

const Language *language_of(GpuLanguage language);
// For a CPU. It has no threads and no vectors, and its library is in c99_library.c.
extern const Language c99_language;

// fill(arena, "{a} + {b}", "a", "x", "b", "y", NULL). Other braces stay.
const char *fill_template(Arena *arena, const char *text, ...) __attribute__((sentinel));
