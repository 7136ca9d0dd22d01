// Modules, their functions, and the checks of a launch.
#include "driver.h"

#include "support/integer.h"

#include <string.h>

typedef struct {
  Object object;
  Program program;
  Map functions;
} Module;

typedef struct Function {
  Object object;
  Module *module;
  const Kernel *kernel;
  uint32_t most_dynamic_bytes;
} Function;

enum { JIT_INFO_LOG = 3, JIT_ERROR_LOG = 5, JIT_ERROR_LOG_BYTES = 6 };
enum { MAX_THREADS = 0, SHARED_BYTES = 1, LOCAL_BYTES = 3, MAX_DYNAMIC_BYTES = 8, CARVEOUT = 9 };

static void release_module(Object *self) {
  program_free(&((Module *)self)->program, &self->context->global);
}

// CUDA 11.x reads PTX 7.x, and so on, except that CUDA 12.6 brought no new version.
static int newest_ptx(void) {
  int major = (int)driver.version / 1000, minor = (int)driver.version % 1000 / 10;
  return (major - 4) * 10 + minor - (major == 12 && (minor == 6 || minor == 9));
}

static Status translate(Program *program, const char *text) {
  if (!program_parse(program, text, &current_context()->global)) {
    fprintf(stderr, "cuda stand-in: %s\n", program->error);
    return CUDA_ERROR_INVALID_PTX;
  }
  if (program->version > newest_ptx()) {
    snprintf(program->error, MESSAGE_BYTES, "unsupported .version %d.%d", program->version / 10,
             program->version % 10);
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  }
  if (program->architecture > driver.capability) {
    snprintf(program->error, MESSAGE_BYTES, ".target sm_%d is newer than the device",
             program->architecture);
    return CUDA_ERROR_INVALID_PTX;
  }
  return CUDA_SUCCESS;
}

static Status load(Module **result, const char *text, char *log, size_t log_bytes) {
  REQUIRE(text, INVALID_VALUE, "no image");
  Module *module = object_new(MODULE, sizeof *module, release_module);
  Status status = translate(&module->program, text);
  if (log)
    snprintf(log, log_bytes, "%s", module->program.error);
  if (status) {
    log_line("refused", "%s", module->program.error);
    object_destroy(&module->object);
    return status;
  }
  for (int i = 0; i < module->program.kernels.count; i++) {
    const Kernel *kernel = module->program.kernels.items[i];
    Function *function = object_new(FUNCTION, sizeof *function, NULL);
    *function =
        (Function){function->object, module, kernel, DEFAULT_SHARED_BYTES - kernel->shared_bytes};
    map_put_string(&driver.arena, &module->functions, kernel->name, function);
  }
  *result = module;
  return CUDA_SUCCESS;
}

EXPORT Status cuModuleLoadDataEx(Module **module, const void *image, unsigned count,
                                 const int *options, void **values) {
  ENTER(NEEDS_CONTEXT);
  char *log = NULL;
  size_t log_bytes = 0;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == JIT_INFO_LOG)
      *(char *)values[i] = 0;
    else if (options[i] == JIT_ERROR_LOG)
      log = values[i];
    else if (options[i] == JIT_ERROR_LOG_BYTES)
      log_bytes = (unsigned)(uintptr_t)values[i];
  }
  return load(module, image, log, log_bytes);
}

EXPORT Status cuModuleUnload(Module *module) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(module, MODULE);
  TRY(context_finish());
  object_destroy(&module->object);
  return CUDA_SUCCESS;
}

EXPORT Status cuModuleGetFunction(Function **function, Module *module, const char *name) {
  ENTER(NEEDS_CONTEXT);
  REQUIRE_HANDLE(module, MODULE);
  *function = map_get_string(&module->functions, name);
  REQUIRE(*function, NOT_FOUND, "no kernel %s", name);
  return CUDA_SUCCESS;
}

static Status check_function(const Function *function) {
  REQUIRE_HANDLE(function, FUNCTION);
  REQUIRE_HANDLE(function->module, MODULE);
  return CUDA_SUCCESS;
}

