#include "script.h"

#include "moves.h"
#include "schedule/rules/gpu/rules.h"
#include "schedule/space.h"
#include "steps.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

const char *step_kind_name(int position) {
  assert(step_kind_count <= MOST_KINDS_OF_STEP);
  return position < step_kind_count ? step_kinds[position].primitive : NULL;
}

bool step_kind_is_drawn(int position, const Target *target) {
  return !target->gpu || step_kinds[position].on_gpu;
}

static bool is_drawn(const char *primitive) {
  // Every script has these.
  bool found = strcmp(primitive, "stage") == 0 || strcmp(primitive, "loops") == 0;
  for (int i = 0; i < step_kind_count; i++)
    found |= strcmp(step_kinds[i].primitive, primitive) == 0;
  return found;
}

const char *primitive_never_drawn(void) {
  for (const OpTable *const *table = schedule_dialect.tables; *table; table++)
    for (int i = 0; i < (*table)->count; i++) {
      const char *name = op_table_row(*table, i)->name;
      // What constructs a kernel has no earlier result to keep.
      if (row_is_primitive(op_table_row(*table, i)) &&
          !primitive_constructs(op_table_row(*table, i)) && !is_drawn(name + strlen("schedule.")))
        return name;
    }
  return NULL;
}

static int weight_of(const Drawing *drawing, int kind, bool is_late) {
  if (drawing->is_for_gpu)
    return step_kinds[kind].on_gpu;
  return is_late ? step_kinds[kind].late : step_kinds[kind].early;
}

static int draw_kind(Drawing *drawing, bool is_late) {
  int total = 0, kind = 0;
  for (int i = 0; i < step_kind_count; i++)
    total += weight_of(drawing, i, is_late);
  for (int left = random_below(&drawing->random, total);; kind++) {
    left -= weight_of(drawing, kind, is_late);
    if (left < 0)
      return kind;
  }
}

// Returns the kind of the step that it has filled in.
static int draw_step(Drawing *drawing, bool is_late) {
  for (int attempt = 0, kind = 0;; attempt++) {
    // A kind gets a second stage to try before another is drawn.
    kind = attempt % 2 ? kind : draw_kind(drawing, is_late);
    drawing->step = (Step){0};
    drawing->indices = (IndexContext){.arena = drawing->arena};
    drawing->stage = any_stage(drawing);
    drawing->loops = loops_around(drawing->arena, drawing->stage);
    drawing->is_careless = random_chance(&drawing->random, 8);
    if (step_kinds[kind].draw(drawing))
      return kind;
  }
}

static void log_step(FILE *log, const char *primitive, const Step *step) {
  fprintf(log, "// %s", primitive);
  for (int i = 0; i < step->handles.count; i++)
    fprintf(log, " %s", step->handles.items[i]);
  for (int i = 0; i < step->numbers.count; i++)
    fprintf(log, " %" PRId64, step->numbers.items[i]);
  fprintf(log, " %s\n", step->text ? step->text : "");
  fflush(log);
}

static const char *kernel_text(Drawing *drawing) {
  Text text = {.arena = drawing->arena};
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsAssumeVerified(flags);
  mlirOpPrintingFlagsUseLocalScope(flags);
  mlirOperationPrintWithFlags(drawing->recorder.schedule.kernel, flags, text_append_piece, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return text_string(&text);
}

bool try_step(Drawing *drawing, const char *primitive, Step *step) {
  const ScriptOptions *options = drawing->options;
  const Schedule *schedule = &drawing->recorder.schedule;
  if (!drawing->is_sound)
    return false;
  int kind = 0;
  while (strcmp(step_kinds[kind].primitive, primitive) != 0)
    kind++;
  const char *before = options->checks_steps ? kernel_text(drawing) : NULL;
  if (options->log)
    log_step(options->log, primitive, step);
  options->counts->tried[kind]++;
  if (recorder_try(&drawing->recorder, primitive, step)) {
    options->counts->accepted[kind]++;
    drawing->is_sound = !options->checks_steps || mlirOperationVerify(schedule->kernel) ||
                        op_error(schedule->kernel, "does not verify after %s", primitive);
    return true;
  }
  if (options->log)
    fprintf(options->log, "//   refused: %s\n", schedule->refusal);
  drawing->is_sound = !before || strcmp(before, kernel_text(drawing)) == 0 ||
                      op_error(schedule->kernel, "was changed by a refused %s", primitive);
  return false;
}

static int pick_value(void *random, const SamplingPoint *point) {
  return random_below(random, point->values.count);
}

// After a refusal the kernel gets the default schedule.
static bool draw_from_space(const Builder *b, MlirOperation kernel, Random *random,
                            const ScriptOptions *options) {
  Candidate candidate =
      space_sample(b, kernel, options->target, (Sampler){.pick = pick_value, .data = random});
  candidate_free(&candidate);
  for (int i = 0; options->log && i < candidate.points.count; i++)
    fprintf(options->log, "// %s = %" PRId64 "\n", candidate.points.items[i].name,
            candidate.points.items[i].chosen);
  if (options->log && candidate.refusal)
    fprintf(options->log, "//   refused: %s\n", candidate.refusal);
  options->counts->drawn += candidate.script && candidate.points.count;
  const char *problem = candidate.script ? space_set_script(b, kernel, candidate.script) : NULL;
  return !problem || op_error(kernel, "refuses the script that was drawn for it: %s", problem);
}

bool draw_script(Arena *arena, MlirOperation kernel, int64_t seed, const ScriptOptions *options) {
  Drawing drawing = {.arena = arena,
                     .options = options,
                     .is_sound = true,
                     .random = random_new(seed, STREAM_SCRIPT)};
  Random *random = &drawing.random;
  Builder b = builder_new(arena, op_context(kernel));
  if (options->from_space)
    return draw_from_space(&b, kernel, random, options);
  if (!recorder_open(&drawing.recorder, &b, kernel))
    return op_error(kernel, "cannot be scheduled: %s", drawing.recorder.schedule.refusal);
  // A script for a GPU runs on a CPU too.
  drawing.is_for_gpu = random_chance(random, 10) || options->target->gpu;
  bool ends_with_rules = random_chance(random, options->target->gpu ? 12 : 6);
  int steps = ends_with_rules ? random_between(random, -2, 4) : random_between(random, 3, 14);
  int moves =
      drawing.is_for_gpu ? random_between(random, !ends_with_rules, 3 - (2 * ends_with_rules)) : 0;
  for (int i = 0; drawing.is_sound && i < steps && any_stage(&drawing).ptr; i++) {
    if (moves && random_below(random, steps - i) < 2 * moves) {
      draw_move(&drawing);
      moves--;
    } else {
      int kind = draw_step(&drawing, 2 * i >= steps);
      try_step(&drawing, step_kinds[kind].primitive, &drawing.step);
    }
  }
  if (drawing.is_sound && ends_with_rules)
    (options->target->gpu ? schedule_for_gpu : schedule_by_rules)(&drawing.recorder,
                                                                  options->target);
  recorder_close(&drawing.recorder);
  return drawing.is_sound;
}
