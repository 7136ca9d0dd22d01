// What all entry points share: settings, the log, handles, contexts and the names of errors.
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

Driver driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

enum { DEEPEST_STACK = 64 };
static _Thread_local struct {
  Context *items[DEEPEST_STACK];
  int count;
} stack;

static int64_t setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void start(void) {
  driver.device_count = setting("CUDA_STANDIN_DEVICES", 1);
  driver.memory_bytes = setting("CUDA_STANDIN_MEMORY", INT64_C(8) << 30);
  driver.version = setting("CUDA_STANDIN_VERSION", 13000);
  driver.capability = setting("CUDA_STANDIN_CAPABILITY", 80);
  driver.most_threads = setting("CUDA_STANDIN_THREADS", MOST_THREADS);
  const char *failing = getenv("CUDA_STANDIN_FAIL");
  const char *colon = failing ? strchr(failing, ':') : NULL;
  if (colon)
    snprintf(driver.failing_name, sizeof driver.failing_name, "%.*s", (int)(colon - failing),
             failing);
  driver.calls_to_failure = failing ? strtoll(colon ? colon + 1 : failing, NULL, 10) : 0;
  driver.failure = setting("CUDA_STANDIN_FAIL_WITH", CUDA_ERROR_UNKNOWN);
  const char *path = getenv("CUDA_STANDIN_LOG");
  driver.log = path ? fopen(path, "w") : NULL;
  driver.contexts = ARENA_NEW(&driver.arena, Context, driver.device_count);
  for (int i = 0; i < driver.device_count; i++)
    driver.contexts[i] = (Context){.device = i, .default_stream.blocking = true};
}

static void context_reset(Context *context) {
  static const char *const kinds[] = {[MEMORY] = "memory",
                                      [PINNED] = "pinned memory",
                                      [MODULE] = "module",
                                      [STREAM] = "stream",
                                      [EVENT] = "event",
                                      [GRAPH] = "graph",
                                      [GRAPH_EXEC] = "executable graph"};
  for (int i = 0; i < driver.objects.count; i++) {
    Object *object = driver.objects.items[i];
    if (object->context != context)
      continue;
    if (kinds[object->kind])
      log_line("leaked", "%s", kinds[object->kind]);
    object_destroy(object);
  }
  queue_clear(&context->default_stream.queue);
  context->fault = CUDA_SUCCESS;
}

__attribute__((destructor)) static void stop(void) {
  for (int i = 0; i < driver.device_count; i++) {
    if (driver.contexts[i].references)
      log_line("leaked", "context");
    context_reset(&driver.contexts[i]);
    space_destroy(&driver.contexts[i].global);
  }
  if (driver.log)
    fclose(driver.log);
  arena_free(&driver.arena);
  driver = (Driver){0};
}

void log_line(const char *label, const char *format, ...) {
  if (!driver.log)
    return;
  va_list arguments;
  va_start(arguments, format);
  fprintf(driver.log, "%s: ", label);
  vfprintf(driver.log, format, arguments);
  fputc('\n', driver.log);
  va_end(arguments);
}

Context *current_context(void) { return stack.count ? stack.items[stack.count - 1] : NULL; }

Status call_enter(const char *name, Needs needs) {
  pthread_mutex_lock(&lock);
  if (driver.log)
    fprintf(driver.log, "%s\n", name);
  if ((!*driver.failing_name || strcmp(name, driver.failing_name) == 0) &&
      --driver.calls_to_failure == 0)
    return (Status)driver.failure;
  REQUIRE(needs == NEEDS_NOTHING || driver.initialised, NOT_INITIALIZED, "cuInit comes first");
  if (needs != NEEDS_CONTEXT)
    return CUDA_SUCCESS;
  const Context *context = current_context();
  REQUIRE(context, INVALID_CONTEXT, "the thread has no current context");
  REQUIRE(context->references, CONTEXT_IS_DESTROYED, "the context was released");
  return context->fault;
}

void call_leave(const Status *entered) {
  (void)entered;
  if (driver.log)
    fflush(driver.log);
  pthread_mutex_unlock(&lock);
}

void *object_new(Kind kind, size_t size, void (*release)(Object *)) {
  Object *object = arena_alloc(&driver.arena, 1, size);
  *object = (Object){kind, current_context(), release};
  VEC_PUSH(&driver.arena, &driver.objects, object);
  map_put(&driver.arena, &driver.handles, object, object);
  return object;
}

bool object_is(const void *handle, Kind kind) {
  const Object *object = handle ? map_get(&driver.handles, handle) : NULL;
  return object && object->kind == kind && object->context == current_context();
}

void object_destroy(Object *object) {
  if (object->release)
    object->release(object);
  object->context = NULL;
}

EXPORT Status cuInit(unsigned flags) {
  ENTER(NEEDS_NOTHING);
  REQUIRE(flags == 0, INVALID_VALUE, "flags must be 0");
  REQUIRE(driver.device_count > 0, NO_DEVICE, "there is no device");
  driver.initialised = true;
  return CUDA_SUCCESS;
}

EXPORT Status cuDriverGetVersion(int *version) {
  ENTER(NEEDS_NOTHING);
  *version = (int)driver.version;
  return CUDA_SUCCESS;
}

static Status describe(Status status, bool as_name, const char **result) {
#define ROW(name, number, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text},
  static const struct {
    Status status;
    const char *name, *text;
  } rows[] = {{CUDA_SUCCESS, "CUDA_SUCCESS", "no error"}, EACH_ERROR(ROW)};
#undef ROW
  *result = NULL;
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (rows[i].status == status)
      *result = as_name ? rows[i].name : rows[i].text;
  return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT Status cuGetErrorName(Status status, const char **name) {
  return describe(status, true, name);
}

EXPORT Status cuGetErrorString(Status status, const char **text) {
  return describe(status, false, text);
}

EXPORT Status cuDevicePrimaryCtxRetain(Context **context, int device) {
  ENTER(NEEDS_INIT);
  REQUIRE(device >= 0 && device < driver.device_count, INVALID_DEVICE, "no device %d", device);
  *context = &driver.contexts[device];
  (*context)->references++;
  return CUDA_SUCCESS;
}

EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) {
  ENTER(NEEDS_INIT);
  REQUIRE(device >= 0 && device < driver.device_count, INVALID_DEVICE, "no device %d", device);
  Context *context = &driver.contexts[device];
  REQUIRE(context->references, INVALID_CONTEXT, "the context is not retained");
  if (--context->references == 0)
    context_reset(context);
  return CUDA_SUCCESS;
}

EXPORT Status cuCtxPushCurrent_v2(Context *context) {
  ENTER(NEEDS_INIT);
  bool known = false;
  for (int i = 0; i < driver.device_count; i++)
    known |= context == &driver.contexts[i];
  REQUIRE(known, INVALID_CONTEXT, "that is no context");
  REQUIRE(stack.count < DEEPEST_STACK, OUT_OF_MEMORY, "contexts are pushed and never popped");
  stack.items[stack.count++] = context;
  return CUDA_SUCCESS;
}

EXPORT Status cuCtxPopCurrent_v2(Context **context) {
  ENTER(NEEDS_INIT);
  REQUIRE(stack.count, INVALID_CONTEXT, "the thread has no current context");
  stack.count--;
  if (context)
    *context = stack.items[stack.count];
  return CUDA_SUCCESS;
}

EXPORT Status cuCtxGetCurrent(Context **context) {
  ENTER(NEEDS_INIT);
  *context = current_context();
  return CUDA_SUCCESS;
}
