// What te.compute and loop.stage have in common: a name, axes, a reducer and a formula.
//
// The axes are the arguments of the body: first one for each dimension of the output, then those
// that are reduced. The body gives one term; `where` says which terms take part in a reduction.
#pragma once

#include "dialects/te/reducer.h"
#include "ir/dialect.h"

typedef struct {
  const char *name;
  int64_t extent;
} Axis;

typedef VEC(Axis) AxisList;

typedef struct {
  const char *name;
  AxisList axes;
  int spatial_count;
  const Reducer *reducer; // NULL when nothing is reduced
} Domain;

#define DOMAIN_ATTRIBUTE_DEFS                                                                      \
  {"name", ATTRIBUTE_STRING, false, "The name by which a schedule finds the stage."},              \
      {"axes", ATTRIBUTE_STRINGS, false, "The names of the axes."},                                \
      {"extents", ATTRIBUTE_MAP, false, "The extent of each axis."},                               \
      {"reducer", ATTRIBUTE_ANY, true, "`add`, `mul`, `max`, `min`, or a `te.reducer`."},          \
      {"where", ATTRIBUTE_MAP, true,                                                               \
       "The conditions under which a term is part of the reduction."}

static inline const char *stage_name(MlirOperation stage) { return op_string(stage, "name"); }
// The tensors that a te.compute gives, or the buffers that a loop.stage writes. All have one shape.
ValueList stage_outputs(Arena *arena, MlirOperation stage);
// What the body yields for each.
static inline ValueList stage_terms(Arena *arena, MlirOperation stage) {
  return op_operands(arena, op_terminator(stage));
}
// The first of each.
MlirValue stage_output(MlirOperation stage);
static inline MlirValue stage_term(MlirOperation stage) {
  return op_operand(op_terminator(stage), 0);
}
Domain stage_domain(Arena *arena, MlirOperation stage);
// Sets the attributes of a new op, and adds the axes to its empty body.
void stage_set_domain(Arena *arena, MlirOperation stage, Domain domain);
IndexList stage_axes(IndexContext *context, MlirOperation stage);
IndexList stage_where(IndexContext *context, MlirOperation stage);
void stage_set_where(IndexContext *context, MlirOperation stage, IndexList conditions);
// Axes i0, i1, ... over a shape.
Domain domain_over(Arena *arena, const char *name, Shape shape);

// Parses `"name" (%i < 4) reduce add (%k < 8) where ...` and adds the attributes. With `bindings`,
// each axis is followed by `= index` in `scope`. Without, extents may be symbolic, and `scope` gets
// the names in them. Returns the axes' SSA names.
OperandList parse_domain(Parser *parser, Shape *shape, IndexScope *scope, IndexList *bindings);
// `bindings` is NULL, or has one index for each axis.
void print_domain(Printer *printer, MlirOperation stage, const Index *bindings);

// `< extent`: a constant or, unless `sizes` is NULL, an expression of symbolic sizes.
Index parse_extent(Parser *parser, IndexScope *sizes);
// The extents of an op whose last operands are the symbolic sizes in them.
IndexList printable_extents(Printer *printer, MlirOperation op);
// How many such operands there are.
int symbolic_size_count(MlirOperation op);
// Checks that each extent is a legal constant, or an expression of the results of te.dim.
bool verify_extents(MlirOperation op, Arena *arena);
// Checks `axes` and `extents` against the arguments of the body.
bool verify_axes(MlirOperation op, Arena *arena);
// Checks the attributes against the output's type, which is known to be sound.
bool verify_domain(MlirOperation stage, Arena *arena);
// Checks that the body holds scalar arithmetic, `reader` ops and a final `terminator` alone.
bool verify_formula(MlirOperation stage, Arena *arena, const char *reader, const char *terminator);

// `%value, ... : type, ...`, as terminators have it.
void parse_yield(Parser *parser);
void print_operand_and_type(Printer *printer, MlirOperation op);
