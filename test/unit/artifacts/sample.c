// An artifact written in C, which tests the runtime independently of the compiler.
//
//   affine  sum = x + bias, where the bias has a default; y = FACTOR * sum
//   echo    copies a [2,3,4] tensor of each element type
//   edges   copies a scalar and an empty tensor
#include "npuc/types.h"
#include "runtime/artifact_format.h"

#include <stddef.h>

#ifndef FACTOR
#define FACTOR 2
#endif

enum { ROWS = 2, COLUMNS = 3, MATRIX_BYTES = 4 * ROWS * COLUMNS, ECHO_ELEMENTS = 24 };

// Name, type and size.
#define TYPES(X)                                                                                   \
  X(float32, NPUC_FLOAT32, 4)                                                                      \
  X(uint8, NPUC_UINT8, 1)                                                                          \
  X(int8, NPUC_INT8, 1)                                                                            \
  X(uint16, NPUC_UINT16, 2)                                                                        \
  X(int16, NPUC_INT16, 2)                                                                          \
  X(int32, NPUC_INT32, 4)                                                                          \
  X(int64, NPUC_INT64, 8)                                                                          \
  X(boolean, NPUC_BOOL, 1)                                                                         \
  X(float16, NPUC_FLOAT16, 2)                                                                      \
  X(float64, NPUC_FLOAT64, 8)                                                                      \
  X(uint32, NPUC_UINT32, 4)                                                                        \
  X(uint64, NPUC_UINT64, 8)                                                                        \
  X(bfloat16, NPUC_BFLOAT16, 2)

#define ECHO_INDEX(name, type, size) ECHO_##name,
enum { TYPES(ECHO_INDEX) ECHO_COUNT };

typedef struct {
  float factor, bias[COLUMNS];
  int64_t matrix_bytes, scalar_bytes, empty_bytes, echo_bytes[ECHO_COUNT];
} Weights;

#define ECHO_BYTES(name, type, size) (size) * ECHO_ELEMENTS,
_Alignas(ARTIFACT_ALIGNMENT) const Weights npuc_weights = {
    FACTOR, {10, 20, 30}, MATRIX_BYTES, 4, 0, {TYPES(ECHO_BYTES)}};

static void add_rows(void *closure, int64_t begin, int64_t end, void *scratch) {
  void *const *arguments = closure;
  const float *x = arguments[0], *bias = arguments[1];
  volatile float *staged = scratch;
  for (int64_t i = begin * COLUMNS; i < end * COLUMNS; i++) {
    *staged = x[i];
    ((float *)arguments[2])[i] = *staged + bias[i % COLUMNS];
  }
}

void add(const ArtifactHost *host, void *const *arguments) {
  host->parallel_for(host, add_rows, (void *)arguments, ROWS);
}

void scale(const ArtifactHost *host, void *const *arguments) {
  (void)host;
#ifdef WITH_FAULTS
  // The first sum decides: -1 crashes, and -2 never returns.
  if (*(const float *)arguments[0] == -1)
    __builtin_trap();
  while (*(const volatile float *)arguments[0] == -2)
    ;
#endif
  for (int i = 0; i < ROWS * COLUMNS; i++)
    ((float *)arguments[2])[i] = ((const float *)arguments[0])[i] * *(const float *)arguments[1];
}

void copy(const ArtifactHost *host, void *const *arguments) {
  (void)host;
  for (int64_t i = 0; i < *(const int64_t *)arguments[1]; i++)
    ((volatile char *)arguments[2])[i] = ((const char *)arguments[0])[i];
}

#ifdef WITH_INITIALISER
__attribute__((constructor)) static void must_not_run(void) { __builtin_trap(); }
#endif

#define STRINGS(X)                                                                                 \
  X(none, "")                                                                                      \
  X(producer, "sample 1")                                                                          \
  X(target, "{}")                                                                                  \
  X(add, "add")                                                                                    \
  X(scale, "scale")                                                                                \
  X(copy, "copy")                                                                                  \
  X(affine, "affine")                                                                              \
  X(echo, "echo")                                                                                  \
  X(edges, "edges")                                                                                \
  X(x, "x")                                                                                        \
  X(bias, "x=b:0")                                                                                 \
  X(y, "y")                                                                                        \
  X(sum, "sum \"\\\n\xFF")                                                                         \
  X(add_nodes, "/layer/Add")                                                                       \
  X(scale_nodes, "/layer/Mul, /layer/Relu")                                                        \
  X(scalar, "scalar")                                                                              \
  X(empty, "empty")

#define STRING_FIELD(name, text) char(name)[sizeof(text)];
#define STRING_VALUE(name, text) .name = {text},
#define TYPE_NAME_FIELD(name, type, size) STRING_FIELD(name, #name)
#define TYPE_NAME_VALUE(name, type, size) STRING_VALUE(name, #name)

typedef struct {
  ArtifactHeader header;
  ArtifactKernel kernels[3];
  ArtifactEntry entries[3];
  int64_t matrix_shape[2], row_shape[1], echo_shape[3], empty_shape[2];
  ArtifactTensor affine_inputs[2], affine_outputs[2], echo_tensors[ECHO_COUNT], edge_tensors[2];
  ArtifactArena arenas[2];
  ArtifactStep affine_steps[3], echo_steps[ECHO_COUNT], edge_steps[2];
  ArtifactBuffer affine_arguments[3][3], echo_arguments[ECHO_COUNT][3], edge_arguments[2][3];
  struct {
    STRINGS(STRING_FIELD) TYPES(TYPE_NAME_FIELD)
  } strings;
} Manifest;

