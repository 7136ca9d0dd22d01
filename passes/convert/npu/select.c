// Turning a nest into instructions. As many of its inner loops as can become an instruction's own;
// the rest are unrolled from the outside, which keeps the order of its iterations.
#include "passes/convert/npu/nest.h"

#include "dialects/te/requantize.h"
#include "sim/npu.h"
#include "support/integer.h"

typedef struct {
  Arena *arena;
  const Machine *machine;
  const Nest *nest;
  Environment *environment;
  WorkList *works;
  Box box;
  const char **complaint;        // about the form of the last instruction that was drafted
  int64_t extents[DEEPEST_NEST]; // of the loops, within the current phase
} Selector;

typedef struct {
  Work work;
  StridedLoops loops;
} Draft;

static void draft_begin(const Selector *s, Opcode opcode, const Box *box, Draft *draft) {
  *draft =
      (Draft){.work.location = op_location(s->nest->destination.op), .loops.count = box->count};
  draft->work.work.instruction.opcode = opcode;
  draft->work.work.instruction.engine = opcode_engine(opcode);
  for (int i = 0; i < box->count; i++)
    draft->loops.items[i].extent = box->end[i] - box->low[i];
}

static bool draft_operand(const Selector *s, Draft *draft, int position, const Place *place,
                          const Box *box) {
  Linear address;
  if (!linear_of(s->environment, place->address, &address))
    return false;
  Instruction *instruction = &draft->work.work.instruction;
  bool is_dma = instruction->opcode == OPCODE_LOAD || instruction->opcode == OPCODE_STORE;
  draft->work.work.buffers[position] = place->buffer;
  instruction->operands[position] =
      (InstructionOperand){.kind = is_dma || place->element_bytes == 1 ? OPERAND_I8 : OPERAND_I32,
                           .memory = place->memory,
                           .address = linear_at_corner(&address, box)};
  for (int i = 0; i < box->count; i++)
    draft->loops.items[i].strides[position] = address.steps[i];
  return true;
}

static bool draft_finish(const Selector *s, Draft *draft, int most_loops) {
  Instruction *instruction = &draft->work.work.instruction;
  if (!strided_loops_assign(&draft->loops, most_loops, instruction))
    return false;
  // VTA requantizes within its accumulators, which the form of the set "npu" forbids.
  Instruction form = *instruction;
  if (s->machine->isa == ISA_VTA && form.opcode == OPCODE_VECTOR)
    form.operands[0].memory = MEMORY_ACTIVATION;
  *s->complaint = instruction_check_form(&form);
  if (*s->complaint)
    return false;
  VEC_PUSH(s->arena, s->works, draft->work);
  return true;
}

static bool writes_each_element_once(const Selector *s) {
  Linear address;
  return linear_of(s->environment, s->nest->destination.address, &address) &&
         box_is_injective(&s->box, &address, s->nest->destination.element_bytes);
}

// Reads `inner` and writes `outer`, with padding between them.
static bool select_dma(const Selector *s, const Place *source, const Box *inner, const Box *outer) {
  Draft draft;
  draft_begin(s, s->nest->kind == NEST_LOAD ? OPCODE_LOAD : OPCODE_STORE, inner, &draft);
  if (!draft_operand(s, &draft, 0, &s->nest->destination, outer) ||
      !draft_operand(s, &draft, 1, source, inner))
    return false;
  StridedLoops *loops = &draft.loops;
  for (int i = 0; i < loops->count; i++) {
    loops->items[i].before = inner->low[i] - outer->low[i];
    loops->items[i].after = outer->end[i] - inner->end[i];
  }
  strided_loops_simplify(loops);
  Instruction *instruction = &draft.work.work.instruction;
  int64_t bytes = source->element_bytes;
  StridedLoop run = {.extent = 1};
  if (loops->count) {
    const StridedLoop *last = &loops->items[loops->count - 1];
    if (last->strides[0] == bytes && (last->strides[1] == bytes || last->extent == 1))
      run = loops->items[--loops->count];
  }
  if (loops->count > MAX_DMA_LOOPS)
    return false;
  instruction->width = run.extent * bytes;
  for (int i = 0; i < loops->count; i++) {
    instruction->padding.before[i] = loops->items[i].before;
    instruction->padding.after[i] = loops->items[i].after;
  }
  instruction->padding.before[loops->count] = run.before * bytes;
  instruction->padding.after[loops->count] = run.after * bytes;
  if (box_volume(inner) < box_volume(outer))
    instruction->padding.value = s->nest->pad_value;
  return draft_finish(s, &draft, MAX_DMA_LOOPS);
}

