#include "program.h"

#include "indices.h"

#include <inttypes.h>

enum { MOST_POINTS = 2500, MOST_STAGE_ELEMENTS = 700 };

const char program_declarations[] =
    "te.reducer @argmax (%best, %at, %x, %i) identity [-2147483648 : i32, 2147483647 : i32] {\n"
    "  %above = arith.cmpi sgt, %x, %best : i32\n"
    "  %tied = arith.cmpi eq, %x, %best : i32\n"
    "  %earlier = arith.minsi %i, %at : i32\n"
    "  %kept = arith.select %tied, %earlier, %at : i32\n"
    "  %place = arith.select %above, %i, %kept : i32\n"
    "  %larger = arith.maxsi %x, %best : i32\n"
    "  te.yield %larger, %place : i32, i32\n"
    "}\n"
    "te.reducer @sum_and_parity (%sum, %parity, %x, %y) identity [0.0 : f32, 0 : i8] {\n"
    "  %s = arith.addf %sum, %x : f32\n"
    "  %p = arith.xori %parity, %y : i8\n"
    "  te.yield %s, %p : f32, i8\n"
    "}\n"
    "te.reducer @horner ordered (%total, %x) identity [1 : i32] {\n"
    "  %base = arith.constant 3 : i32\n"
    "  %shifted = arith.muli %total, %base : i32\n"
    "  %next = arith.addi %shifted, %x : i32\n"
    "  te.yield %next : i32\n"
    "}\n";

// The results of a stage, and how its terms are combined.
typedef struct {
  const char *reducer; // NULL when nothing is reduced
  int count;
  Element elements[2];
} Results;

static const Results defined_reducers[] = {
    {"@argmax", 2, {I32, I32}}, {"@sum_and_parity", 2, {F32, I8}}, {"@horner", 1, {I32}}};

typedef struct {
  Arena *arena;
  Random random;
  Element usual; // most tensors of one program have this type
  Text body;
  Tensors inputs;
  Tensors visible; // the results of stages, and the states of the scan that is being drawn
  Variable time;
  int stages;
} Draft;

static Element any_element(Random *random) {
  static const Element common[] = {F32, F32, F32, F32, F32, F32, F32,
                                   F32, I32, I32, I32, I32, I8,  U8};
  // Halves become many integer ops, which are slow to compile.
  static const Element rare[] = {BOOL, BOOL, BOOL, I8, U8, I64, F64, F16, BF16};
  return random_chance(random, 82) ? RANDOM_ITEM(random, common) : RANDOM_ITEM(random, rare);
}

static Element draw_element(Draft *draft) {
  return random_chance(&draft->random, 80) ? draft->usual : any_element(&draft->random);
}

static const char *type_of(Arena *arena, Tensor tensor) {
  Text text = {.arena = arena};
  for (int i = 0; i < tensor.shape.rank; i++)
    text_printf(&text, "%" PRId64 "x", tensor.shape.dims[i]);
  return arena_printf(arena, "tensor<%s%s>", text_string(&text),
                      elements[tensor.element].in_tensor);
}

static Tensor new_input(Draft *draft, Shape shape, Element element) {
  Tensor input = {arena_printf(draft->arena, "%%x%d", draft->inputs.count), shape, element,
                  elements[element].bits == 8 ? UINT8_MAX : INPUT_BOUND, true};
  VEC_PUSH(draft->arena, &draft->inputs, input);
  return input;
}

static Tensor take(Draft *draft, int position) {
  draft->visible.items[position].is_read = true;
  return draft->visible.items[position];
}

static Tensor any_tensor(Draft *draft) {
  Random *random = &draft->random;
  if (draft->visible.count && random_chance(random, 85))
    return take(draft, random_below(random, draft->visible.count));
  if (draft->inputs.count && random_chance(random, 60))
    return draft->inputs.items[random_below(random, draft->inputs.count)];
  Shape shape = draw_shape(random);
  return new_input(draft, shape, draw_element(draft));
}

static Tensor latest_tensor(Draft *draft) {
  return draft->visible.count && random_chance(&draft->random, 80)
             ? take(draft, draft->visible.count - 1)
             : any_tensor(draft);
}

static Scalar read_at(Formula *formula, Tensor tensor, Position position) {
  Arena *arena = formula->text.arena;
  const char *guard = "";
  if (position.guard.length) {
    int fallback = random_below(formula->random, 3);
    guard = arena_printf(arena, " if %s else %s", text_string(&position.guard),
                         formula_constant(formula, tensor.element, fallback).name);
  }
  return (Scalar){formula_line(formula, "te.read %s[%s]%s : %s", tensor.name,
                               text_string(&position.indices), guard, type_of(arena, tensor)),
                  tensor.element, fmax(tensor.bound, 2)};
}

