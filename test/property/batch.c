#include "batch.h"

#include "codegen/codegen.h"
#include "data.h"
#include "interp/reference.h"
#include "intrinsics.h"
#include "ir/function.h"
#include "passes/module_target.h"
#include "passes/pipelines.h"

#include <inttypes.h>
#include <mlir-c/Pass.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The slower checks are made on one case, or one batch, in so many; and on a case that runs alone.
enum { SAMPLE_PERIOD = 8 };

#define LAST_INTERPRETED_PASS "gpu-split-modules"

typedef struct {
  int64_t seed;
  Program program;
  InterpTensor *inputs, *expected;
  bool is_sampled, is_left_out;
} Case;

typedef struct {
  Session *session;
  Arena *arena;
  const Target *target;
  VEC(Case) cases;
  bool verifies_passes;
  bool from_space;
} Work;

bool succeeded(NpucError *error) {
  if (error)
    fprintf(stderr, "%s\n", npuc_error_message(error));
  npuc_error_free(error);
  return !error;
}

static bool agrees(const Case *test, const char *runner, const char *difference) {
  if (difference)
    fprintf(stderr, "seed %" PRId64 ", %s: %s\n", test->seed, runner, difference);
  return !difference;
}

static MlirOperation module_of(const Work *work) {
  return mlirModuleGetOperation(work->session->module);
}

static MlirOperation function_of(const Work *work, const Case *test) {
  Map symbols = module_symbols(work->arena, module_of(work));
  return symbols_find(&symbols, test->program.name);
}

static bool run_passes_on(const Work *work, MlirOperation module, const char *pipeline) {
  Session *session = work->session;
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(session->context, string_ref("builtin.module"));
  mlirPassManagerEnableVerifier(manager, work->verifies_passes);
  bool passed = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
                    mlirPassManagerGetAsOpPassManager(manager), string_ref(pipeline),
                    text_append_piece, &session->diagnostics)) &&
                mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, module));
  mlirPassManagerDestroy(manager);
  return passed;
}

static bool run_passes(const Work *work, const char *pipeline) {
  return run_passes_on(work, module_of(work), pipeline);
}

// Returns the text of the module.
static const char *draw_programs(Work *work, Batch batch) {
  Text text = {.arena = work->arena};
  for (int64_t seed = batch.first; seed < batch.first + batch.count; seed++) {
    Case test = {.seed = seed,
                 .program = draw_program(work->arena, seed),
                 .is_sampled = batch.count == 1 || seed % SAMPLE_PERIOD == 0};
    text_printf(&text, "%s", test.program.text);
    VEC_PUSH(work->arena, &work->cases, test);
  }
  text_printf(&text, "%s", program_declarations);
  for (int i = 0; i < portable_intrinsic_count; i++)
    text_printf(&text, "%s", intrinsic_text(work->arena, &portable_intrinsics[i]));
  work->verifies_passes = batch.count == 1 || batch.first / batch.count % SAMPLE_PERIOD == 0;
  return text_string(&text);
}

static bool parse(const Work *work, const char *text) {
  Session *session = work->session;
  session->module = bridge_parse_module(session->context, string_ref(text), session->model_path);
  if (session->module.ptr)
    module_set_target(module_of(work), work->target);
  return session->module.ptr;
}

// NULL when an error has been reported.
static InterpTensor *interpret(const Work *work, const Case *test) {
  int count = test->program.outputs.count;
  InterpTensor *outputs = ARENA_NEW(work->arena, InterpTensor, count);
  if (!reference_run(function_of(work, test), test->inputs, outputs))
    return NULL;
  for (int i = 0; i < count; i++) {
    InterpTensor owned = outputs[i];
    outputs[i].data = arena_copy(work->arena, owned.data, (size_t)shaped_type_bytes(owned.type), 1);
    interp_free(owned);
  }
  return outputs;
}

static bool compute_expected(const Work *work) {
  for (int i = 0; i < work->cases.count; i++) {
    Case *test = &work->cases.items[i];
    test->inputs =
        draw_inputs(work->arena, function_of(work, test), test->program.inputs, test->seed);
    test->expected = interpret(work, test);
    if (!test->expected)
      return false;
  }
  return true;
}

