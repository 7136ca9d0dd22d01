// Einsum, as diagonals, sums and matrix products of two operands at a time.
#include "onnx/compose.h"
#include "onnx/operators.h"

#include <inttypes.h>
#include <string.h>

// A label is a letter, in ASCII's order, or a dimension of the ellipsis, aligned at its end.
enum { LETTERS = 52, LABELS = LETTERS + MAX_RANK, PAIRING_WINDOW = 16 };
typedef uint64_t LabelSet;
_Static_assert(LABELS <= 64, "a LabelSet has a bit for each label");

typedef struct {
  MlirValue value;
  IntList labels; // one for each dimension
} Labelled;

typedef struct {
  OnnxNode *node;
  const char *equation;
  int64_t sizes[LABELS];
  int uses[LABELS];
  VEC(Labelled) terms;
  IntList output;
} Einsum;

static LabelSet label_bit(int64_t label) { return (LabelSet)1 << label; }

static LabelSet set_of(IntList labels) {
  LabelSet set = 0;
  for (int i = 0; i < labels.count; i++)
    set |= label_bit(labels.items[i]);
  return set;
}

//===--- The equation ---===//

static void refuse_equation(const Einsum *e, const char *cause) {
  onnx_fail(e->node, "the equation '%s' %s", e->equation, cause);
}

static int letter_label(char c) {
  if (c >= 'A' && c <= 'Z')
    return c - 'A';
  return c >= 'a' && c <= 'z' ? (LETTERS / 2) + (c - 'a') : -1;
}

// An ellipsis stands for `spread` dimensions.
static IntList parse_labels(const Einsum *e, const char *text, size_t length, int spread) {
  IntList labels = {0};
  bool has_ellipsis = false;
  for (size_t i = 0; i < length; i++) {
    if (letter_label(text[i]) >= 0) {
      VEC_PUSH(e->node->arena, &labels, letter_label(text[i]));
    } else if (!has_ellipsis && strncmp(text + i, "...", 3) == 0) {
      has_ellipsis = true;
      i += 2;
      for (int k = spread; k > 0; k--)
        VEC_PUSH(e->node->arena, &labels, LABELS - k);
    } else {
      refuse_equation(e, "may have only letters and one '...' for each operand");
    }
  }
  return labels;
}

static void add_term(Einsum *e, MlirValue value, const char *text, size_t length) {
  Arena *arena = e->node->arena;
  Shape shape = value_shape(value);
  int letters = parse_labels(e, text, length, 0).count;
  Labelled term = {value, parse_labels(e, text, length, shape.rank - letters)};
  if (term.labels.count != shape.rank)
    refuse_equation(e, arena_printf(arena, "names %d dimensions of input %d, which is %s", letters,
                                    e->terms.count, shape_text(arena, shape)));
  LabelSet seen = 0;
  for (int d = 0; d < term.labels.count && !e->node->failed; d++) {
    int64_t label = term.labels.items[d], *size = &e->sizes[label];
    bool conflicts = e->uses[label] && *size != shape.dims[d] && *size != 1 && shape.dims[d] != 1;
    for (int k = 0; (seen & label_bit(label)) && k < d; k++)
      conflicts |= term.labels.items[k] == label && shape.dims[k] != shape.dims[d];
    if (conflicts)
      refuse_equation(e, arena_printf(arena,
                                      "gives dimension %d of input %d, which is %s, a "
                                      "label that has another size elsewhere",
                                      d, e->terms.count, shape_text(arena, shape)));
    if (!e->uses[label]++ || *size == 1)
      *size = shape.dims[d];
    seen |= label_bit(label);
  }
  VEC_PUSH(arena, &e->terms, term);
}

// Without `text`: the ellipsis, and then the letters that occur once.
static void parse_output(Einsum *e, const char *text) {
  int spread = 0;
  for (int label = LETTERS; label < LABELS; label++)
    spread += e->uses[label] > 0;
  e->output = parse_labels(e, text ? text : "...", strlen(text ? text : "..."), spread);
  for (int label = 0; !text && label < LETTERS; label++)
    if (e->uses[label] == 1)
      VEC_PUSH(e->node->arena, &e->output, label);
  LabelSet seen = 0;
  for (int i = 0; i < e->output.count; i++) {
    if (!e->uses[e->output.items[i]] || (seen & label_bit(e->output.items[i])))
      refuse_equation(e, "has a letter in its output that is repeated, or is in no input");
    seen |= label_bit(e->output.items[i]);
  }
}