// The lanes are the last loop, where every operand either runs along it or stays.
static void take_lanes(Draft *draft) {
  Instruction *instruction = &draft->work.work.instruction;
  strided_loops_simplify(&draft->loops);
  instruction->width = 1;
  if (!draft->loops.count)
    return;
  const StridedLoop *last = &draft->loops.items[draft->loops.count - 1];
  for (int i = 0; i < MAX_OPERANDS; i++)
    if (last->strides[i] != (instruction->operands[i].kind == OPERAND_I32 ? 4 : 1) &&
        (last->strides[i] || !i))
      return;
  for (int i = 1; i < MAX_OPERANDS; i++)
    instruction->operands[i].is_broadcast = draft->work.work.buffers[i].ptr && !last->strides[i] &&
                                            !(instruction->vector.op == VECTOR_LOOKUP && i == 2);
  instruction->width = last->extent;
  draft->loops.count--;
}

static const Place *source_place(const Nest *nest, VectorSource source) {
  for (int i = 0; i < nest->sources.count; i++)
    if (op_same(nest->sources.items[i].op, source.load))
      return &nest->sources.items[i];
  return source.is_destination ? &nest->destination : NULL;
}

static bool select_vector_step(const Selector *s, const VectorStep *step) {
  Draft draft;
  draft_begin(s, OPCODE_VECTOR, &s->box, &draft);
  Instruction *instruction = &draft.work.work.instruction;
  instruction->vector.op = step->op;
  if (step->requantize.ptr) {
    OutputRange range = output_range_of(step->requantize);
    instruction->vector.zero_point = (int32_t)range.zero_point;
    instruction->vector.min = (int32_t)range.min;
    instruction->vector.max = (int32_t)range.max;
  }
  bool is_linear = draft_operand(s, &draft, 0, &s->nest->destination, &s->box);
  for (int i = 0; i < vector_op_source_count(step->op); i++) {
    const Place *place = source_place(s->nest, step->sources[i]);
    if (place)
      is_linear &= draft_operand(s, &draft, i + 1, place, &s->box);
    else
      instruction->operands[i + 1] =
          (InstructionOperand){.kind = OPERAND_IMMEDIATE, .immediate = step->sources[i].constant};
  }
  take_lanes(&draft);
  return is_linear && draft_finish(s, &draft, MAX_LOOPS);
}

static bool select_vector(const Selector *s) {
  VectorSteps steps = s->nest->steps;
  // Each op runs over the whole box, and keeps its result in the destination for the next.
  bool fits = steps.count == 1 || writes_each_element_once(s);
  for (int i = 0; fits && i < steps.count; i++)
    fits = select_vector_step(s, &steps.items[i]);
  return fits;
}

static bool select_load(const Selector *s) {
  int count = s->nest->sources.count, last = -1;
  Box *parts = ARENA_NEW(s->arena, Box, count);
  int64_t uncovered = box_volume(&s->box);
  bool overlap = false;
  for (int i = 0; i < count; i++) {
    parts[i] = s->box;
    if (!box_clip(s->environment, s->nest->sources.items[i].guard, &parts[i]))
      return false;
    uncovered -= box_volume(&parts[i]);
    for (int k = 0; k < i; k++)
      overlap |= boxes_meet(&parts[k], &parts[i]);
    last = box_volume(&parts[i]) ? i : last;
  }
  if (last < 0)
    return select_vector_step(
        s, &(VectorStep){.op = VECTOR_FILL, .sources[0].constant = s->nest->pad_value});
  // The source that stands in last brings the padding, and the others are written over it.
  bool fits = true;
  for (int i = last; fits && i >= 0; i--)
    if (box_volume(&parts[i]))
      fits = select_dma(s, &s->nest->sources.items[i], &parts[i],
                        i == last && (uncovered || overlap) ? &s->box : &parts[i]);
  return fits;
}

static bool select_matrix(const Selector *s) {
  const Nest *nest = s->nest;
  Draft draft;
  draft_begin(s, OPCODE_MATMUL, &s->box, &draft);
  if (!draft_operand(s, &draft, 0, &nest->destination, &s->box) ||
      !draft_operand(s, &draft, 1, &nest->sources.items[0], &s->box) ||
      !draft_operand(s, &draft, 2, &nest->sources.items[1], &s->box))
    return false;
  StridedLoop *lane = &draft.loops.items[nest->lane_loop];
  StridedLoop *depth = &draft.loops.items[nest->depth_loop];
  Instruction *instruction = &draft.work.work.instruction;
  bool is_transposed = depth->strides[2] == 1;
  instruction->matrix.is_transposed = is_transposed;
  instruction->matrix.row_stride = (is_transposed ? lane : depth)->strides[2];
  if (lane->extent != s->machine->matrix.size || depth->extent != lane->extent ||
      lane->strides[0] != 4 || depth->strides[1] != 1 || (!is_transposed && lane->strides[2] != 1))
    return false;
  lane->extent = depth->extent = 1;
  strided_loops_simplify(&draft.loops);
  return draft_finish(s, &draft, MAX_LOOPS);
}

