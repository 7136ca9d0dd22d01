// The indices and the guard of an op that reads, writes or tests.
//
// Such an op keeps them as two affine maps, `indices` and `guard`, over its last operands. Either
// may be absent.
#pragma once

#include "ir/builder.h"

typedef struct {
  IndexList indices;
  IndexList guard; // conditions
} Access;

bool op_has_access(MlirOperation op);
// How many operands come before the inputs of the maps.
int access_leading_operands(MlirOperation op);
int access_index_count(MlirOperation op);
Access access_of(IndexContext *context, MlirOperation op);
// Conditions that always hold are dropped.
void access_set(IndexContext *context, MlirOperation op, Access access);
// Checks that the maps are linear and agree with each other and with the operands.
bool access_verify(MlirOperation op);

// In `op` and everything inside it, replaces variables wherever they are used: in accesses, in
// affine.apply and as plain operands. The op itself survives, unless it is an affine.apply.
void op_substitute(const Builder *builder, MlirOperation op, const Substitution *substitution);