static void parse_equation(Einsum *e) {
  OnnxNode *node = e->node;
  Text bare = {.arena = node->arena};
  for (const char *c = e->equation; *c; c++)
    if (*c != ' ')
      text_append(&bare, c, 1);
  const char *at = text_string(&bare), *arrow = strstr(at, "->");
  const char *end = arrow ? arrow : at + strlen(at);
  for (int i = 0; i < node->inputs.count && !node->failed; i++) {
    const char *comma = memchr(at, ',', (size_t)(end - at));
    if ((comma != NULL) != (i + 1 < node->inputs.count))
      refuse_equation(e, arena_printf(node->arena, "is not for %d inputs", node->inputs.count));
    add_term(e, node->inputs.items[i], at, (size_t)((comma ? comma : end) - at));
    at = comma ? comma + 1 : end;
  }
  parse_output(e, arrow ? arrow + 2 : NULL);
}

//===--- Terms ---===//

static Shape shape_for(const Einsum *e, IntList labels) {
  IntList dims = {0};
  for (int i = 0; i < labels.count; i++)
    VEC_PUSH(e->node->arena, &dims, e->sizes[labels.items[i]]);
  return onnx_shape(e->node, dims);
}

// Appends the labels of `from` that are in the set.
static IntList with_those_in(const Einsum *e, IntList list, IntList from, LabelSet set) {
  for (int i = 0; i < from.count; i++)
    if (set & label_bit(from.items[i]))
      VEC_PUSH(e->node->arena, &list, from.items[i]);
  return list;
}

static int label_position(IntList labels, int64_t label) {
  int position = 0;
  while (labels.items[position] != label)
    position++;
  return position;
}

// This settles broadcasting too: a term is the same all along a label that it lacks.
static Labelled without_single_sizes(const Einsum *e, Labelled term) {
  Shape shape = shape_or_scalar(term.value);
  IntList labels = {0};
  for (int d = 0; d < shape.rank; d++)
    if (shape.dims[d] != 1)
      VEC_PUSH(e->node->arena, &labels, term.labels.items[d]);
  return (Labelled){emit_reshape(e->node, term.value, shape_for(e, labels)), labels};
}

// The diagonal of an n x n matrix is every (n + 1)th element.
static Labelled without_repeats(const Einsum *e, Labelled term) {
  for (int d = term.labels.count - 1; d > 0; d--) {
    int first = label_position(term.labels, term.labels.items[d]);
    if (first == d)
      continue;
    int64_t size = e->sizes[term.labels.items[d]];
    MlirValue adjacent = emit_moved_axis(e->node, term.value, d, first + 1);
    memmove(term.labels.items + d, term.labels.items + d + 1,
            (size_t)(--term.labels.count - d) * sizeof *term.labels.items);
    Shape merged = shape_for(e, term.labels);
    merged.dims[first] = shape_elements(SIZES(size, size));
    term.value = emit_strided(e->node, emit_reshape(e->node, adjacent, merged), first, 0,
                              merged.dims[first], size + 1);
  }
  return term;
}

static Labelled summed_to(const Einsum *e, Labelled term, LabelSet kept) {
  IntList axes = {0};
  for (int d = 0; d < term.labels.count; d++)
    if (!(kept & label_bit(term.labels.items[d])))
      VEC_PUSH(e->node->arena, &axes, d);
  return (Labelled){emit_reduce(e->node, "graph.reduce_sum", term.value, axes, false),
                    with_those_in(e, (IntList){0}, term.labels, kept)};
}

static MlirValue in_order(const Einsum *e, Labelled term, IntList labels) {
  IntList order = {0};
  for (int i = 0; i < labels.count; i++)
    VEC_PUSH(e->node->arena, &order, label_position(term.labels, labels.items[i]));
  return emit_permuted(e->node, term.value, onnx_shape(e->node, order));
}

