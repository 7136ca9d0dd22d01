#include "analysis/region.h"

#include "support/integer.h"

Index index_flatten(IndexContext *context, Shape shape, IndexList indices, int first, int end) {
  Index position = index_constant(0);
  for (int i = first; i < end; i++)
    position = index_scale_add(context, position, shape.dims[i], indices.items[i]);
  return position;
}

int64_t span_length(Shape shape, int first, int end) {
  int64_t length = 1;
  for (int i = first; i < end; i++)
    length *= shape.dims[i];
  return length;
}

void index_unflatten(IndexContext *context, Shape shape, Index position, int first, int end,
                     IndexList *indices) {
  for (int i = first; i < end; i++) {
    Index digit = index_floordiv(context, position, max_i64(span_length(shape, i + 1, end), 1));
    if (i > first)
      digit = index_mod(context, digit, max_i64(shape.dims[i], 1));
    VEC_PUSH(context->arena, indices, digit);
  }
}

// An index lies in [low, low + width]. The width is INDEX_UNBOUNDED when nothing is known.
typedef struct {
  Index low;
  int64_t width;
} Interval;

static const Interval unknown = {.width = INDEX_UNBOUNDED};

static bool is_defined_inside(MlirValue variable, MlirBlock block) {
  return !variable.ptr || op_ancestor_in(value_owner(variable), block).ptr != NULL;
}

static Interval interval_of(IndexContext *context, Index index, MlirBlock block);

static Interval atom_interval(IndexContext *context, Atom *atom, MlirBlock block) {
  Interval fixed = {index_of_atom(context, atom), 0};
  Range range = atom_range(atom);
  Interval whole = range.low <= -INDEX_UNBOUNDED || range.high >= INDEX_UNBOUNDED
                       ? unknown
                       : (Interval){index_constant(range.low), range.high - range.low};
  if (atom->kind == ATOM_VARIABLE)
    return is_defined_inside(atom->variable, block) ? whole : fixed;
  Interval operand = interval_of(context, atom->operand, block);
  if (operand.width == 0 && index_equal(operand.low, atom->operand))
    return fixed;
  int64_t width = ceil_div(operand.width, atom->divisor);
  if (atom->kind == ATOM_MOD || operand.width == INDEX_UNBOUNDED || width >= whole.width)
    return whole;
  return (Interval){index_floordiv(context, operand.low, atom->divisor), width};
}

static Interval interval_of(IndexContext *context, Index index, MlirBlock block) {
  Interval sum = {index_constant(index.constant), 0};
  for (int i = 0; i < index.count; i++) {
    int64_t coefficient = index.terms[i].coefficient, width;
    Interval atom = atom_interval(context, index.terms[i].atom, block);
    if (!checked_mul(atom.width, coefficient < 0 ? -coefficient : coefficient, &width) ||
        width >= INDEX_UNBOUNDED - sum.width)
      return unknown;
    Index lowest = coefficient > 0 ? atom.low : index_offset(context, atom.low, atom.width);
    sum.low = index_add(context, sum.low, index_scale(context, lowest, coefficient));
    sum.width += width;
  }
  return sum;
}

static Interval interval_union(IndexContext *context, Interval a, Interval b) {
  Index distance = index_sub(context, b.low, a.low);
  if (a.width == INDEX_UNBOUNDED || b.width == INDEX_UNBOUNDED || !index_is_constant(distance))
    return unknown;
  int64_t low = min_i64(0, distance.constant), high = max_i64(a.width, distance.constant + b.width);
  return (Interval){index_offset(context, a.low, low), min_i64(high - low, INDEX_UNBOUNDED)};
}

static Span span_of(IndexContext *context, Shape shape, AccessList accesses, MlirBlock block,
                    int first, int end) {
  Interval all = unknown;
  for (int i = 0; i < accesses.count; i++) {
    Index position = index_flatten(context, shape, accesses.items[i], first, end);
    Interval one = interval_of(context, position, block);
    all = i ? interval_union(context, all, one) : one;
  }
  int64_t length = span_length(shape, first, end);
  if (all.width + 1 >= length)
    return (Span){first, end, index_constant(0), length};
  return (Span){first, end, all.low, all.width + 1};
}

Region region_of_accesses(IndexContext *context, Shape shape, AccessList accesses,
                          MlirBlock block) {
  // For each count of leading dimensions: the least volume, and the last span that gives it.
  int64_t volumes[MAX_RANK + 1] = {1};
  Span last[MAX_RANK + 1] = {0};
  for (int end = 1; end <= shape.rank; end++) {
    volumes[end] = INT64_MAX;
    for (int first = end - 1; first >= 0; first--) {
      Span span = span_of(context, shape, accesses, block, first, end);
      if (volumes[first] * span.extent < volumes[end]) {
        volumes[end] = volumes[first] * span.extent;
        last[end] = span;
      }
    }
  }
  int count = 0;
  for (int end = shape.rank; end > 0; end = last[end].first)
    count++;
  Region region = {ARENA_NEW(context->arena, Span, count), count, count};
  for (int end = shape.rank; end > 0; end = last[end].first)
    region.items[--count] = last[end];
  return region;
}

Region region_by_dimension(IndexContext *context, Shape shape, AccessList accesses,
                           MlirBlock block) {
  Region region = {0};
  for (int d = 0; d < shape.rank; d++)
    VEC_PUSH(context->arena, &region, span_of(context, shape, accesses, block, d, d + 1));
  return region;
}

bool region_equal(Region a, Region b) {
  for (int i = 0; a.count == b.count && i < a.count; i++)
    if (a.items[i].end != b.items[i].end || a.items[i].extent != b.items[i].extent ||
        !index_equal(a.items[i].low, b.items[i].low))
      return false;
  return a.count == b.count;
}
