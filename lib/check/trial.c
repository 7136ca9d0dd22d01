// Runs a subject, compiled or interpreted. Compiled code runs in a child process.
#include "check/checker.h"

#include "check/child.h"
#include "check/portable.h"
#include "ir/function.h"
#include "ir/types.h"
#include "npuc/runtime.h"
#include "runtime/model.h"
#include "support/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// It fills each output before a run, so that an element that is never written is not right by
// chance.
enum { POISON_BYTE = 0xA5 };

MlirOperation subject_entry(Checker *checker, const Subject *subject) {
  Map symbols = module_symbols(checker->arena, subject->module);
  return symbols_find(&symbols, subject->entry);
}

Tensor tensor_view(InterpTensor tensor) {
  Shape shape = shape_of(tensor.type);
  Tensor view = {.type = element_code(element_of(tensor.type)),
                 .rank = (size_t)shape.rank,
                 .data = (void *)tensor.data,
                 .bytes = (size_t)shaped_type_bytes(tensor.type)};
  memcpy(view.shape, shape.dims, view.rank * sizeof *view.shape);
  return view;
}

CompileFunction *compiler_of(const Checker *checker) {
  return checker->is_portable ? portable_compile : npuc_compile;
}

typedef struct {
  const char *model_path, *artifact_path;
  const NpucCompileOptions *options;
  CompileFunction *function;
} CompileJob;

static NpucError *compile(const void *data, int descriptor) {
  (void)descriptor;
  const CompileJob *job = data;
  return job->function(job->model_path, job->artifact_path, job->options);
}

NpucError *compile_apart(CompileFunction *function, const char *model_path,
                         const char *artifact_path, const NpucCompileOptions *options) {
  Arena arena = {0};
  const char *crash;
  NpucError *error = run_child(compile, &(CompileJob){model_path, artifact_path, options, function},
                               &(Text){.arena = &arena}, &crash);
  if (crash)
    error = error_new("%s: the compiler ended with %s", model_path, crash);
  arena_free(&arena);
  return error;
}

typedef struct {
  Checker *checker;
  const char *artifact_path;
  const Subject *subject;
  TensorList outputs;
} RunJob;

static NpucError *describe_run(const RunJob *run, const NpucModel *model, Job *job) {
  const Subject *subject = run->subject;
  Arena *arena = run->checker->arena;
  const NpucEntry *entry = npuc_model_find_entry(model, subject->entry);
  if (!entry || entry->input_count != (size_t)subject->inputs.count ||
      entry->output_count != (size_t)run->outputs.count)
    return error_new("the artifact lacks the entry point '%s', or has other tensors for it",
                     subject->entry);
  NpucInput *inputs = ARENA_NEW(arena, NpucInput, subject->inputs.count);
  NpucOutput *outputs = ARENA_NEW(arena, NpucOutput, run->outputs.count);
  for (int i = 0; i < subject->inputs.count; i++)
    inputs[i] =
        (NpucInput){subject->inputs.items[i].data, tensor_view(subject->inputs.items[i]).bytes};
  for (int i = 0; i < run->outputs.count; i++) {
    Tensor output = tensor_view(run->outputs.items[i]);
    outputs[i] = (NpucOutput){memset(output.data, POISON_BYTE, output.bytes), output.bytes};
  }
  const CheckRequest *request = run->checker->request;
  *job =
      (Job){arena_copy(arena, &(JobSubject){entry, inputs, outputs, NULL}, 1, sizeof(JobSubject)),
            1,
            {.threads = (size_t)request->threads, .device = request->device}};
  return NULL;
}

static void send_output(int descriptor, NpucOutput output, const int64_t *dims, size_t rank) {
  if (descriptor_write(descriptor, output.data, output.bytes) != 0 ||
      descriptor_write(descriptor, dims, rank * sizeof *dims) != 0)
    _exit(EXIT_FAILURE);
}

static NpucError *run_artifact(const void *data, int descriptor) {
  const RunJob *wanted = data;
  NpucModel *model;
  Job job = {0};
  JobResult result = {0};
  NpucError *error = npuc_model_load(wanted->artifact_path, &model);
  if (!error)
    error = describe_run(wanted, model, &job);
  if (!error)
    error = job_run(wanted->checker->arena, &job, &result);
  for (size_t i = 0; !error && i < result.output_count; i++)
    send_output(descriptor, job.subjects->outputs[i], result.shapes[i].dims, result.shapes[i].rank);
  return error;
}

static NpucError *run_portable(const void *data, int descriptor) {
  const RunJob *wanted = data;
  TensorList inputs = wanted->subject->inputs;
  int count = inputs.count + wanted->outputs.count;
  Tensor *tensors = ARENA_NEW(wanted->checker->arena, Tensor, count);
  for (int i = 0; i < count; i++)
    tensors[i] =
        tensor_view(i < inputs.count ? inputs.items[i] : wanted->outputs.items[i - inputs.count]);
  for (int i = inputs.count; i < count; i++)
    memset(tensors[i].data, POISON_BYTE, tensors[i].bytes);
  NpucError *error = portable_call(wanted->artifact_path, wanted->subject->entry, tensors, count);
  for (int i = inputs.count; !error && i < count; i++)
    send_output(descriptor, (NpucOutput){tensors[i].data, tensors[i].bytes}, tensors[i].shape,
                tensors[i].rank);
  return error;
}