// Reads a new input over some of the axes, as a bias or a weight is read.
static Scalar read_new_input(Draft *draft, Formula *formula, const Space *space, Element element) {
  Variables all = space_variables(space), used = {0};
  for (int i = 0; i < all.count && used.count < 4; i++)
    if (random_chance(&draft->random, i + 1 < space->spatial.count ? 35 : 85))
      VEC_PUSH(draft->arena, &used, all.items[i]);
  if (random_chance(&draft->random, 50))
    RANDOM_SHUFFLE(&draft->random, used)
  Position position = position_new(draft->arena);
  for (int i = 0; i < used.count; i++)
    list_add(&position.indices, "%s", used.items[i].name);
  return read_at(formula, new_input(draft, variables_shape(used), element), position);
}

static Scalar draw_operand(Draft *draft, Formula *formula, const Space *space) {
  Random *random = &draft->random;
  Variables all = space_variables(space);
  int choice = random_below(random, 100);
  if (choice < 40)
    return read_new_input(draft, formula, space, draw_element(draft));
  if (choice < 52 && all.count) {
    Variable axis = all.items[random_below(random, all.count)];
    return (Scalar){formula_line(formula, "arith.index_cast %s : index to i32", axis.name), I32,
                    (double)axis.extent};
  }
  const char *data = NULL;
  if (choice >= 92)
    data = formula_line(formula, "arith.index_cast %s : i32 to index",
                        read_new_input(draft, formula, space, I32).name);
  Tensor tensor = any_tensor(draft);
  return read_at(formula, tensor, fit_position(space, tensor.shape, data));
}

static Scalar draw_term(Draft *draft, Formula *formula, const Space *space, Scalar first,
                        Element element, double limit) {
  static const int operand_counts[] = {0, 1, 1, 1, 1, 2};
  Scalar term = formula_convert(formula, first, element, limit);
  for (int i = RANDOM_ITEM(&draft->random, operand_counts); i > 0; i--) {
    Scalar operand = formula_convert(formula, draw_operand(draft, formula, space), element, limit);
    term = formula_combine(formula, term, operand, limit);
  }
  return term;
}

static double term_count(const Space *space) {
  return fmax(1, (double)shape_elements(variables_shape(space->reduced)));
}

static double term_limit(const Space *space, Element element) {
  return elements[element].exact / term_count(space);
}

// `element`, unless a sum of ones over the space could be inexact in it.
static Element wide_enough(const Space *space, Element element) {
  return is_float(element) && term_limit(space, element) < 1 ? F32 : element;
}

static const char *axes_text(Arena *arena, Variables axes) {
  Text text = {.arena = arena};
  for (int i = 0; i < axes.count; i++)
    list_add(&text, "%s < %" PRId64, axes.items[i].name, axes.items[i].extent);
  return text_string(&text);
}

static void add_stage(Draft *draft, const Space *space, const Formula *formula, Results results,
                      const Scalar *terms) {
  Arena *arena = draft->arena;
  const char *name = arena_printf(arena, "%c", 'A' + draft->stages++);
  Text types = {.arena = arena}, scalars = {.arena = arena}, values = {.arena = arena};
  for (int i = 0; i < results.count; i++) {
    Element element = results.elements[i];
    list_add(&types, "%s", elements[element].in_tensor);
    list_add(&scalars, "%s", elements[element].scalar);
    list_add(&values, "%s", terms[i].name);
    VEC_PUSH(arena, &draft->visible,
             (Tensor){arena_printf(arena, "%%%s#%d", name, i), variables_shape(space->spatial),
                      element, is_float(element) ? terms[i].bound * term_count(space) : INFINITY,
                      false});
  }
  text_printf(&draft->body, "  %%%s:%d = te.compute \"%s\" (%s)", name, results.count, name,
              axes_text(arena, space->spatial));
  if (results.reducer)
    text_printf(&draft->body, " reduce %s (%s)", results.reducer, axes_text(arena, space->reduced));
  if (space->where.length)
    text_printf(&draft->body, " where %s", text_string(&space->where));
  text_printf(&draft->body, " -> %s {\n%s    te.yield %s : %s\n  }\n", text_string(&types),
              text_string(&formula->text), text_string(&values), text_string(&scalars));
}

