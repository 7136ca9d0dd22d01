// The rule for a contraction that one of the target's dot-product instructions can compute.
#pragma once

#include "schedule/intrinsics/dot_products.h"
#include "schedule/rules/register_tile.h"
#include "schedule/rules/rules.h"

// The instruction for a stage that sums products of two widened reads, by their types; or NULL.
const DotProduct *stage_dot_product(const Target *target, MlirOperation stage);
// The block of sums to keep in registers, out of so many rows and vectors.
RegisterTile choose_dot_tile(Recorder *recorder, const char *stage, const Target *target,
                             const DotProduct *dot, int64_t rows, int64_t vectors);
// Has the instruction compute the two innermost loops of a stage, or else vectorizes them.
void use_dot_product(Recorder *recorder, const DotProduct *dot, const char *group,
                     const char *lane);

// False, and no step is taken, unless the operands are stored as the instruction needs them.
bool schedule_dot_product(const StageFacts *facts);
