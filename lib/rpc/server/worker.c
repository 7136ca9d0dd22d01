// The process that does one job, and the only one that runs what a client has sent. It ends right
// after the job, and so frees nothing.
#include "rpc/server/session.h"

#include "runtime/feed.h"
#include "runtime/model.h"
#include "runtime/pages.h"
#include "support/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// So that an element that is never written is not right by chance.
enum { POISON_BYTE = 0xA5 };

typedef struct {
  Arena arena;
  const Session *session;
  // By blob, since subjects share them.
  NpucModel **models;
  void **inputs;
  bool shares_memory;
  JobSubject first_unfetched; // the first subject whose outputs nobody wants
} Worker;

static NpucError *load_model(Worker *worker, size_t blob) {
  if (worker->models[blob])
    return NULL;
  const char *path =
      arena_printf(&worker->arena, "/proc/self/fd/%d", worker->session->blobs[blob].descriptor);
  NpucError *error = npuc_model_load(path, &worker->models[blob]);
  const char *prefix = arena_printf(&worker->arena, "%s: ", path);
  if (!error || strncmp(npuc_error_message(error), prefix, strlen(prefix)) != 0)
    return error;
  NpucError *without_path = error_new("%s", npuc_error_message(error) + strlen(prefix));
  npuc_error_free(error);
  return without_path;
}

// The kind of memory that a local run has, or else the kind in which a model's kernels find theirs.
static NpucError *allocate(size_t bytes, bool is_inner, void **data) {
  Pages pages;
  if (is_inner && bytes < SIZE_MAX / 2 && pages_map(bytes, &pages)) {
    *data = pages.start;
    return NULL;
  }
  Tensor tensor;
  NpucError *error = tensor_create(NPUC_UINT8, &(int64_t){(int64_t)bytes}, 1, &tensor);
  *data = error ? NULL : tensor.data;
  return error;
}

static NpucError *read_input(Worker *worker, size_t blob, bool is_cold, NpucInput *input) {
  const Assembled *source = &worker->session->blobs[blob];
  if (!worker->inputs[blob]) {
    NpucError *error =
        allocate(source->bytes, worker->shares_memory && !is_cold, &worker->inputs[blob]);
    if (error)
      return error;
    char *data = worker->inputs[blob];
    for (size_t done = 0; done < source->bytes;) {
      ssize_t count = pread(source->descriptor, data + done, source->bytes - done, (off_t)done);
      if (count <= 0)
        return error_new("cannot read an input: %s", strerror(errno));
      done += (size_t)count;
    }
  }
  *input = (NpucInput){worker->inputs[blob], source->bytes};
  return NULL;
}

static NpucError *prepare_buffers(Worker *worker, const RequestSubject *wanted,
                                  JobSubject *subject) {
  const NpucEntry *entry = subject->entry;
  if (wanted->input_count != entry->input_count)
    return error_new("'%s' has %zu inputs, but was given %zu", entry->name, entry->input_count,
                     wanted->input_count);
  NpucInput *inputs = ARENA_NEW(&worker->arena, NpucInput, entry->input_count);
  bool *cold_inputs = ARENA_NEW(&worker->arena, bool, entry->input_count);
  NpucOutput *outputs = ARENA_NEW(&worker->arena, NpucOutput, entry->output_count);
  *subject = (JobSubject){entry, inputs, outputs, cold_inputs};
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < entry->input_count; i++) {
    cold_inputs[i] = wanted->inputs[i].is_cold;
    if (wanted->inputs[i].is_given)
      error = read_input(worker, wanted->inputs[i].blob, cold_inputs[i], &inputs[i]);
  }
  bool shares = worker->shares_memory && !wanted->wants_outputs;
  const JobSubject *first = &worker->first_unfetched;
  for (size_t i = 0; !error && i < entry->output_count; i++) {
    size_t bytes = outputs[i].bytes = entry->outputs[i].info.bytes;
    if (shares && first->entry && i < first->entry->output_count &&
        first->outputs[i].bytes == bytes)
      outputs[i] = first->outputs[i];
    else if (!(error = allocate(bytes, shares, &outputs[i].data)))
      memset(outputs[i].data, POISON_BYTE, bytes);
  }
  if (shares && !first->entry)
    worker->first_unfetched = *subject;
  return error;
}

static int write_answer(Arena *arena, const Request *request, const JobSubject *subjects,
                        const JobResult *results, int answer) {
  Text text = {.arena = arena};
  for (size_t i = 0; i < request->subject_count; i++)
    result_encode(&text, results[i]);
  int code = descriptor_write(answer, text.bytes, text.length);
  for (size_t i = 0; i < request->subject_count; i++)
    for (size_t j = 0; !code && request->subjects[i].wants_outputs && j < results[i].output_count;
         j++)
      code = descriptor_write(answer, subjects[i].outputs[j].data, subjects[i].outputs[j].bytes);
  return code;
}

static NpucError *do_job(Worker *worker, const Request *request, JobOptions options, int answer) {
  Arena *arena = &worker->arena;
  size_t count = request->subject_count;
  JobSubject *subjects = ARENA_NEW(arena, JobSubject, count);
  JobResult *results = ARENA_NEW(arena, JobResult, count);
  double *load_ms = ARENA_NEW(arena, double, count);
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < count; i++) {
    const RequestSubject *wanted = &request->subjects[i];
    uint64_t start = clock_nanoseconds();
    error = load_model(worker, wanted->artifact);
    load_ms[i] = (double)(clock_nanoseconds() - start) / 1e6;
    if (!error)
      error = feed_find_entry(worker->models[wanted->artifact], wanted->entry, &subjects[i].entry);
    if (!error && job_has_runs(&options))
      error = prepare_buffers(worker, wanted, &subjects[i]);
  }
  if (!error)
    error = job_run(arena, &(Job){subjects, count, options}, results);
  if (error)
    return error;
  for (size_t i = 0; i < count; i++)
    results[i].load_ms += load_ms[i];
  int code = write_answer(arena, request, subjects, results, answer);
  return code ? error_new("the device cannot hold the results: %s", strerror(code)) : NULL;
}

void worker_run(const Session *session, const Request *request, const char *dump_directory,
                int answer) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  // A sanitizer's handlers would hide which signal it was.
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  for (int i = 0; i < COUNT_OF(faults); i++)
    signal(faults[i], SIG_DFL);
  Worker worker = {.session = session, .shares_memory = request->options.shares_memory};
  worker.models = ARENA_NEW(&worker.arena, NpucModel *, request->blob_count);
  worker.inputs = ARENA_NEW(&worker.arena, void *, request->blob_count);
  JobOptions options = request->options;
  options.dump_directory = dump_directory;
  options.measures_peak &= !session->server->device.is_emulated;
  NpucError *error = do_job(&worker, request, options, answer);
  if (!error)
    _exit(EXIT_SUCCESS);
  const char *cause = npuc_error_message(error);
  bool is_written = ftruncate(answer, 0) == 0 && lseek(answer, 0, SEEK_SET) == 0 &&
                    descriptor_write(answer, cause, strlen(cause)) == 0;
  _exit(is_written ? WORKER_REFUSED : EXIT_FAILURE);
}