// A stack of matrices, or one matrix where there is no batch.
static MlirValue as_matrices(const Einsum *e, Labelled term, IntList batch, IntList rows,
                             IntList columns) {
  IntList labels = {0};
  Shape shape = {0};
  const IntList groups[] = {batch, rows, columns};
  for (int i = batch.count ? 0 : 1; i < COUNT_OF(groups); i++) {
    labels = with_those_in(e, labels, groups[i], UINT64_MAX);
    shape.dims[shape.rank++] = shape_elements(shape_for(e, groups[i]));
  }
  return emit_reshape(e->node, in_order(e, term, labels), shape);
}

static Labelled contracted(const Einsum *e, Labelled a, Labelled b, LabelSet needed) {
  LabelSet shared = set_of(a.labels) & set_of(b.labels);
  a = summed_to(e, a, needed | shared);
  b = summed_to(e, b, needed | shared);
  IntList batch = with_those_in(e, (IntList){0}, a.labels, shared & needed);
  IntList summed = with_those_in(e, (IntList){0}, a.labels, shared & ~needed);
  IntList rows = with_those_in(e, (IntList){0}, a.labels, ~shared);
  IntList columns = with_those_in(e, (IntList){0}, b.labels, ~shared);
  MlirValue left = as_matrices(e, a, batch, rows, summed);
  MlirValue right = as_matrices(e, b, batch, summed, columns);
  MlirValue product =
      emit_binary(e->node, summed.count ? "graph.matmul" : "graph.mul", left, right);
  IntList labels = with_those_in(e, with_those_in(e, batch, rows, UINT64_MAX), columns, UINT64_MAX);
  return (Labelled){emit_reshape(e->node, product, shape_for(e, labels)), labels};
}

static LabelSet needed_beyond(const Einsum *e, int a, int b) {
  LabelSet needed = set_of(e->output);
  for (int i = 0; i < e->terms.count; i++)
    if (i != a && i != b)
      needed |= set_of(e->terms.items[i].labels);
  return needed;
}

static double pair_cost(const Einsum *e, int a, int b) {
  LabelSet left = set_of(e->terms.items[a].labels), right = set_of(e->terms.items[b].labels);
  LabelSet kept = (left | right) & needed_beyond(e, a, b);
  double result = 1, operands[2] = {1, 1};
  for (int label = 0; label < LABELS; label++) {
    result *= kept & label_bit(label) ? (double)e->sizes[label] : 1;
    operands[0] *= left & label_bit(label) ? (double)e->sizes[label] : 1;
    operands[1] *= right & label_bit(label) ? (double)e->sizes[label] : 1;
  }
  return result - operands[0] - operands[1];
}

// Greedily: the pair that leaves the fewest elements.
static void contract_one_pair(Einsum *e) {
  int first = 0, second = 1;
  for (int b = 2; b < e->terms.count && b < PAIRING_WINDOW; b++)
    for (int a = 0; a < b; a++)
      if (pair_cost(e, a, b) < pair_cost(e, first, second)) {
        first = a;
        second = b;
      }
  e->terms.items[first] =
      contracted(e, e->terms.items[first], e->terms.items[second], needed_beyond(e, first, second));
  e->terms.items[second] = e->terms.items[--e->terms.count];
}

static MlirValue import_einsum(OnnxNode *node) {
  Einsum e = {node, .equation = onnx_string(node, "equation", "")};
  parse_equation(&e);
  for (int i = 0; i < e.terms.count && !node->failed; i++)
    e.terms.items[i] = without_repeats(&e, without_single_sizes(&e, e.terms.items[i]));
  while (e.terms.count > 1 && !node->failed)
    contract_one_pair(&e);
  if (node->failed || !e.terms.count)
    return NO_VALUE;
  Labelled result = summed_to(&e, e.terms.items[0], set_of(e.output));
  IntList order = with_those_in(&e, (IntList){0}, e.output, set_of(result.labels));
  return emit_reshape(node, in_order(&e, result, order), shape_for(&e, e.output));
}

const OnnxOperator onnx_einsum_operators[] = {
    {"Einsum", 1, ANY_NUMBER, .import = import_einsum, .accumulates = true,
     ACCEPTS({"equation", ONNX_STRING, .required = true})},
    {0},
};
