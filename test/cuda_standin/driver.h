// A stand-in for the CUDA driver, which runs kernels on the PTX interpreter. It keeps to what
// NVIDIA's manual promises and no more: work, for one, is done only when something waits for it.
//
//   CUDA_STANDIN_DEVICES     the number of devices (1)
//   CUDA_STANDIN_MEMORY      the bytes of each (8 GiB)
//   CUDA_STANDIN_VERSION     the driver's version, which limits that of PTX (13000)
//   CUDA_STANDIN_CAPABILITY  the compute capability (80)
//   CUDA_STANDIN_THREADS     the most threads in a block (1024)
//   CUDA_STANDIN_FAIL        N or NAME:N: the Nth call, or the Nth of that name, fails. Calls that
//                            name errors do not count
//   CUDA_STANDIN_FAIL_WITH   the CUresult of that call (999)
//   CUDA_STANDIN_LOG         a file with a line for each call's name, and the lines "refused: WHY",
//                            "uploaded: BYTES", "downloaded: BYTES" and, for each thing that was
//                            not given back, "leaked: KIND"
#pragma once

#include "ptx.h"

#include "support/map.h"

#include <stdio.h>

#define EXPORT __attribute__((visibility("default")))

enum { MOST_THREADS = 1024, DEFAULT_SHARED_BYTES = 48 << 10 };

typedef struct Context Context;
typedef struct Work Work;

typedef enum { MEMORY, PINNED, MODULE, FUNCTION, STREAM, EVENT, GRAPH, GRAPH_EXEC } Kind;

// Starts everything that a context owns. Objects last until exit, so a stale handle is seen.
typedef struct Object Object;
struct Object {
  Kind kind;
  Context *context; // NULL once destroyed
  void (*release)(Object *self);
};

typedef struct {
  Work *first, *last;
} Queue;

typedef struct {
  Object object;
  bool blocking; // shares the queue of the default stream
  Queue queue;
} Stream;

typedef struct {
  Object object;
  bool timed;
  int pending; // records that have yet to happen
  Stream *stream;
  double milliseconds;
} Event;

struct Work {
  enum { COPY, RECORD, LAUNCH } kind;
  Work *next;
  void *to;
  const void *from; // for a copy; NULL stands for `data`
  size_t size;      // of a copy
  Event *event;
  Launch launch;
  const Object *uses[2]; // must still be there when the work is done
  size_t data_size;
  uint8_t data[]; // a launch's parameters, or a copy of pageable memory
};

struct Context {
  int device, references;
  Status fault; // of a kernel; every later call returns it
  AddressSpace global;
  Stream default_stream;
};

typedef struct {
  int64_t device_count, memory_bytes, version, capability, most_threads;
  char failing_name[64]; // empty for any
  int64_t calls_to_failure, failure;
  FILE *log;
  bool initialised;
  Arena arena;
  Context *contexts;
  VEC(Object *) objects;
  Map handles;
} Driver;

// The driver's interface has no place to pass it.
extern Driver driver;

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Needs;

Status call_enter(const char *name, Needs needs);
void call_leave(const Status *entered);

// Opens an entry point: locks the driver until it returns, counts and logs it, and checks `needs`.
#define ENTER(needs)                                                                               \
  __attribute__((cleanup(call_leave))) const Status entered = call_enter(__func__, needs);         \
  if (entered)                                                                                     \
  return entered

#define TRY(call)                                                                                  \
  do {                                                                                             \
    Status tried = (call);                                                                         \
    if (tried)                                                                                     \
      return tried;                                                                                \
  } while (0)

void log_line(const char *label, const char *format, ...) PRINTF_LIKE(2);

#define REQUIRE(condition, error, ...)                                                             \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      log_line("refused", __VA_ARGS__);                                                            \
      return CUDA_ERROR_##error;                                                                   \
    }                                                                                              \
  } while (0)

#define REQUIRE_HANDLE(handle, kind)                                                               \
  REQUIRE(object_is(handle, kind), INVALID_HANDLE, "no live " #kind " of the current context")

// driver.c
Context *current_context(void);
void *object_new(Kind kind, size_t size, void (*release)(Object *));
bool object_is(const void *handle, Kind kind);
void object_destroy(Object *object);

// devices.c
int most_shared_bytes(void);

// modules.c. This is CUDA_KERNEL_NODE_PARAMS_v1.
typedef struct {
  struct Function *function;
  unsigned blocks[3], threads[3], shared_bytes;
  void **arguments, **extra;
} LaunchRequest;
Status launch_prepare(const LaunchRequest *request, Work **work);

// streams.c. A NULL stream is the default one.
Work *work_new(Work work, const void *data, size_t size);
Status stream_submit(Stream *stream, Work *work); // takes the work, even on failure
Status context_finish(void);
void queue_clear(Queue *queue);
