// From the ops of one function to its code. A vector is the list of its lanes, in row-major order,
// and a scalar is a list of one.
#pragma once

#include "codegen/source/scalars.h"
#include "target/target.h"

typedef struct {
  Node *name;
  MemoryKind kind;
  CType element;
  int64_t alignment; // of its start, in bytes
  bool is_constant;
  bool is_variable; // its one element is written without a subscript
  bool is_punned;   // memory of another type overlaps it
} Array;

// On a CPU, the buffers that are too large for the stack. Each type has an array of its own.
typedef struct {
  Node *arrays[C_TYPE_COUNT];
  int64_t used[C_TYPE_COUNT], most[C_TYPE_COUNT]; // elements: by those in scope, and ever
} Scratch;

typedef struct {
  Code code;
  const Target *target;
  bool has_f64, uses_f64;
  Node *shared_memory;
  Scratch scratch;
  Map values;       // -> NodeList
  Map memories;     // -> Array
  Map applications; // the result of an affine.apply -> Index
  Map lowerings;    // an intrinsic's name -> its copy, whose arithmetic is expanded
  OpList copies;
  VEC(const char *) callees; // the user's functions, which no variable may hide
} Translator;

typedef struct {
  const char *op; // NULL ends a table
  // Returns false after it has reported an error.
  bool (*translate)(Translator *t, MlirOperation op);
} Translation;

extern const Translation control_translations[], memory_translations[], vector_translations[];

// Frees the copies. The arena is the caller's.
void translator_close(Translator *t);

bool translate_block(Translator *t, MlirBlock block);
// Always false.
bool refuse_to_write(const Translator *t, MlirOperation op, const char *why);
// Reports an error at `op` unless the language and the target have the type's elements.
bool check_type(Translator *t, MlirOperation op, MlirType type);

// The type that holds an element or a lane. f16 and bf16 are held as their bits.
CType c_type_of(MlirType type);
int bits_in_lane(MlirType type);
int lanes_in(MlirType type);
// The text of an attribute, such as "#vector.kind<add>"; empty when the op lacks it.
const char *printed_attribute(const Translator *t, MlirOperation op, const char *name);

NodeList lanes_of(const Translator *t, MlirValue value);
static inline Node *scalar_of(const Translator *t, MlirValue value) {
  return lanes_of(t, value).items[0];
}
// Always true.
bool define_lanes(Translator *t, MlirValue value, NodeList lanes);
bool define_scalar(Translator *t, MlirValue value, Node *node);
NodeList repeated_lane(Translator *t, Node *lane, int count);
Node *zero_of(Translator *t, MlirType type);

Index index_from(Translator *t, MlirValue value);
// The results of the op's affine map, over its operands from `first` on. None if it is absent.
IndexList mapped_indices(Translator *t, MlirOperation op, const char *map, int first);

static inline Array *memory_of(const Translator *t, MlirValue buffer) {
  return map_get(&t->memories, buffer.ptr);
}
void define_memory(Translator *t, MlirValue buffer, Array memory);

// arithmetic.c
bool is_elementwise(MlirOperation op);
bool translate_elementwise(Translator *t, MlirOperation op);
// The op of that name, on two lanes of `type`.
Node *combine_lanes(Translator *t, const char *name, MlirType type, Node *x, Node *y);

// inline_ptx.c
bool translate_ptx(Translator *t, MlirOperation op);

// wide_conditions.c
bool is_wide_arithmetic(MlirOperation op);
bool translate_wide_arithmetic(Translator *t, MlirOperation op);
