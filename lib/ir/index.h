// Index expressions and their one simplifier.
//
// An Index is a sum of a constant and multiples of atoms. An atom is a variable, or the floordiv or
// the mod of an Index by a positive constant. Every function here returns a simplified Index, using
// the ranges of the variables. A condition is an Index that means "this is at least zero".
#pragma once

#include "ir/ir.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

// Inclusive. A bound of this size stands for "unknown".
#define INDEX_UNBOUNDED ((int64_t)1 << 60)
typedef struct {
  int64_t low, high;
} Range;

typedef struct Atom Atom;

typedef struct {
  Atom *atom;
  int64_t coefficient;
} Term;

// Immutable. Zero when zeroed.
typedef struct {
  const Term *terms;
  int count;
  int64_t constant;
} Index;

typedef VEC(Index) IndexList;
typedef VEC(Atom *) AtomList;

typedef enum { ATOM_VARIABLE, ATOM_FLOORDIV, ATOM_MOD } AtomKind;

// Equal atoms of one context have one address.
struct Atom {
  AtomKind kind;
  int id;
  MlirValue variable; // null for a variable from index_placeholder
  Index operand;
  int64_t divisor;
  Range known; // a pass may narrow this while it builds code for one case
};

// Start with `IndexContext indices = {.arena = arena}`.
typedef struct {
  Arena *arena;
  Map atoms;
  int atom_count;
  bool overflowed; // some result was too large to mean anything
} IndexContext;

static inline Index index_constant(int64_t value) { return (Index){.constant = value}; }
static inline bool index_is_constant(Index index) { return index.count == 0; }
// What an index-typed value stands for. Axes and loop variables have the range that their op's
// `extents` give; constants and affine.apply are seen through.
Index index_of_value(IndexContext *context, MlirValue value);
// A variable that is no SSA value.
Index index_placeholder(IndexContext *context, Range range);
Index index_of_atom(IndexContext *context, Atom *atom);

Index index_add(IndexContext *context, Index a, Index b);
Index index_sub(IndexContext *context, Index a, Index b);
Index index_scale(IndexContext *context, Index index, int64_t factor);
Index index_offset(IndexContext *context, Index index, int64_t offset);
// a * factor + b
Index index_scale_add(IndexContext *context, Index a, int64_t factor, Index b);
Index index_floordiv(IndexContext *context, Index index, int64_t divisor);
Index index_mod(IndexContext *context, Index index, int64_t divisor);

// The conditions index >= bound and index < bound.
Index index_at_least(IndexContext *context, Index index, int64_t bound);
Index index_below(IndexContext *context, Index index, int64_t bound);

bool index_equal(Index a, Index b);
// 0 when the atom is not one of the terms.
int64_t index_coefficient(Index index, const Atom *atom);
// The terms without `atom`.
Index index_without(IndexContext *context, Index index, const Atom *atom);
// Whether the variable occurs at any depth.
bool atom_uses(const Atom *atom, MlirValue variable);
bool index_uses(Index index, MlirValue variable);
bool indices_use(IndexList indices, MlirValue variable);
// Whether the variable occurs in no floordiv and no mod.
bool index_is_linear_in(Index index, MlirValue variable);
// The multiple of the variable among the terms.
int64_t index_step(Index index, MlirValue variable);
// Appends the variables that `variables` lacks, in order of appearance.
void index_variables(Arena *arena, Index index, AtomList *variables);

// Variables and what replaces them. Empty when zeroed.
typedef struct {
  Map replacements;
} Substitution;

void substitution_set(IndexContext *context, Substitution *substitution, MlirValue variable,
                      Index replacement);
void substitution_clear(IndexContext *context, Substitution *substitution, MlirValue variable);
// NULL when the variable stays.
const Index *substitution_get(const Substitution *substitution, MlirValue variable);
Index index_substitute(IndexContext *context, Index index, const Substitution *substitution);
IndexList indices_substitute(IndexContext *context, IndexList indices,
                             const Substitution *substitution);

//===--- Ranges (index_range.c) ---===//

Range atom_range(const Atom *atom);
Range index_range(Index index);
// Whether `condition` holds wherever all of `given` do. False means "not shown".
bool index_proves(IndexContext *context, Index condition, IndexList given);
// Appends the condition unless it always holds or the list has it.
void conditions_add(IndexContext *context, IndexList *conditions, Index condition);
// Whether one of them never holds.
bool conditions_impossible(IndexList conditions);

//===--- To and from MLIR (index_affine.c) ---===//

// `inputs` stand for the map's dimensions and then its symbols. The map must be linear.
IndexList indices_from_map(IndexContext *context, MlirAffineMap map, const Index *inputs);
// Whether every product, floordiv, ceildiv and mod is by a constant, positive where it divides.
bool affine_map_is_linear(MlirAffineMap map);
// `dimensions` must hold every variable of `indices`.
MlirAffineMap indices_to_map(MlirContext context, Arena *arena, IndexList indices,
                             AtomList dimensions);
// An extent that is still symbolic. It is also what MLIR gives for a `?` in a shape.
#define OPEN_EXTENT INT64_MIN
// The extents of the block arguments of an op that has axes or is a loop.
IntList op_extents(Arena *arena, MlirOperation op);
MlirAttribute extents_attribute(MlirContext context, const int64_t *extents, int count);
