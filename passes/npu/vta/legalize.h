// What the files of --npu-legalize share. A function that returns false has reported an error.
#pragma once

#include "dialects/npu/npu.h"
#include "sim/vta.h"

typedef struct SramBuffer SramBuffer;

// A buffer of accumulators, as the general ops see it.
struct SramBuffer {
  MlirValue value;
  int64_t element_bytes; // 1 or 4
  int64_t bytes;         // before it is widened
  int first_use, last_use;
  // Only loads of constants write it, and only a requantize reads it, as a parameter. It takes no
  // room: `contents` follows the loads.
  bool is_table;
  uint8_t *contents;
  SramBuffer *home;  // whose storage it shares; itself at first
  int64_t room;      // of a home: the bytes of that storage
  MlirValue staging; // the activations through which its bytes arrive
};

// A general op. Except in tables, its accumulators are addressed as they will be: 4 bytes for each
// element. The width of a vector op is VTA_LANES.
typedef struct {
  MlirOperation op;
  NpuWork work;
  SramBuffer *accumulators[MAX_OPERANDS]; // NULL for any other operand
} GeneralOp;

// An op that VTA has. Its last operand may be values among the layer's parameters.
typedef struct {
  NpuWork work;
  MlirLocation location;
  int64_t parameter_offset, parameter_bytes;
} LegalOp;

// Bytes in which equal pieces are kept once.
typedef struct {
  Text bytes;
  Map offsets;
} BytePool;

typedef struct {
  Builder builder; // at the end of the layer
  Arena *arena;
  MlirOperation function;
  Map constants; // from an argument to its MlirStringRef, which a splat repeats
  VEC(GeneralOp) ops;
  VEC(SramBuffer *) buffers;
  BytePool pool; // the constants that this pass adds
  MlirValue pool_argument;

  MlirOperation current; // what is being rewritten
  struct {
    VEC(LegalOp) ops;
    BytePool parameters;
    int64_t free_bytes; // of the accumulators
    MlirValue identity;
  } layer;
} Legalizer;

// buffers.c: fills in `ops` and `buffers`, and lets results take the place of dead sources.
bool vta_plan_buffers(Legalizer *l);
bool vta_is_in_place(const GeneralOp *op, int source);
bool vta_is_commutative(VectorOp op);

// transfers.c
bool vta_legalize_transfer(Legalizer *l, const GeneralOp *op);

// compute.c
bool vta_legalize_matmul(Legalizer *l, const GeneralOp *op);
bool vta_legalize_vector(Legalizer *l, const GeneralOp *op);
// Each takes only the loops and the destination of `target`.
void vta_reset(Legalizer *l, const NpuWork *target);
void vta_fill(Legalizer *l, const NpuWork *target, int32_t value);

// legalize.c
void vta_emit(Legalizer *l, const NpuWork *work);
// The offset of a piece, which is a multiple of `alignment`.
int64_t byte_pool_add(BytePool *pool, const void *bytes, int64_t length, int64_t alignment);
// Makes the source of a load these bytes.
void vta_load_constant(Legalizer *l, NpuWork *load, const void *bytes, int64_t length);
// Reports "VTA cannot <what>" at the current op.
bool vta_refuse(const Legalizer *l, const char *what, ...) PRINTF_LIKE(2);