static bool draw_scripts(const Work *work, StepCounts *counts, FILE *log) {
  bool is_sound = run_passes(work, session_pipeline(work->session, LEVEL_NESTS));
  for (int i = 0; is_sound && i < work->cases.count; i++) {
    const Case *test = &work->cases.items[i];
    Arena arena = {0};
    is_sound = draw_script(
        &arena, function_of(work, test), test->seed,
        &(ScriptOptions){work->target, test->is_sampled, log, counts, work->from_space});
    arena_free(&arena);
  }
  return is_sound;
}

// The interpreter sees what compiled code hides: reads out of bounds, and of unwritten elements.
static bool check_loops(const Work *work) {
  for (int i = 0; i < work->cases.count; i++) {
    const Case *test = &work->cases.items[i];
    if (!test->is_sampled)
      continue;
    const InterpTensor *actual = interpret(work, test);
    if (!actual ||
        !agrees(test, "interpreted loops",
                outputs_difference(work->arena, test->program.outputs, test->expected, actual)))
      return false;
  }
  return true;
}

static bool interprets_right(const Work *work, const Case *test, MlirOperation module,
                             const char *pass) {
  Arena *arena = work->arena;
  TypeList types = {0};
  for (int i = 0; i < test->program.outputs.count; i++)
    VEC_PUSH(arena, &types, test->expected[i].type);
  InterpTensor *actual = ARENA_NEW(arena, InterpTensor, types.count);
  const char *difference = "it stopped";
  if (reference_run_entry(module, test->program.name, test->inputs, test->program.inputs.count,
                          types, actual)) {
    difference = outputs_difference(arena, test->program.outputs, test->expected, actual);
    for (int i = 0; i < types.count; i++)
      interp_free(actual[i]);
  }
  return agrees(test, arena_printf(arena, "interpreted after %s", pass), difference);
}

// A module of the case's function, and of all that is no function.
static MlirOperation module_of_case(const Work *work, const Case *test) {
  MlirOperation module =
      mlirModuleGetOperation(mlirModuleCreateEmpty(op_location(module_of(work))));
  module_set_target(module, work->target);
  FOR_EACH_OP (op, op_body(module_of(work)))
    if (!op_is(op, "func.func") || strcmp(function_name(op), test->program.name) == 0)
      mlirBlockAppendOwnedOperation(op_body(module), mlirOperationClone(op));
  return module;
}

// In lockstep, with their barriers, and as the device gets them. Alone, after every pass.
static bool is_interpreted_after(const Work *work, const Case *test, const char *pass) {
  return work->cases.count == 1 || (test->is_sampled && strcmp(pass, "gpu-map-threads") == 0) ||
         strstr(pass, "loop-insert-barriers") || strcmp(pass, LAST_INTERPRETED_PASS) == 0;
}

typedef enum { RIGHT, REFUSED, WRONG } Outcome;

// Lowers a case on its own, since a GPU's limits may refuse it, and interprets its grids.
static Outcome check_grids(const Work *work, const Case *test, const char *passes, bool *found) {
  MlirOperation module = module_of_case(work, test);
  find_features(work->arena, module, found);
  Outcome outcome = RIGHT;
  for (const char *pass = "";
       outcome == RIGHT && *passes && strcmp(pass, LAST_INTERPRETED_PASS) != 0;
       passes += *passes == ',') {
    pass = arena_string(work->arena, passes, pipeline_first_length(passes));
    passes += strlen(pass);
    if (!run_passes_on(work, module, pass))
      outcome = names_device_limit(text_string(&work->session->diagnostics)) ||
                        agrees(test, pass, "it failed")
                    ? REFUSED
                    : WRONG;
    else if (is_interpreted_after(work, test, pass) && !interprets_right(work, test, module, pass))
      outcome = WRONG;
  }
  if (outcome == RIGHT)
    find_features(work->arena, module, found);
  mlirOperationDestroy(module);
  return outcome;
}

static bool report(const Session *session, bool passed) {
  if (session->diagnostics.length)
    fprintf(stderr, "%s\n", text_string(&session->diagnostics));
  return passed && !session->diagnostics.length;
}

