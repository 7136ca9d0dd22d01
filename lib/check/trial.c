// Runs a subject, compiled or interpreted. Compiled code runs in a child process.
#include "check/checker.h"

#include "ir/function.h"
#include "ir/types.h"
#include "npuc/runtime.h"
#include "runtime/model.h"
#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_REFUSED = 113, POISON_BYTE = 0xA5 };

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

// Writes its answer to the descriptor, unless it fails.
typedef NpucError *ChildTask(const void *data, int descriptor);

static _Noreturn void be_child(ChildTask *job, const void *data, int descriptor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  NpucError *error = job(data, descriptor);
  if (error)
    descriptor_write(descriptor, npuc_error_message(error), strlen(npuc_error_message(error)));
  _exit(error ? CHILD_REFUSED : EXIT_SUCCESS);
}

// `crash` says how the child ended, unless that was by the job's return.
static NpucError *run_child(ChildTask *job, const void *data, Text *answer, const char **crash) {
  *crash = NULL;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return error_new("cannot create a pipe: %s", strerror(errno));
  pid_t child = fork();
  int code = errno;
  if (child == 0) {
    close(ends[0]);
    be_child(job, data, ends[1]);
  }
  close(ends[1]);
  char piece[1 << 16];
  for (ssize_t size; (size = read(ends[0], piece, sizeof piece)) != 0;)
    if (size > 0)
      text_append(answer, piece, (size_t)size);
    else if (errno != EINTR)
      break;
  close(ends[0]);
  if (child < 0)
    return error_new("cannot start a process: %s", strerror(code));
  int status;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      return error_new("cannot wait for a process: %s", strerror(errno));
  if (WIFSIGNALED(status))
    *crash = arena_printf(answer->arena, "signal %d (%s)", WTERMSIG(status),
                          strsignal(WTERMSIG(status)));
  else if (WEXITSTATUS(status) == CHILD_REFUSED)
    return error_new("%s", text_string(answer));
  else if (WEXITSTATUS(status) != EXIT_SUCCESS)
    *crash = arena_printf(answer->arena, "exit status %d", WEXITSTATUS(status));
  return NULL;
}

typedef struct {
  const char *model_path, *artifact_path;
  const NpucCompileOptions *options;
} CompileJob;

static NpucError *compile(const void *data, int descriptor) {
  (void)descriptor;
  const CompileJob *job = data;
  return npuc_compile(job->model_path, job->artifact_path, job->options);
}

NpucError *compile_apart(const char *model_path, const char *artifact_path,
                         const NpucCompileOptions *options) {
  Arena arena = {0};
  const char *crash;
  NpucError *error = run_child(compile, &(CompileJob){model_path, artifact_path, options},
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
    // So that an element that is never written is not right by chance.
    outputs[i] = (NpucOutput){memset(output.data, POISON_BYTE, output.bytes), output.bytes};
  }
  const CheckRequest *request = run->checker->request;
  *job =
      (Job){arena_copy(arena, &(JobSubject){entry, inputs, outputs, NULL}, 1, sizeof(JobSubject)),
            1,
            {.threads = (size_t)request->threads, .device = request->device}};
  return NULL;
}

// The process ends right after it, and so frees nothing.
static NpucError *run(const void *data, int descriptor) {
  const RunJob *wanted = data;
  NpucModel *model;
  Job job = {0};
  JobResult result = {0};
  NpucError *error = npuc_model_load(wanted->artifact_path, &model);
  if (!error)
    error = describe_run(wanted, model, &job);
  if (!error)
    error = job_run(wanted->checker->arena, &job, &result);
  for (size_t i = 0; !error && i < result.output_count; i++) {
    NpucOutput output = job.subjects->outputs[i];
    const JobShape *shape = &result.shapes[i];
    if (descriptor_write(descriptor, output.data, output.bytes) != 0 ||
        descriptor_write(descriptor, shape->dims, shape->rank * sizeof(int64_t)) != 0)
      _exit(EXIT_FAILURE);
  }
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
      run_child(run, &(RunJob){checker, artifact_path, subject, *outputs}, &answer, crash);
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

const char *first_difference(Checker *checker, const Subject *subject, TensorList outputs) {
  for (int i = 0; i < outputs.count && i < subject->expected.count; i++) {
    Tensor actual = tensor_view(outputs.items[i]),
           expected = tensor_view(subject->expected.items[i]);
    TensorDifference difference = compare_tensors(&actual, &expected, checker->request->tolerance);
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
    error = compile_apart(source, artifact, checker->for_parts);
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