static const char *draw_reducer(Random *random, Element element) {
  if (element == BOOL || random_chance(random, 25))
    return random_chance(random, 50) ? "max" : "min";
  return !is_float(element) && random_chance(random, 10) ? "mul" : "add";
}

static Results draw_results(Draft *draft, const Space *space) {
  Random *random = &draft->random;
  if (space->reduced.count && random_chance(random, 20))
    return RANDOM_ITEM(random, defined_reducers);
  Results results = {.count = !space->reduced.count && random_chance(random, 8) ? 2 : 1};
  for (int i = 0; i < results.count; i++)
    results.elements[i] = wide_enough(space, draw_element(draft));
  if (space->reduced.count)
    results.reducer = draw_reducer(random, results.elements[0]);
  return results;
}

static Formula formula_new(Draft *draft) {
  return (Formula){.random = &draft->random, .text = {.arena = draft->arena}};
}

static Space stage_space(Draft *draft) {
  Space space = space_new(draft->arena, &draft->random);
  space.time = draft->time;
  return space;
}

static bool is_small(const Space *space) {
  int64_t count = shape_elements(variables_shape(space->spatial));
  return space->spatial.count <= 4 && count <= MOST_STAGE_ELEMENTS &&
         (double)count * term_count(space) <= MOST_POINTS;
}

// Draws axes that walk the source, and those that it is broadcast along.
static Position draw_space(Draft *draft, Shape source, bool reduces, int broadcast_percent,
                           Space *space) {
  for (int attempt = 0; attempt < 20; attempt++) {
    *space = stage_space(draft);
    Position position = walk_somehow(space, source, reduces);
    if (random_chance(&draft->random, broadcast_percent))
      space_add(space, false, draw_extent(&draft->random));
    if (reduces && !space->reduced.count)
      space_add(space, true, draw_extent(&draft->random));
    if (is_small(space))
      return position;
  }
  *space = stage_space(draft);
  return walk_pointwise(space, source);
}

static void draw_any_stage(Draft *draft) {
  Random *random = &draft->random;
  Tensor source = latest_tensor(draft);
  Space space = stage_space(draft);
  Position position = random_chance(random, draft->stages ? 45 : 15)
                          ? walk_pointwise(&space, source.shape)
                          : draw_space(draft, source.shape, random_chance(random, 50), 20, &space);
  if (space.reduced.count && random_chance(random, 15))
    draw_where(&space);
  Results results = draw_results(draft, &space);
  Formula formula = formula_new(draft);
  Scalar first = read_at(&formula, source, position), terms[COUNT_OF(results.elements)] = {0};
  for (int i = 0; i < results.count; i++) {
    Element element = results.elements[i];
    terms[i] = draw_term(draft, &formula, &space, i ? draw_operand(draft, &formula, &space) : first,
                         element, term_limit(&space, element));
  }
  add_stage(draft, &space, &formula, results, terms);
}

// A sum of products of two reads, of which the second is a weight.
static void draw_contraction(Draft *draft) {
  Random *random = &draft->random;
  Tensor source = latest_tensor(draft);
  Space space;
  Position position = draw_space(draft, source.shape, true, 70, &space);
  bool is_narrow = elements[source.element].bits <= 8;
  Element element = wide_enough(&space, is_narrow ? I32 : source.element);
  double limit = term_limit(&space, element);
  Formula formula = formula_new(draft);
  Scalar a = formula_convert(&formula, read_at(&formula, source, position), element, limit);
  Scalar b = read_new_input(draft, &formula, &space,
                            is_narrow && random_chance(random, 80) ? I8 : source.element);
  Scalar term = formula_multiply(&formula, a, formula_convert(&formula, b, element, limit), limit);
  add_stage(draft, &space, &formula, (Results){space.reduced.count ? "add" : NULL, 1, {element}},
            &term);
}

static void draw_stage(Draft *draft) {
  if (random_chance(&draft->random, 20))
    draw_contraction(draft);
  else
    draw_any_stage(draft);
}

// A stage that gives a tensor of the state's type, and within its bound.
static Tensor draw_next_state(Draft *draft, Tensor state) {
  Random *random = &draft->random;
  Space space = stage_space(draft);
  walk_pointwise(&space, state.shape);
  Results results = {NULL, 1, {state.element}};
  if (random_chance(random, 25)) {
    space_add(&space, true, random_between(random, 1, 5));
    results.reducer = draw_reducer(random, state.element);
  }
  Formula formula = formula_new(draft);
  Tensor source = latest_tensor(draft);
  Scalar first = read_at(&formula, source, fit_position(&space, source.shape, NULL));
  Scalar term =
      draw_term(draft, &formula, &space, first, state.element, state.bound / term_count(&space));
  add_stage(draft, &space, &formula, results, &term);
  return take(draft, draft->visible.count - 1);
}