static bool select_box(Selector *s) {
  if (!box_clip(s->environment, s->nest->conditions, &s->box))
    return false;
  if (!box_volume(&s->box))
    return true;
  switch (s->nest->kind) {
  case NEST_LOAD:
    return writes_each_element_once(s) && select_load(s);
  case NEST_STORE:
    return writes_each_element_once(s) &&
           select_dma(s, &s->nest->sources.items[0], &s->box, &s->box);
  case NEST_MATRIX:
    return select_matrix(s);
  default:
    return select_vector(s);
  }
}

// The loops before `first` have values.
static const char *select_from(Selector *s, int first) {
  const Nest *nest = s->nest;
  s->box = (Box){.count = nest->loop_count};
  for (int i = 0; i < nest->loop_count; i++)
    s->box.end[i] = i < first ? 1 : s->extents[i];
  int before = s->works->count;
  *s->complaint = NULL;
  if (select_box(s))
    return s->works->count > MOST_KERNEL_INSTRUCTIONS ? "it needs too many instructions" : NULL;
  s->works->count = before;
  while (first < nest->loop_count && !nest->variables[first])
    first++;
  bool is_matmul = first == nest->lane_loop || first == nest->depth_loop;
  if (*s->complaint && (is_matmul || first == nest->loop_count))
    return *s->complaint;
  if (is_matmul)
    return "a matmul needs whole tiles, with consecutive accumulators, consecutive activations, "
           "and weights that are consecutive along one axis; pad the operands";
  if (first == nest->loop_count)
    return "an address or a constant is beyond what an instruction can hold";
  int id = nest->variables[first]->id;
  const char *problem = NULL;
  s->environment->free_loop[id] = 0;
  for (int64_t i = 0; !problem && i < s->extents[first]; i++) {
    s->environment->values[id] =
        s->environment->starts[first] + (i * s->environment->periods[first]);
    problem = select_from(s, first + 1);
  }
  s->environment->free_loop[id] = first + 1;
  return problem;
}

// After how many steps of the variable each division in the index has moved by a whole number.
static int64_t period_of(Index index, const Atom *variable, int64_t period) {
  enum { LONGEST_PERIOD = 64 };
  for (int i = 0; i < index.count; i++) {
    const Atom *atom = index.terms[i].atom;
    if (atom->kind != ATOM_VARIABLE && atom->divisor <= LONGEST_PERIOD &&
        period <= LONGEST_PERIOD && index_uses(atom->operand, variable->variable))
      period *= atom->divisor / gcd_i64(period, atom->divisor);
  }
  return period;
}

// An upsampling or an interleaving is linear in each of its phases, which then run in turn.
static const char *select_phases(Selector *s, int loop) {
  const Nest *nest = s->nest;
  if (loop == nest->loop_count)
    return select_from(s, 0);
  int64_t period = 1, extent = nest->extents[loop];
  for (int i = 0; nest->variables[loop] && i < nest->sources.count; i++)
    period = period_of(nest->sources.items[i].address, nest->variables[loop], period);
  const char *problem = NULL;
  for (int64_t start = 0; !problem && start < min_i64(period, extent); start++) {
    s->environment->starts[loop] = start;
    s->environment->periods[loop] = period;
    s->extents[loop] = ceil_div(extent - start, period);
    problem = select_phases(s, loop + 1);
  }
  return problem;
}

static bool may_run_in_any_order(Selector *s) {
  const Nest *nest = s->nest;
  for (int i = 0; i < nest->sources.count; i++)
    if (value_same(nest->sources.items[i].buffer, nest->destination.buffer))
      return false;
  return nest->kind != NEST_MATRIX && box_clip(s->environment, nest->conditions, &s->box) &&
         writes_each_element_once(s);
}

const char *nest_instructions(Arena *arena, const Machine *machine, const Nest *nest,
                              Environment *environment, WorkList *works) {
  const char *complaint = NULL;
  Selector s = {arena,
                machine,
                nest,
                environment,
                works,
                {.count = nest->loop_count},
                .complaint = &complaint};
  for (int i = 0; i < nest->loop_count; i++) {
    if (nest->variables[i])
      environment->free_loop[nest->variables[i]->id] = i + 1;
    environment->starts[i] = 0;
    environment->periods[i] = 1;
    s.box.end[i] = s.extents[i] = nest->extents[i];
  }
  return may_run_in_any_order(&s) ? select_phases(&s, 0) : select_from(&s, 0);
}
