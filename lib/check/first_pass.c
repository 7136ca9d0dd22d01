// Finds the first pass after which the interpreter's result changes.
#include "check/checker.h"

#include "passes/module_target.h"
#include "passes/pipelines.h"
#include "schedule/intrinsics/library.h"

#include <math.h>
#include <string.h>

// The interpreter knows what comes before this pass.
static const char *first_pass_of_code_generation(MlirOperation module) {
  return module_is_for_gpu(module) ? "gpu-encode" : "convert-loop-to-scf";
}

typedef struct {
  const char *pass;
  MlirOperation module; // after it
} Snapshot;

typedef VEC(Snapshot) Snapshots;

static Snapshots take_snapshots(Checker *checker, const Subject *subject) {
  Session *session = &checker->session;
  MlirModule model = session->module;
  MlirOperation module = mlirOperationClone(subject->module);
  session->module = mlirModuleFromOperation(module);
  Snapshots snapshots = {0};
  // The subject has compiled with these, so they load.
  OptionValues intrinsics = checker->for_parts->intrinsic_files;
  for (int i = 0; i < intrinsics.count; i++)
    intrinsics_load_file(module, intrinsics.items[i]);
  for (const char *rest = session_pipeline(session, LEVEL_LLVM); *rest; rest += *rest == ',') {
    char *pass = arena_string(checker->arena, rest, pipeline_first_length(rest));
    rest += strlen(pass);
    if (strcmp(pass, first_pass_of_code_generation(module)) == 0)
      break;
    NpucError *error = session_run_passes(session, pass);
    npuc_error_free(error);
    if (error)
      break;
    pass[strcspn(pass, "{")] = '\0';
    VEC_PUSH(checker->arena, &snapshots, (Snapshot){pass, mlirOperationClone(module)});
  }
  mlirOperationDestroy(module);
  session->module = model;
  return snapshots;
}

// NULL when the module gives what the subject expects.
static const char *fault_of(Checker *checker, const Subject *subject, MlirOperation module) {
  int results = checker->results.count;
  TensorList outputs;
  const char *fault = interpret(checker, module, subject, &outputs);
  if (!fault)
    fault = first_difference(checker, subject, outputs);
  release_results(checker, results);
  return fault;
}

static bool reads_nan_or_infinity(const Subject *subject) {
  for (int i = 0; i < subject->inputs.count; i++) {
    Tensor input = tensor_view(subject->inputs.items[i]);
    for (size_t k = 0, count = tensor_element_count(&input); k < count; k++)
      if (!isfinite(tensor_element(&input, k)))
        return true;
  }
  return false;
}

void report_first_pass(Checker *checker, const Subject *subject) {
  Snapshots snapshots = take_snapshots(checker, subject);
  int low = 0, high = snapshots.count;
  const char *fault = NULL;
  while (low < high) {
    int middle = (low + high) / 2;
    const char *found = fault_of(checker, subject, snapshots.items[middle].module);
    if (found) {
      high = middle;
      fault = found;
    } else {
      low = middle + 1;
    }
  }
  if (!fault)
    text_printf(checker->report,
                "first wrong pass: code generation\n  the loops are still right after %s, run in "
                "sequence and with each intrinsic taken at its formula\n",
                low ? snapshots.items[low - 1].pass : "reading");
  else if (strstr(fault, REFERENCE_CANNOT_RUN))
    text_printf(checker->report, "first wrong pass: %s or a later one\n  %s\n",
                snapshots.items[low].pass, fault);
  else
    text_printf(checker->report, "first wrong pass: %s\n  %s\n", snapshots.items[low].pass, fault);
  if (fault && strcmp(snapshots.items[low].pass, "graph-use-winograd") == 0 &&
      reads_nan_or_infinity(subject))
    text_printf(checker->report,
                "  this is expected: an input holds an infinity or a NaN, which Winograd's method "
                "spreads over its tile as NaN; --strict-math turns the method off\n");
  for (int i = 0; i < snapshots.count; i++)
    mlirOperationDestroy(snapshots.items[i].module);
}
