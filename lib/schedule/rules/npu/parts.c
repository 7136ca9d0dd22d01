// Reading a staged kernel into what the cost model needs to know of it.
#include "schedule/rules/npu/npu.h"

#include "analysis/vector_ops.h"
#include "support/integer.h"

enum { NOT_YET_READ = NO_PART - 1 };

typedef struct {
  Builder *b;
  const Machine *machine;
  Parts *parts;
  Map positions; // a stage -> its position
} Reader;

static Memory memory_of(MlirValue buffer) {
  const char *scope = buffer_scope(value_type(buffer));
  return scope ? memory_named(scope) : MEMORY_DRAM;
}

// The depth is cut first: that costs no halo, and leaves the window in one instruction.
static void add_cuts(const Reader *r, Part *part) {
  int spatial = part->domain.spatial_count, count = part->domain.axes.count - spatial;
  Cut cut = {.steps = 1};
  for (int i = 0; i < count; i++)
    cut.sizes[i] = part_extent(part, spatial + i);
  VEC_PUSH(r->b->arena, &part->cuts, cut);
  for (int turn = part->kind == PART_MATRIX ? -1 : 0; turn < count; turn++) {
    int axis = turn < 0 ? part->depth_axis : spatial + turn;
    if (turn >= 0 && part->kind == PART_MATRIX && axis == part->depth_axis)
      continue;
    int64_t extent = part_extent(part, axis), steps = cut.steps;
    IntList sizes = tile_sizes(r->b->arena, extent, turn < 0 ? r->machine->matrix.size : 1);
    for (int i = 1; i < sizes.count; i++) {
      cut.sizes[axis - spatial] = sizes.items[i];
      cut.steps = steps * ceil_div(extent, sizes.items[i]);
      VEC_PUSH(r->b->arena, &part->cuts, cut);
    }
  }
}

static const char *describe_matrix(const Reader *r, MlirOperation stage, MlirOperation activation,
                                   Part *part) {
  IndexList at = access_of(r->b->indices, activation).indices;
  part->kind = PART_MATRIX;
  for (int i = part->domain.spatial_count; at.count && i < part->domain.axes.count; i++)
    if (index_uses(at.items[at.count - 1], op_argument(stage, i)))
      part->depth_axis = i;
  if (!part->depth_axis)
    return "the activations must be reduced along their last dimension; transpose them";
  int64_t size = r->machine->matrix.size;
  if (part_extent(part, part->depth_axis) % size ||
      part_extent(part, part->domain.spatial_count - 1) % size)
    return arena_printf(r->b->arena,
                        "its last axis, and the one that it reduces along the activations' last, "
                        "must be multiples of matrix.size, %d",
                        (int)size);
  return NULL;
}

static const char *describe_vector(const Reader *r, MlirOperation stage, Part *part) {
  VectorSteps steps;
  VectorFormula formula = {
      .machine = r->machine, .value = stage_term(stage), .destination = stage_output(stage)};
  const char *problem = vector_steps(r->b->arena, formula, &steps);
  part->kind = PART_VECTOR;
  part->vector_ops = steps.count;
  part->requantizes = !problem && steps.items[0].op == VECTOR_REQUANTIZE;
  return problem;
}

static const char *describe(const Reader *r, MlirOperation stage, Part *part) {
  MlirValue output = stage_output(stage);
  ValueList inputs = stage_inputs(r->b->arena, stage);
  MlirOperation activation, weight;
  if (part->memory == MEMORY_DRAM) {
    part->kind = PART_STORE;
    part->dram_shape = value_shape(output);
    return NULL;
  }
  if (inputs.count && memory_of(inputs.items[0]) == MEMORY_DRAM) {
    Shape source = value_shape(inputs.items[0]);
    bool is_one_source = inputs.count == 1 && source.rank == value_shape(output).rank;
    part->kind = PART_LOAD;
    part->dram_shape = is_one_source ? source : value_shape(output);
    return NULL;
  }
  return is_contraction(r->b, stage, &activation, &weight)
             ? describe_matrix(r, stage, activation, part)
             : describe_vector(r, stage, part);
}

