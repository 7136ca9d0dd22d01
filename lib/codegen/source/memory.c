// Buffers, and their loads and stores. Neighbouring lanes under one condition move as one vector
// where the language can do that at their address.
#include "codegen/source/translator.h"

#include "dialects/loop/gpu.h"
#include "support/integer.h"

// No GPU moves more for one thread at once. Shared memory starts at a multiple of it.
enum { WIDEST_VECTOR_BYTES = 16 };
// A microcontroller's whole stack is a few KiB.
enum { LARGEST_STACK_ARRAY_BYTES = 128 };

typedef struct {
  Code *code;
  const Array *memory;
  IndexList positions;
  NodeList masks;
  NodeList values; // what is stored, or what a lane that is masked off gives
} Transfer;

// A number of which the index is always a multiple; 0 for zero.
static int64_t known_factor(Index index) {
  int64_t factor = index.constant;
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    int64_t own = atom->kind == ATOM_MOD ? gcd_i64(known_factor(atom->operand), atom->divisor) : 1;
    factor = gcd_i64(factor, gcd_i64(own, WIDEST_VECTOR_BYTES) *
                                 gcd_i64(index.terms[i].coefficient, WIDEST_VECTOR_BYTES));
  }
  return factor;
}

static bool is_aligned(const Transfer *transfer, int first, int count) {
  const Array *memory = transfer->memory;
  return memory->alignment % ((int64_t)count * c_bytes(memory->element)) == 0 &&
         known_factor(transfer->positions.items[first]) % count == 0;
}

// How many lanes from `first` on move together. A thread's own arrays are meant for registers.
static int run_length(const Transfer *transfer, int first) {
  const Array *memory = transfer->memory;
  const Language *language = transfer->code->language;
  int bytes = c_bytes(memory->element), longest = 1;
  while (memory->kind != MEMORY_PRIVATE && first + longest < transfer->positions.count &&
         transfer->masks.items[first + longest] == transfer->masks.items[first] &&
         index_equal(
             transfer->positions.items[first + longest],
             index_offset(&transfer->code->indices, transfer->positions.items[first], longest)))
    longest++;
  bool needs_alignment = memory->is_punned || bytes > language->vectors.widest_unaligned_element;
  int count = language->vectors.most_lanes;
  while (count > 1 && (count > longest || count * bytes > WIDEST_VECTOR_BYTES ||
                       (needs_alignment && !is_aligned(transfer, first, count))))
    count /= 2;
  return count;
}

// Its operands are the memory, the position, and the value of a store.
static const char *access_format(const Transfer *transfer, int first, int count, bool stores) {
  Arena *arena = transfer->code->arena;
  const Language *language = transfer->code->language;
  const Array *memory = transfer->memory;
  if (memory->is_variable)
    return stores ? "#0 = #2" : "#0";
  if (count == 1)
    return stores ? "#0[#1] = #2" : "#0[#1]";
  const char *form = stores ? language->vectors.store : language->vectors.load;
  if (is_aligned(transfer, first, count))
    form = stores ? "*({qualifier}{vector} *){address} = {value}"
                  : "*({qualifier}const {vector} *){address}";
  return fill_template(arena, form, "qualifier", language->qualifiers[memory->kind], "vector",
                       c_type_name(arena, language, memory->element, count), "count",
                       arena_printf(arena, "%d", count), "address", "&#0[#1]", "value", "#2", NULL);
}

// The values of a run, as something that may be assigned to its place.
static Node *run_value(const Transfer *transfer, int first, int count) {
  Node **values = transfer->values.items + first;
  CType element = transfer->memory->element;
  if (count > 1)
    return c_vector(transfer->code, element, values, count);
  bool is_plain = !c_is_float(element) && c_bytes(element) < 4 && c_fits(values[0], element);
  return is_plain ? values[0] : c_convert(transfer->code, values[0], element);
}