enum { ADD, SCALE, COPY };

#define MEMBER(name) ((Manifest *)0)->name
#define TABLE(name) {offsetof(Manifest, name), sizeof MEMBER(name) / sizeof MEMBER(name)[0]}
#define STRING(name) {offsetof(Manifest, strings.name), sizeof MEMBER(strings.name) - 1}
#define TENSOR(name, type, shape) {STRING(name), type, TABLE(shape), 0, 0, -1, {0, 0}}
#define STEP(kernel, nodes, buffers)                                                               \
  {ARTIFACT_STEP_LAUNCH, kernel, STRING(nodes), TABLE(buffers), 0}
#define WEIGHT(name) {ARTIFACT_WEIGHTS, 0, offsetof(Weights, name), sizeof npuc_weights.name}
#define MATRIX(space, index) {space, index, 0, MATRIX_BYTES}
#define SUM {ARTIFACT_ARENA, 1, ARTIFACT_ALIGNMENT, MATRIX_BYTES}
#define COPIED(index, bytes, length)                                                               \
  {                                                                                                \
    {ARTIFACT_INPUT, index, 0, bytes}, WEIGHT(length), { ARTIFACT_OUTPUT, index, 0, bytes }        \
  }

#define ECHO_TENSOR(name, type, size) TENSOR(name, type, echo_shape),
#define ECHO_STEP(name, type, size) STEP(COPY, name, echo_arguments[ECHO_##name]),
#define ECHO_ARGUMENTS(name, type, size)                                                           \
  COPIED(ECHO_##name, (size) * ECHO_ELEMENTS, echo_bytes[ECHO_##name]),

const Manifest npuc_manifest = {
    .header = {{'N', 'P', 'U', 'C', '-', 'A', 'R', 'T'},
               ARTIFACT_VERSION,
               sizeof(Manifest),
               sizeof(Weights),
               STRING(producer),
               STRING(target),
               STRING(none),
               TABLE(kernels),
               TABLE(entries)},
    .kernels = {[ADD] = {STRING(add), ARTIFACT_DEVICE_CPU, 6, 0, 0},
                [SCALE] = {STRING(scale), ARTIFACT_DEVICE_CPU, 6, 0, 0},
                [COPY] = {STRING(copy), ARTIFACT_DEVICE_CPU, 0, 0, 0}},
    .entries = {{STRING(affine),
                 TABLE(affine_inputs),
                 TABLE(affine_outputs),
                 TABLE(arenas),
                 TABLE(affine_steps),
                 sizeof(float),
                 {0, 0}},
                {STRING(echo),
                 TABLE(echo_tensors),
                 TABLE(echo_tensors),
                 {0, 0},
                 TABLE(echo_steps),
                 0,
                 {0, 0}},
                {STRING(edges),
                 TABLE(edge_tensors),
                 TABLE(edge_tensors),
                 {0, 0},
                 TABLE(edge_steps),
                 0,
                 {0, 0}}},
    .matrix_shape = {ROWS, COLUMNS},
    .row_shape = {COLUMNS},
    .echo_shape = {2, 3, 4},
    .empty_shape = {0, 3},
    .affine_inputs = {{STRING(bias), NPUC_FLOAT32, TABLE(row_shape), 0, 0, offsetof(Weights, bias)},
                      TENSOR(x, NPUC_FLOAT32, matrix_shape)},
    .affine_outputs = {TENSOR(y, NPUC_FLOAT32, matrix_shape),
                       TENSOR(sum, NPUC_FLOAT32, matrix_shape)},
    .echo_tensors = {TYPES(ECHO_TENSOR)},
    .edge_tensors = {{STRING(scalar), NPUC_INT32, {0, 0}, 0.25, -3, -1},
                     TENSOR(empty, NPUC_FLOAT32, empty_shape)},
    .arenas = {{ARTIFACT_DEVICE_CPU, 1 << 20},
               {ARTIFACT_DEVICE_CPU, ARTIFACT_ALIGNMENT + MATRIX_BYTES}},
    .affine_steps = {STEP(ADD, add_nodes, affine_arguments[0]),
                     STEP(SCALE, scale_nodes, affine_arguments[1]),
                     STEP(COPY, none, affine_arguments[2])},
    .echo_steps = {TYPES(ECHO_STEP)},
    .edge_steps = {STEP(COPY, scalar, edge_arguments[0]), STEP(COPY, empty, edge_arguments[1])},
    .affine_arguments = {{MATRIX(ARTIFACT_INPUT, 1), {ARTIFACT_INPUT, 0, 0, 4 * COLUMNS}, SUM},
                         {SUM, WEIGHT(factor), MATRIX(ARTIFACT_OUTPUT, 0)},
                         {SUM, WEIGHT(matrix_bytes), MATRIX(ARTIFACT_OUTPUT, 1)}},
    .echo_arguments = {TYPES(ECHO_ARGUMENTS)},
    .edge_arguments = {COPIED(0, 4, scalar_bytes), COPIED(1, 0, empty_bytes)},
    .strings = {STRINGS(STRING_VALUE) TYPES(TYPE_NAME_VALUE)},
};
