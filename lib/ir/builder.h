// Creating ops. A builder holds the insertion point and the location of what it makes.
#pragma once

#include "ir/index.h"
#include "ir/types.h"

typedef struct {
  MlirContext context;
  Arena *arena;
  IndexContext *indices;
  MlirBlock block;
  MlirOperation before; // null: the end of the block
  MlirLocation location;
} Builder;

// Has no insertion point until one of the next four gives it one. Each of those returns a copy that
// shares the arena and the index context; the first two take the op's location.
Builder builder_new(Arena *arena, MlirContext context);
Builder builder_before(const Builder *builder, MlirOperation op);
Builder builder_after(const Builder *builder, MlirOperation op);
Builder builder_at_start(const Builder *builder, MlirBlock block);
Builder builder_at_end(const Builder *builder, MlirBlock block);

// One with a null value is left out.
typedef struct {
  const char *name;
  MlirAttribute value;
} NamedValue;

typedef struct {
  const char *name;
  const MlirValue *operands;
  int operand_count;
  const MlirType *results;
  int result_count;
  const NamedValue *attributes;
  int attribute_count;
  int regions; // each gets one empty block
} OpSpec;

// Fields of an OpSpec. Their arguments are evaluated once, in no stated order.
#define OPERANDS(...)                                                                              \
  .operands = (MlirValue[]){__VA_ARGS__}, .operand_count = COUNT_OF(((MlirValue[]){__VA_ARGS__}))
#define OPERAND_LIST(list) .operands = (list).items, .operand_count = (list).count
#define RESULT(type) .results = (MlirType[]){type}, .result_count = 1
#define RESULT_LIST(list) .results = (list).items, .result_count = (list).count
#define ATTRIBUTES(...)                                                                            \
  .attributes = (NamedValue[]){__VA_ARGS__},                                                       \
  .attribute_count = COUNT_OF(((NamedValue[]){__VA_ARGS__}))

MlirOperation ir_op(Builder *b, OpSpec spec);
// IR_VALUE(b, "arith.addi", OPERANDS(x, y), RESULT(type))
#define IR_OP(b, op_name, ...) ir_op(b, (OpSpec){.name = (op_name), __VA_ARGS__})
#define IR_VALUE(b, ...) op_result(IR_OP(b, __VA_ARGS__), 0)

// Moves an op to the insertion point.
void ir_move(Builder *b, MlirOperation op);
// Moves all the ops of a block there.
void ir_move_all(Builder *b, MlirBlock block);
// Inserts a deep copy whose operands are replaced through `values`, which then also maps the op's
// results to the copy's. `values` may be NULL.
MlirOperation ir_clone(Builder *b, MlirOperation op, Map *values);
// Makes an op of the same kind with the same attributes and location, and no regions.
MlirOperation ir_op_like(Builder *b, MlirOperation op, ValueList operands, TypeList results);

MlirLocation location_named(MlirContext context, const char *name);
MlirLocation location_fuse(MlirLocation a, MlirLocation b);