static Node *read_run(const Transfer *transfer, int first, int count) {
  Code *code = transfer->code;
  const Array *memory = transfer->memory;
  Node *mask = transfer->masks.items[first];
  Node *operands[] = {memory->name, c_index(code, transfer->positions.items[first]), mask, NULL};
  Node read = {.kind = NODE_READ,
               .format = access_format(transfer, first, count, false),
               .binding = count > 1 ? BINDS_UNARY : BINDS_PRIMARY,
               .operands = {.items = operands, .count = 2},
               .type = memory->element,
               .lanes = count > 1 ? count : 0,
               .position = &transfer->positions.items[first]};
  if (mask->is_literal)
    return code_add(code, read);
  operands[3] = run_value(transfer, first, count);
  read.operands.count = COUNT_OF(operands);
  read.format = arena_printf(code->arena, "^2 ? %s : ^3", read.format);
  read.binding = BINDS_CHOICE;
  // Its type in C is int, unless it is assigned.
  read.needs_name = c_bytes(memory->element) < 4;
  return code_add(code, read);
}

static NodeList read_lanes(const Transfer *transfer) {
  NodeList lanes = {0};
  while (lanes.count < transfer->positions.count) {
    int first = lanes.count, count = run_length(transfer, first);
    const Node *mask = transfer->masks.items[first];
    Node *run = mask->is_literal && !mask->bits ? NULL : read_run(transfer, first, count);
    for (int i = 0; i < count; i++) {
      Node *lane = run && count > 1 ? c_lane(transfer->code, run, i) : run;
      VEC_PUSH(transfer->code->arena, &lanes, lane ? lane : transfer->values.items[first + i]);
    }
  }
  return lanes;
}

static void write_run(const Transfer *transfer, int first, int count) {
  Node *position = c_index(transfer->code, transfer->positions.items[first]);
  Node *value = run_value(transfer, first, count);
  CODE(transfer->code, NODE_STORE, .format = access_format(transfer, first, count, true),
       .lanes = count, .position = &transfer->positions.items[first],
       NODES(transfer->memory->name, position, value));
}

static bool write_lanes(const Transfer *transfer) {
  Code *code = transfer->code;
  for (int first = 0; first < transfer->positions.count;) {
    Node *mask = transfer->masks.items[first];
    Block *outer = mask->is_literal ? NULL : code_open(code, &code_branch(code, mask)->bodies[0]);
    while (first < transfer->positions.count && transfer->masks.items[first] == mask) {
      int count = run_length(transfer, first);
      if (outer || mask->bits)
        write_run(transfer, first, count);
      first += count;
    }
    if (outer)
      code_close(code, outer);
  }
  return true;
}

// What the operands of one of upstream's ops are; -1 where it has none.
typedef struct {
  const char *op;
  int buffer, offsets, mask, value;
} Operands;

// The index follows the buffer.
static const Operands upstream_ops[] = {
    {"memref.load", 0, -1, -1, -1},     {"memref.store", 1, -1, -1, 0},
    {"vector.load", 0, -1, -1, -1},     {"vector.store", 1, -1, -1, 0},
    {"vector.maskedload", 0, -1, 2, 3}, {"vector.maskedstore", 0, -1, 2, 3},
    {"vector.gather", 0, 2, 3, 4},      {"vector.scatter", 0, 2, 3, 4},
};

static bool is_flat(MlirValue buffer) {
  MlirType type = value_type(buffer);
  return mlirTypeIsAMemRef(type) && mlirShapedTypeGetRank(type) == 1 &&
         !type_is_bool(element_of(type));
}

static bool finish_transfer(Translator *t, MlirOperation op, const Transfer *transfer) {
  if (op_result_count(op))
    return define_lanes(t, op_result(op, 0), read_lanes(transfer));
  return transfer->memory->is_constant ? op_error(op, "writes a buffer that is read-only")
                                       : write_lanes(transfer);
}