static void draw_scan(Draft *draft) {
  Arena *arena = draft->arena;
  Random *random = &draft->random;
  Tensors states = {0};
  Text bindings = {.arena = arena}, types = {.arena = arena}, next = {.arena = arena};
  for (int i = random_chance(random, 30) ? 2 : 1; i > 0; i--) {
    Tensor state = any_tensor(draft);
    if (state.shape.rank > 3 || shape_elements(state.shape) > MOST_STAGE_ELEMENTS / 5)
      state = new_input(draft, (Shape){1, {draw_extent(random)}}, state.element);
    list_add(&bindings, "%%h%d = %s", states.count, state.name);
    list_add(&types, "%s", type_of(arena, state));
    state.name = arena_printf(arena, "%%h%d", states.count);
    // Nothing limits what a step makes of an integer.
    state.bound = is_float(state.element) ? fmax(state.bound, 100) : INFINITY;
    VEC_PUSH(arena, &states, state);
  }
  int outside = draft->visible.count, steps = random_chance(random, 3) ? 0 : 1;
  steps *= random_between(random, 1, 5);
  const char *name = arena_printf(arena, "%%scan%d", draft->stages);
  text_printf(&draft->body, "  %s:%d = te.scan %%t < %d state (%s) : %s {\n", name, states.count,
              steps, text_string(&bindings), text_string(&types));
  draft->time = (Variable){"%t", steps};
  for (int i = 0; i < states.count; i++)
    VEC_PUSH(arena, &draft->visible, states.items[i]);
  for (int i = random_below(random, 3); i > 0; i--)
    draw_stage(draft);
  for (int i = 0; i < states.count; i++)
    list_add(&next, "%s", draw_next_state(draft, states.items[i]).name);
  text_printf(&draft->body, "  te.next %s : %s\n  }\n", text_string(&next), text_string(&types));
  draft->time = (Variable){0};
  draft->visible.count = outside;
  for (int i = 0; i < states.count; i++) {
    Tensor state = states.items[i];
    Tensor stacked = {
        arena_printf(arena, "%s#%d", name, i), {1, {steps}}, state.element, state.bound, false};
    for (int k = 0; k < state.shape.rank; k++)
      stacked.shape.dims[stacked.shape.rank++] = state.shape.dims[k];
    VEC_PUSH(arena, &draft->visible, stacked);
  }
}

static const char *function_text(const Draft *draft, const Program *program) {
  Arena *arena = draft->arena;
  Text arguments = {.arena = arena}, results = {.arena = arena}, types = {.arena = arena};
  for (int i = 0; i < program->inputs.count; i++)
    list_add(&arguments, "%s: %s", program->inputs.items[i].name,
             type_of(arena, program->inputs.items[i]));
  for (int i = 0; i < program->outputs.count; i++) {
    list_add(&results, "%s", program->outputs.items[i].name);
    list_add(&types, "%s", type_of(arena, program->outputs.items[i]));
  }
  return arena_printf(arena, "func.func @%s(%s) -> (%s) {\n%s  return %s : %s\n}\n", program->name,
                      text_string(&arguments), text_string(&types), text_string(&draft->body),
                      text_string(&results), text_string(&types));
}

Program draw_program(Arena *arena, int64_t seed) {
  static const int stage_counts[] = {1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5};
  Draft draft = {
      .arena = arena, .random = random_new(seed, STREAM_PROGRAM), .body = {.arena = arena}};
  Random *random = &draft.random;
  draft.usual = any_element(random);
  for (int wanted = RANDOM_ITEM(random, stage_counts); draft.stages < wanted;)
    if (random_chance(random, 5))
      draw_scan(&draft);
    else
      draw_stage(&draft);

  Program program = {.name = arena_printf(arena, "case_%" PRId64, seed), .inputs = draft.inputs};
  for (int i = 0; i < draft.visible.count; i++) {
    Tensor tensor = draft.visible.items[i];
    if (i + 1 == draft.visible.count || random_chance(random, tensor.is_read ? 10 : 90))
      VEC_PUSH(arena, &program.outputs, tensor);
  }
  program.text = function_text(&draft, &program);
  return program;
}