static void set_shape(InterpTensor *tensor, const void *dims, size_t rank) {
  Shape shape = {.rank = (int)rank};
  memcpy(shape.dims, dims, rank * sizeof(int64_t));
  tensor->type = tensor_type(shape, element_of(tensor->type));
}

static NpucError *run_remotely(const RunJob *wanted, const char **crash) {
  Checker *checker = wanted->checker;
  NpucModel *model;
  Job job = {0};
  JobResult result = {0};
  RpcOutcome outcome = RPC_REFUSED;
  NpucError *error = model_inspect(wanted->artifact_path, &model);
  if (!error)
    error = describe_run(wanted, model, &job);
  if (!error)
    error = rpc_run(checker->remote, checker->arena, &job, &result, &outcome);
  npuc_model_unload(model);
  for (int i = 0; !error && result.shapes && i < wanted->outputs.count; i++)
    set_shape(&wanted->outputs.items[i], result.shapes[i].dims, result.shapes[i].rank);
  if (!error || outcome != RPC_CRASHED)
    return error;
  *crash = arena_printf(checker->arena, "a fault on the device (%s)", npuc_error_message(error));
  npuc_error_free(error);
  return NULL;
}

NpucError *run_apart(Checker *checker, const char *artifact_path, const Subject *subject,
                     TensorList *outputs, const char **crash) {
  *outputs = (TensorList){0};
  *crash = NULL;
  size_t total = 0;
  for (int i = 0; i < subject->output_types.count; i++) {
    size_t bytes = (size_t)shaped_type_bytes(subject->output_types.items[i]);
    InterpTensor output = {.type = subject->output_types.items[i], .data = malloc(bytes + 1)};
    if (!output.data)
      return error_new("out of memory: output %d takes %zu bytes", i, bytes);
    VEC_PUSH(checker->arena, outputs, output);
    VEC_PUSH(checker->arena, &checker->results, output);
    total += bytes + ((size_t)shape_of(output.type).rank * sizeof(int64_t));
  }
  if (checker->remote)
    return run_remotely(&(RunJob){checker, artifact_path, subject, *outputs}, crash);
  Arena arena = {0};
  Text answer = {.arena = &arena};
  NpucError *error =
      run_child(checker->is_portable ? run_portable : run_artifact,
                &(RunJob){checker, artifact_path, subject, *outputs}, &answer, crash);
  if (*crash)
    *crash = arena_printf(checker->arena, "%s", *crash);
  else if (!error && answer.length != total)
    *crash = "no outputs";
  const char *next = text_string(&answer);
  for (int i = 0; !error && !*crash && i < outputs->count; i++) {
    Tensor output = tensor_view(outputs->items[i]);
    memcpy(output.data, next, output.bytes);
    next += output.bytes;
    set_shape(&outputs->items[i], next, output.rank);
    next += output.rank * sizeof(int64_t);
  }
  arena_free(&arena);
  return error;
}

const char *interpret(Checker *checker, MlirOperation module, const Subject *subject,
                      TensorList *outputs) {
  int count = subject->output_types.count;
  *outputs = (TensorList){ARENA_NEW(checker->arena, InterpTensor, count), count, count};
  checker->session.diagnostics = (Text){.arena = checker->arena};
  if (!reference_run_entry(module, subject->entry, subject->inputs.items, subject->inputs.count,
                           subject->output_types, outputs->items))
    return text_string(&checker->session.diagnostics);
  for (int i = 0; i < count; i++)
    VEC_PUSH(checker->arena, &checker->results, outputs->items[i]);
  return NULL;
}

void release_results(Checker *checker, int count) {
  while (checker->results.count > count)
    interp_free(checker->results.items[--checker->results.count]);
}

Tolerance tolerance_for(const Checker *checker, double step) {
  Tolerance tolerance = checker->request->tolerance;
  tolerance.absolute += (double)checker->request->step_tolerance * step;
  return tolerance;
}

const char *first_difference(Checker *checker, const Subject *subject, TensorList outputs) {
  for (int i = 0; i < outputs.count && i < subject->expected.count; i++) {
    Tensor actual = tensor_view(outputs.items[i]),
           expected = tensor_view(subject->expected.items[i]);
    TensorDifference difference =
        compare_tensors(&actual, &expected, tolerance_for(checker, step_at(subject->steps, i)));
    if (difference.wrong)
      return difference_text(checker->arena, difference, &actual, &expected);
  }
  return NULL;
}

// By way of its text, as a reproducer will go.
Verdict try_subject(Checker *checker, const Subject *subject) {
  const char *source = arena_printf(checker->arena, "%s/part.mlir", checker->directory);
  const char *artifact = arena_printf(checker->arena, "%s/part.so", checker->directory);
  int results = checker->results.count;
  TensorList outputs = {0};
  const char *crash = NULL;
  NpucError *error = module_write(subject->module, source);
  if (!error)
    error = compile_apart(compiler_of(checker), source, artifact, checker->for_parts);
  if (!error)
    error = run_apart(checker, artifact, subject, &outputs, &crash);
  Verdict verdict = TRIAL_REFUSED;
  if (!error)
    verdict = crash || first_difference(checker, subject, outputs) ? TRIAL_WRONG : TRIAL_RIGHT;
  npuc_error_free(error);
  release_results(checker, results);
  unlink(source);
  unlink(artifact);
  return verdict;
}