static bool translate_upstream_access(Translator *t, MlirOperation op) {
  Code *code = &t->code;
  const Operands *has = upstream_ops;
  while (!op_is(op, has->op))
    has++;
  MlirValue buffer = op_operand(op, has->buffer);
  MlirType type = value_type(has->value < 0 ? op_result(op, 0) : op_operand(op, has->value));
  if (!is_flat(buffer) || (mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) > 1))
    return refuse_to_write(t, op, "its memory and its vector must have one dimension");
  int count = lanes_in(type);
  Transfer transfer = {code, .memory = memory_of(t, buffer)};
  transfer.masks = has->mask < 0 ? repeated_lane(t, c_truth(code, true), count)
                                 : lanes_of(t, op_operand(op, has->mask));
  if (has->value >= 0)
    transfer.values = lanes_of(t, op_operand(op, has->value));
  Index base = index_from(t, op_operand(op, has->buffer + 1));
  for (int i = 0; i < count; i++) {
    Index offset = index_constant(i);
    if (has->offsets >= 0) {
      MlirValue offsets = op_operand(op, has->offsets);
      offset = c_index_of(
          code, c_signed(code, lanes_of(t, offsets).items[i], bits_in_lane(value_type(offsets))));
    }
    VEC_PUSH(code->arena, &transfer.positions, index_add(&code->indices, base, offset));
  }
  return finish_transfer(t, op, &transfer);
}

static bool translate_element_access(Translator *t, MlirOperation op) {
  MlirValue buffer = accessed_buffer(op);
  if (!is_flat(buffer))
    return refuse_to_write(t, op, "run --loop-flatten-buffers first");
  int leading = access_leading_operands(op);
  Transfer transfer = {&t->code, memory_of(t, buffer),
                       .positions = mapped_indices(t, op, "indices", leading)};
  transfer.masks =
      repeated_lane(t, c_conditions(&t->code, mapped_indices(t, op, "guard", leading)), 1);
  transfer.values = leading > 1 ? lanes_of(t, op_operand(op, 1))
                                : repeated_lane(t, zero_of(t, value_type(buffer)), 1);
  return finish_transfer(t, op, &transfer);
}

static bool overlaps_another_type(Arena *arena, MlirOperation alloc) {
  MlirType type = value_type(op_result(alloc, 0));
  int64_t start = op_int(alloc, "offset", 0), end = start + shaped_type_bytes(type);
  OpList others = op_collect(arena, op_enclosing(alloc, "loop.grid"), "loop.alloc");
  for (int i = 0; i < others.count; i++) {
    MlirValue other = op_result(others.items[i], 0);
    int64_t offset = op_int(others.items[i], "offset", 0);
    if (buffer_is_shared(other) && c_type_of(value_type(other)) != c_type_of(type) &&
        offset < end && start < offset + shaped_type_bytes(value_type(other)))
      return true;
  }
  return false;
}

static bool declare_shared(Translator *t, MlirOperation alloc, Array *memory, const char *name) {
  Arena *arena = t->code.arena;
  const Language *language = t->code.language;
  int64_t offset = op_int(alloc, "offset", -1);
  if (offset < 0 || offset % c_bytes(memory->element))
    return op_error(alloc, "has no place in shared memory; run --gpu-plan-memory first");
  memory->kind = MEMORY_SHARED;
  memory->alignment = gcd_i64(offset, WIDEST_VECTOR_BYTES);
  memory->is_punned = overlaps_another_type(arena, alloc);
  const char *type = language->types[memory->element], *helper = NULL;
  // C may assume that accesses of different types never meet.
  if (memory->is_punned) {
    const char *alias =
        arena_printf(arena, "npuc_any_%s", language->vectors.stems[memory->element]);
    helper = arena_printf(arena, "typedef %s __attribute__((may_alias)) %s;", type, alias);
    type = alias;
  }
  const char *format = fill_template(
      arena, offset ? "{type} *$_ = ({type} *)#0 + {start}" : "{type} *$_ = ({type} *)#0", "type",
      arena_printf(arena, "%s%s", language->qualifiers[MEMORY_SHARED], type), "start",
      arena_printf(arena, "%lld", (long long)(offset / c_bytes(memory->element))), NULL);
  memory->name = CODE(&t->code, NODE_DECLARATION, .format = format, .binding = BINDS_PRIMARY,
                      .name = name ? name : "shared", .helper = helper, .is_shared = true,
                      NODES(t->shared_memory));
  return true;
}