static bool is_divided(const Part *part, int axis) {
  for (int i = 0; i < part->reads.count; i++) {
    IndexList indices = part->reads.items[i].indices;
    for (int d = 0; d < indices.count; d++)
      if (!index_is_linear_in(indices.items[d], part->axes[axis]->variable))
        return true;
  }
  return false;
}

static void note_reader(const Reader *r, Part *producer, const Part *reader, int position) {
  bool is_first = producer->reader == NOT_YET_READ;
  producer->reader = is_first || producer->reader == position ? position : NO_PART;
  int64_t elements = 1;
  for (int i = 0; i < reader->domain.spatial_count; i++)
    elements *= part_extent(reader, i);
  producer->is_parameter =
      producer->kind == PART_LOAD && reader->kind == PART_VECTOR && !part_reduces(reader) &&
      (producer->element_bytes > 1 || shape_elements(producer->dram_shape) < elements ||
       (reader->requantizes && r->machine->isa == ISA_VTA));
}

// Its producers come first, each just before its first reader, which is where compute_at puts them.
static const char *add_part(Reader *r, MlirOperation stage) {
  Arena *arena = r->b->arena;
  MlirValue output = stage_output(stage);
  Part part = {.stage = stage_name(stage),
               .domain = stage_domain(arena, stage),
               .memory = memory_of(output),
               .element_bytes = element_bytes(element_of(value_type(output))),
               .reader = NOT_YET_READ};
  const char *problem = describe(r, stage, &part);
  if (problem)
    return arena_printf(arena, "in stage '%s', %s", part.stage, problem);
  IndexList axes = stage_axes(r->b->indices, stage);
  for (int i = 0; i < axes.count; i++)
    part.axes[i] = axes.items[i].terms[0].atom;
  if (part_reduces(&part))
    add_cuts(r, &part);
  FOR_EACH_OP (load, op_body(stage)) {
    if (!op_is(load, "loop.load") || part.kind == PART_LOAD)
      continue;
    MlirOperation writer = buffer_writer(arena, accessed_buffer(load));
    if (!map_get(&r->positions, writer.ptr) && (problem = add_part(r, writer)))
      return problem;
    PartRead read = {*(int *)map_get(&r->positions, writer.ptr),
                     access_of(r->b->indices, load).indices};
    r->parts->items[read.producer].is_table |= load_depends_on_data(r->b->indices, load);
    VEC_PUSH(arena, &part.reads, read);
  }
  for (int i = 0; i < part.domain.spatial_count; i++)
    part.is_divided[i] = is_divided(&part, i);
  int position = r->parts->count;
  for (int i = 0; i < part.reads.count; i++)
    note_reader(r, &r->parts->items[part.reads.items[i].producer], &part, position);
  map_put(arena, &r->positions, stage.ptr, arena_copy(arena, &position, 1, sizeof position));
  VEC_PUSH(arena, r->parts, part);
  return NULL;
}

const char *read_parts(Builder *b, const Machine *machine, MlirOperation kernel, Parts *parts) {
  OpList stages = stages_within(b->arena, kernel);
  Reader reader = {b, machine, parts, {0}};
  const char *problem = add_part(&reader, stages.items[stages.count - 1]);
  for (int i = 0; !problem && i < parts->count; i++)
    if (parts->items[i].is_table && parts->items[i].kind != PART_LOAD)
      return "a table must be an operand of the kernel";
  return problem;
}

const Cut *part_cut(const Part *part, int cut) {
  return &part->cuts.items[min_i64(cut, part->cuts.count - 1)];
}

bool part_is_in_reduction(Parts parts, int part, const Tiling *tiling) {
  int reader = parts.items[part].reader;
  return parts.items[part].kind == PART_LOAD && !parts.items[part].is_table && reader >= 0 &&
         part_reduces(&parts.items[reader]) &&
         part_cut(&parts.items[reader], tiling->cut)->steps > 1;
}
