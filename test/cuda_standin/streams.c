// Streams, events and graphs. Work waits in a queue until a call must have it done.
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  Object object;
  Queue queue;
} Graph;

enum { STREAM_NON_BLOCKING = 1, EVENT_DISABLE_TIMING = 2 };

Work *work_new(Work work, const void *data, size_t size) {
  Work *copy = calloc(1, sizeof work + size);
  if (!copy)
    abort();
  *copy = work;
  copy->next = NULL;
  copy->data_size = size;
  if (data)
    memcpy(copy->data, data, size);
  return copy;
}

static void queue_push(Queue *queue, Work *work) {
  *(queue->first ? &queue->last->next : &queue->first) = work;
  queue->last = work;
}

static void queue_pop(Queue *queue) {
  Work *work = queue->first;
  queue->first = work->next;
  free(work);
}

void queue_clear(Queue *queue) {
  while (queue->first)
    queue_pop(queue);
}

static void queue_copy(Queue *to, const Queue *from) {
  for (const Work *work = from->first; work; work = work->next)
    queue_push(to, work_new(*work, work->data, work->data_size));
}

static Queue *queue_of(Stream *stream) {
  return stream->blocking ? &current_context()->default_stream.queue : &stream->queue;
}

static Status resolve(Stream **stream) {
  if (!*stream)
    *stream = &current_context()->default_stream;
  else
    REQUIRE_HANDLE(*stream, STREAM);
  return CUDA_SUCCESS;
}

static Status perform(Work *work, char error[MESSAGE_BYTES]) {
  for (int i = 0; i < COUNT_OF(work->uses); i++)
    if (work->uses[i] && !work->uses[i]->context) {
      snprintf(error, MESSAGE_BYTES, "a graph uses a module that is unloaded");
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
  struct timespec now;
  switch (work->kind) {
  case COPY:
    memcpy(work->to, work->from ? work->from : work->data, work->size);
    break;
  case RECORD:
    clock_gettime(CLOCK_MONOTONIC, &now);
    work->event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
    work->event->pending--;
    break;
  case LAUNCH:
    work->launch.parameters = work->data;
    return launch_run(&work->launch, &current_context()->global, error);
  }
  return CUDA_SUCCESS;
}

// Does the stream's work, or as much as `until` waits for.
static Status drain(Stream *stream, const Event *until) {
  Context *context = current_context();
  Queue *queue = queue_of(stream);
  char error[MESSAGE_BYTES];
  while (queue->first && !context->fault && (!until || until->pending)) {
    context->fault = perform(queue->first, error);
    queue_pop(queue);
    if (context->fault)
      fprintf(stderr, "cuda stand-in: %s\n", error);
  }
  return context->fault;
}

Status stream_submit(Stream *stream, Work *work) {
  Status status = resolve(&stream);
  if (status)
    free(work);
  else
    queue_push(queue_of(stream), work);
  return status;
}

Status context_finish(void) {
  for (int i = 0; i < driver.objects.count; i++)
    if (object_is(driver.objects.items[i], STREAM))
      TRY(drain((Stream *)driver.objects.items[i], NULL));
  return drain(&current_context()->default_stream, NULL);
}

static void release_stream(Object *self) { queue_clear(&((Stream *)self)->queue); }

EXPORT Status cuStreamCreate(Stream **stream, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE(flags <= STREAM_NON_BLOCKING, INVALID_VALUE, "unknown flags");
  *stream = object_new(STREAM, sizeof **stream, release_stream);
  (*stream)->blocking = flags != STREAM_NON_BLOCKING;
  return CUDA_SUCCESS;
}

EXPORT Status cuStreamDestroy_v2(Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(stream, STREAM);
  TRY(drain(stream, NULL));
  object_destroy(&stream->object);
  return CUDA_SUCCESS;
}

EXPORT Status cuStreamSynchronize(Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  TRY(resolve(&stream));
  return drain(stream, NULL);
}

EXPORT Status cuEventCreate(Event **event, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE(flags < 8, INVALID_VALUE, "unknown flags");
  *event = object_new(EVENT, sizeof **event, NULL);
  (*event)->timed = !(flags & EVENT_DISABLE_TIMING);
  return CUDA_SUCCESS;
}

EXPORT Status cuEventDestroy_v2(Event *event) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(event, EVENT);
  object_destroy(&event->object);
  return CUDA_SUCCESS;
}

EXPORT Status cuEventRecord(Event *event, Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(event, EVENT);
  TRY(resolve(&stream));
  event->stream = stream;
  event->pending++;
  queue_push(queue_of(stream), work_new((Work){RECORD, .event = event}, NULL, 0));
  return CUDA_SUCCESS;
}

EXPORT Status cuEventSynchronize(Event *event) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(event, EVENT);
  return event->stream ? drain(event->stream, event) : CUDA_SUCCESS;
}

static Status check_timed(const Event *event) {
  REQUIRE_HANDLE(event, EVENT);
  REQUIRE(event->timed && event->stream, INVALID_HANDLE, "the event has no time");
  REQUIRE(!event->pending, NOT_READY, "nothing has waited for the event");
  return CUDA_SUCCESS;
}

EXPORT Status cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_timed(start));
  TRY(check_timed(end));
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return CUDA_SUCCESS;
}

static void release_graph(Object *self) { queue_clear(&((Graph *)self)->queue); }

EXPORT Status cuGraphCreate(Graph **graph, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE(flags == 0, INVALID_VALUE, "flags must be 0");
  *graph = object_new(GRAPH, sizeof **graph, release_graph);
  return CUDA_SUCCESS;
}

EXPORT Status cuGraphAddKernelNode(Work **node, Graph *graph, Work *const *dependencies,
                                   size_t count, const LaunchRequest *request) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(graph, GRAPH);
  REQUIRE(graph->queue.first ? count == 1 && *dependencies == graph->queue.last : count == 0,
          INVALID_VALUE,
          "the stand-in takes only chains, in which each node depends on the one before");
  TRY(launch_prepare(request, node));
  queue_push(&graph->queue, *node);
  return CUDA_SUCCESS;
}

EXPORT Status cuGraphInstantiateWithFlags(Graph **executable, Graph *graph,
                                          unsigned long long flags) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(graph, GRAPH);
  REQUIRE(flags == 0, INVALID_VALUE, "the stand-in knows no flags");
  *executable = object_new(GRAPH_EXEC, sizeof **executable, release_graph);
  queue_copy(&(*executable)->queue, &graph->queue);
  return CUDA_SUCCESS;
}

EXPORT Status cuGraphLaunch(Graph *executable, Stream *stream) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(executable, GRAPH_EXEC);
  TRY(resolve(&stream));
  queue_copy(queue_of(stream), &executable->queue);
  return CUDA_SUCCESS;
}

EXPORT Status cuGraphDestroy(Graph *graph) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(graph, GRAPH);
  object_destroy(&graph->object);
  return CUDA_SUCCESS;
}

EXPORT Status cuGraphExecDestroy(Graph *executable) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(executable, GRAPH_EXEC);
  object_destroy(&executable->object);
  return CUDA_SUCCESS;
}