static void declare_private(Translator *t, MlirOperation alloc, Array *memory, const char *name) {
  int64_t elements = shape_elements(value_shape(op_result(alloc, 0)));
  const char *type = t->code.language->types[memory->element];
  memory->is_variable = elements <= 1;
  const char *format = memory->is_variable
                           ? arena_printf(t->code.arena, "%s $_", type)
                           : arena_printf(t->code.arena, "%s $_[%lld]", type, (long long)elements);
  // A lane that is not needed may be read before it is written, which C does not allow.
  if (!t->target->gpu)
    format = arena_printf(t->code.arena, "%s = %s", format, memory->is_variable ? "0" : "{0}");
  memory->name = CODE(&t->code, NODE_DECLARATION, .format = format, .binding = BINDS_PRIMARY,
                      .name = name ? name : "own");
}

static void declare_scratch(Translator *t, MlirOperation alloc, Array *memory, const char *name) {
  Scratch *scratch = &t->scratch;
  CType type = memory->element;
  const char *format = arena_printf(t->code.arena, "%s *$_ = &#0[%lld]",
                                    t->code.language->types[type], (long long)scratch->used[type]);
  memory->name = CODE(&t->code, NODE_DECLARATION, .format = format, .binding = BINDS_PRIMARY,
                      .name = name ? name : "own", .is_shared = true, NODES(scratch->arrays[type]));
  scratch->used[type] += shape_elements(value_shape(op_result(alloc, 0)));
  scratch->most[type] = max_i64(scratch->most[type], scratch->used[type]);
}

static bool translate_alloc(Translator *t, MlirOperation alloc) {
  MlirValue buffer = op_result(alloc, 0);
  Array memory = {.kind = MEMORY_PRIVATE, .element = c_type_of(value_type(buffer))};
  const char *name = op_string(alloc, "name");
  bool is_on_gpu = t->target->gpu;
  if (is_on_gpu && !op_enclosing(alloc, "loop.grid").ptr)
    return refuse_to_write(t, alloc, "it is in no grid");
  if (!check_type(t, alloc, value_type(buffer)))
    return false;
  if (!is_on_gpu && shaped_type_bytes(value_type(buffer)) > LARGEST_STACK_ARRAY_BYTES)
    declare_scratch(t, alloc, &memory, name);
  else if (!is_on_gpu || !buffer_is_shared(buffer))
    declare_private(t, alloc, &memory, name);
  else if (!declare_shared(t, alloc, &memory, name))
    return false;
  define_memory(t, buffer, memory);
  return true;
}

static bool translate_view(Translator *t, MlirOperation view) {
  define_memory(t, op_result(view, 0), *memory_of(t, op_operand(view, 0)));
  return true;
}

static bool ignore_hint(Translator *t, MlirOperation op) {
  (void)t, (void)op;
  return true;
}

const Translation memory_translations[] = {
    {"loop.load", translate_element_access},
    {"loop.store", translate_element_access},
    {"loop.view", translate_view},
    {"loop.alloc", translate_alloc},
    {"loop.prefetch", ignore_hint},
    {"memref.load", translate_upstream_access},
    {"memref.store", translate_upstream_access},
    {"vector.load", translate_upstream_access},
    {"vector.store", translate_upstream_access},
    {"vector.maskedload", translate_upstream_access},
    {"vector.maskedstore", translate_upstream_access},
    {"vector.gather", translate_upstream_access},
    {"vector.scatter", translate_upstream_access},
    {0},
};