EXPORT Status cuFuncGetAttribute(int *value, int attribute, Function *function) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_function(function));
  const Kernel *kernel = function->kernel;
  *value = attribute == MAX_THREADS    ? (int)min_i64(kernel->most_threads, driver.most_threads)
           : attribute == SHARED_BYTES ? (int)kernel->shared_bytes
           : attribute == LOCAL_BYTES  ? (int)kernel->local_bytes
           : attribute == MAX_DYNAMIC_BYTES ? (int)function->most_dynamic_bytes
                                            : -1;
  REQUIRE(*value >= 0, INVALID_VALUE, "the stand-in lacks attribute %d", attribute);
  return CUDA_SUCCESS;
}

EXPORT Status cuFuncSetAttribute(Function *function, int attribute, int value) {
  ENTER(NEEDS_CONTEXT);
  TRY(check_function(function));
  if (attribute == CARVEOUT && value >= -1 && value <= 100)
    return CUDA_SUCCESS;
  REQUIRE(attribute == MAX_DYNAMIC_BYTES && value >= 0 &&
              value <= most_shared_bytes() - (int)function->kernel->shared_bytes,
          INVALID_VALUE, "attribute %d cannot be %d", attribute, value);
  function->most_dynamic_bytes = value;
  return CUDA_SUCCESS;
}

static Status check_extents(const Launch *launch) {
  static const uint32_t most_blocks[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  static const uint32_t most_threads[] = {MOST_THREADS, MOST_THREADS, 64};
  uint32_t total = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t blocks = launch->blocks[axis], threads = launch->threads[axis];
    uint32_t required = launch->kernel->required_threads[axis];
    REQUIRE(blocks && blocks <= most_blocks[axis], INVALID_VALUE, "%u blocks on axis %d", blocks,
            axis);
    REQUIRE(threads && threads <= most_threads[axis] && (!required || threads == required),
            INVALID_VALUE, "%u threads on axis %d", threads, axis);
    total *= threads;
  }
  REQUIRE(total <= driver.most_threads && total <= launch->kernel->most_threads, INVALID_VALUE,
          "%u threads in a block", total);
  return CUDA_SUCCESS;
}

Status launch_prepare(const LaunchRequest *request, Work **work) {
  const Function *function = request->function;
  TRY(check_function(function));
  const Kernel *kernel = function->kernel;
  Launch launch = {kernel, .shared_bytes = request->shared_bytes};
  memcpy(launch.blocks, request->blocks, sizeof launch.blocks);
  memcpy(launch.threads, request->threads, sizeof launch.threads);
  TRY(check_extents(&launch));
  REQUIRE(launch.shared_bytes <= function->most_dynamic_bytes, INVALID_VALUE,
          "%u bytes of dynamic shared memory, but the function allows %u", launch.shared_bytes,
          function->most_dynamic_bytes);
  REQUIRE(!request->extra && (request->arguments || !kernel->parameters.count), INVALID_VALUE,
          "the stand-in takes arguments as an array of pointers");
  *work = work_new((Work){LAUNCH, .launch = launch, .uses = {&function->module->object}}, NULL,
                   kernel->parameter_bytes);
  for (int i = 0; i < kernel->parameters.count; i++) {
    Parameter parameter = kernel->parameters.items[i];
    memcpy((*work)->data + parameter.offset, request->arguments[i], parameter.size);
  }
  return CUDA_SUCCESS;
}

EXPORT Status cuLaunchKernel(Function *function, unsigned blocks_x, unsigned blocks_y,
                             unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                             unsigned threads_z, unsigned shared_bytes, Stream *stream,
                             void **arguments, void **extra) {
  ENTER(NEEDS_CONTEXT);
  LaunchRequest request = {function,
                           {blocks_x, blocks_y, blocks_z},
                           {threads_x, threads_y, threads_z},
                           shared_bytes,
                           arguments,
                           extra};
  Work *work;
  TRY(launch_prepare(&request, &work));
  return stream_submit(stream, work);
}