// Takes the cases that are refused or wrong out of the module.
static void check_each_on_gpu(const Work *work, const char *passes, StepCounts *counts) {
  for (int i = 0; i < work->cases.count; i++) {
    Case *test = &work->cases.items[i];
    bool found[FEATURE_COUNT] = {0};
    Outcome outcome = check_grids(work, test, passes, found);
    for (int k = 0; k < FEATURE_COUNT; k++)
      counts->features[k] += found[k] && outcome == RIGHT;
    if (outcome == RIGHT)
      continue;
    counts->refused += outcome == REFUSED;
    counts->wrong += outcome == WRONG;
    if (outcome == WRONG) {
      report(work->session, false);
      fprintf(stderr, "FAILED: --seed %" PRId64 " --cases 1\n", test->seed);
    }
    test->is_left_out = true;
    work->session->diagnostics = (Text){.arena = work->arena};
    mlirOperationDestroy(function_of(work, test));
  }
}

// NULL after an error. The file is gone before any case runs, so a crash leaves nothing behind.
static NpucModel *compile_and_load(const Work *work) {
  CodePieces code;
  if (!codegen_compile(work->arena, module_of(work), work->target, CODE_OBJECTS, &code))
    return NULL;
  const char *folder = getenv("TMPDIR");
  char *path = arena_printf(work->arena, "%s/case-XXXXXX", folder && *folder ? folder : "/tmp");
  int descriptor = mkstemp(path);
  if (descriptor < 0) {
    perror(path);
    return NULL;
  }
  close(descriptor);
  NpucModel *model = NULL;
  bool is_loaded = codegen_link(module_of(work), code, NULL, 0, path) &&
                   succeeded(npuc_model_load(path, &model));
  unlink(path);
  return is_loaded ? model : NULL;
}

static bool check_compiled(const Work *work, const char *device) {
  NpucModel *model = compile_and_load(work);
  bool is_right = model;
  for (int i = 0; is_right && i < work->cases.count; i++) {
    const Case *test = &work->cases.items[i];
    if (test->is_left_out)
      continue;
    const NpucEntry *entry = npuc_model_find_entry(model, test->program.name);
    is_right = agrees(test, "compiled code",
                      compiled_difference(work->arena, entry, device, &test->program, test->inputs,
                                          test->expected));
  }
  npuc_model_unload(model);
  return is_right;
}

bool batch_check(Session *session, const Target *target, Batch batch, StepCounts *counts) {
  Work work = {.session = session,
               .arena = &session->arena,
               .target = target,
               .from_space = batch.from_space};
  const char *to_loops = pipeline_text(work.arena, LEVEL_NESTS, LEVEL_LOOP, (Placements){0});
  const char *the_rest = pipeline_text(work.arena, LEVEL_LOOP, LEVEL_LLVM, (Placements){0});
  bool passed = parse(&work, draw_programs(&work, batch)) && compute_expected(&work) &&
                draw_scripts(&work, counts, NULL) && run_passes(&work, to_loops) &&
                check_loops(&work);
  if (passed && target->gpu)
    check_each_on_gpu(&work, the_rest, counts);
  if (passed && !batch.only_interprets && counts->refused + counts->wrong < batch.count)
    passed = run_passes(&work, the_rest) && check_compiled(&work, batch.device);
  return report(session, passed);
}

// The script, and the reducers and intrinsics that it and the program name.
static void print_companions(const Work *work, const char *program) {
  Text text = {.arena = work->arena};
  FOR_EACH_OP (op, op_body(module_of(work)))
    if (op_is(op, "schedule.script"))
      mlirOperationPrint(op, text_append_piece, &text);
  const char *users = arena_printf(work->arena, "%s%s", program, text_string(&text));
  FOR_EACH_OP (op, op_body(module_of(work)))
    if (op_in_dialect(op, "te") &&
        strstr(users, arena_printf(work->arena, "@%s", op_string(op, "sym_name")))) {
      text_printf(&text, "\n");
      mlirOperationPrint(op, text_append_piece, &text);
    }
  puts(text_string(&text));
}

bool batch_print(Session *session, const Target *target, int64_t seed, bool from_space) {
  Work work = {
      .session = session, .arena = &session->arena, .target = target, .from_space = from_space};
  const char *text = draw_programs(&work, (Batch){.first = seed, .count = 1});
  const char *program = draw_program(work.arena, seed).text;
  fputs(program, stdout);
  if (!parse(&work, text))
    return report(session, false);
  bool is_sound = draw_scripts(&work, &(StepCounts){0}, stdout);
  print_companions(&work, program);
  return report(session, is_sound);
}
