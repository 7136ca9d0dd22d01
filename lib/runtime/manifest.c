// Validates a manifest, so that a run has only the caller's buffers left to check.
#include "runtime/model.h"

#include "runtime/npu_summary.h"
#include "runtime/tensor.h"
#include "support/cpu.h"
#include "support/element_type.h"
#include "target/written.h"

#include <inttypes.h>
#include <math.h>
#include <stdalign.h>
#include <string.h>

enum { MOST_COUNTERS = 512 }; // no driver takes so many parameters

// After the first fault, tables read as empty and strings as "", so callers need not check each.
typedef struct {
  NpucModel *model;
  const ArtifactHeader *header;
  const Step *kernels; // without nodes and arguments
  size_t kernel_count;
  const char *fault;
} Reader;

static bool require(Reader *reader, bool condition, const char *fault) {
  if (!condition && !reader->fault)
    reader->fault = fault;
  return !reader->fault;
}

static bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

static const void *read_table(Reader *reader, ArtifactSpan span, size_t item_bytes, size_t *count) {
  uint64_t size = reader->header->manifest_bytes;
  *count = 0;
  if (!span.count ||
      !require(reader, span.offset <= size && span.count <= (size - span.offset) / item_bytes,
               "a table lies outside the manifest") ||
      !require(reader, span.offset % alignof(uint64_t) == 0, "a table is misaligned"))
    return reader->header;
  *count = span.count;
  return (const char *)reader->header + span.offset;
}

static const char *read_string(Reader *reader, ArtifactSpan span) {
  uint64_t size = reader->header->manifest_bytes;
  if (!span.count || !require(reader, span.offset < size && span.count < size - span.offset,
                              "a string lies outside the manifest"))
    return "";
  const char *string = (const char *)reader->header + span.offset;
  return require(reader, !string[span.count], "a string is not terminated") ? string : "";
}

static void read_machine(NpucModel *model) {
  Machine *machine = ARENA_NEW(&model->arena, Machine, 1);
  model->npu = written_machine(model->target, machine) ? machine : NULL;
}

static void read_stream(Reader *reader, const ArtifactKernel *stored, Step *kernel) {
  NpucModel *model = reader->model;
  Arena *arena = &model->arena;
  require(reader, fits(stored->stream_offset, stored->stream_bytes, reader->header->weight_bytes),
          "a command stream lies outside the weights");
  if (!require(reader, model->npu != NULL, "it has a command stream, but describes no NPU"))
    return;
  kernel->stream_file = model->weights + stored->stream_offset;
  kernel->stream_file_bytes = stored->stream_bytes;
  Stream *stream = ARENA_NEW(arena, Stream, 1);
  NpucError *error = stream_parse(arena, kernel->stream_file, kernel->stream_file_bytes, stream);
  if (error) {
    require(reader, false, arena_printf(arena, "a command stream: %s", npuc_error_message(error)));
    npuc_error_free(error);
    return;
  }
  require(reader, machine_equal(&stream->machine, model->npu),
          "a command stream is for another machine than the artifact");
  kernel->stream = stream;
  kernel->info.is_on_npu = true;
}

static void read_gpu(Reader *reader) {
  ArtifactGpu stored = reader->header->gpu;
  if (stored.api == ARTIFACT_GPU_NONE ||
      !require(reader, stored.api == ARTIFACT_GPU_OPENCL || stored.api == ARTIFACT_GPU_CUDA,
               "its GPU is of an unknown kind"))
    return;
  require(reader, !reader->model->npu, "it describes an NPU, and has code for a GPU");
  GpuCode *gpu = ARENA_NEW(&reader->model->arena, GpuCode, 1);
  *gpu = (GpuCode){(ArtifactGpuApi)stored.api, stored.compute_capability,
                   read_string(reader, stored.code)};
  reader->model->gpu = gpu;
}

static bool is_grid_size(uint64_t size) { return size >= 1 && size <= INT32_MAX; }

static Dispatch read_dispatch(Reader *reader, const ArtifactDispatch *stored) {
  Dispatch dispatch = {.function = read_string(reader, stored->function),
                       .blocks = stored->blocks,
                       .threads = stored->threads,
                       .shared_bytes = stored->shared_bytes,
                       .counter_count = stored->counter_count};
  dispatch.buffers =
      read_table(reader, stored->buffers, sizeof *dispatch.buffers, &dispatch.buffer_count);
  uint64_t threads = 1;
  for (int i = 0; i < 3; i++) {
    threads *= stored->threads[i];
    require(reader,
            is_grid_size(stored->blocks[i]) && is_grid_size(stored->threads[i]) &&
                is_grid_size(threads),
            "a dispatch has an impossible grid");
  }
  require(reader, stored->counter_count <= MOST_COUNTERS, "a dispatch has too many counters");
  require(reader, *reader->model->gpu->code, "it has a dispatch, but no code for the GPU");
  return dispatch;
}

static const GpuKernel *read_gpu_kernel(Reader *reader, const ArtifactKernel *stored) {
  Arena *arena = &reader->model->arena;
  GpuKernel *kernel = ARENA_NEW(arena, GpuKernel, 1);
  const ArtifactDispatch *rows =
      read_table(reader, stored->dispatches, sizeof *rows, &kernel->dispatch_count);
  Dispatch *dispatches = ARENA_NEW(arena, Dispatch, kernel->dispatch_count);
  kernel->dispatches = dispatches;
  for (size_t i = 0; i < kernel->dispatch_count; i++)
    dispatches[i] = read_dispatch(reader, &rows[i]);
  kernel->sequence =
      read_table(reader, stored->sequence, sizeof *kernel->sequence, &kernel->sequence_length);
  for (size_t at = 0; at < kernel->sequence_length; kernel->launch_count++) {
    uint64_t number = (uint64_t)kernel->sequence[at];
    if (!require(reader, number < kernel->dispatch_count, "a sequence has an unknown dispatch"))
      break;
    at += 1 + dispatches[number].counter_count;
    require(reader, at <= kernel->sequence_length, "a sequence lacks counters");
  }
  return kernel;
}

// NULL if it is missing.
static ArtifactKernelFunction *find_kernel(const NpucModel *model, size_t index,
                                           const char *symbol) {
  if (model->linked)
    return model->linked->kernels[index];
  uint64_t bytes;
  void *code = shared_object_find(&model->object, symbol, PF_X, &bytes);
  return bytes ? (ArtifactKernelFunction *)code : NULL;
}

// As the report, the tuner and a schedule script call it.
static const char *kernel_name(const char *symbol) {
  size_t length = strlen(ARTIFACT_KERNEL_PREFIX);
  return strncmp(symbol, ARTIFACT_KERNEL_PREFIX, length) == 0 ? symbol + length : symbol;
}

static void read_kernels(Reader *reader) {
  const ArtifactKernel *stored =
      read_table(reader, reader->header->kernels, sizeof *stored, &reader->kernel_count);
  Step *kernels = ARENA_NEW(&reader->model->arena, Step, reader->kernel_count);
  reader->kernels = kernels;
  for (size_t i = 0; i < reader->kernel_count; i++) {
    const char *symbol = read_string(reader, stored[i].symbol);
    kernels[i].info = (NpucStepInfo){.kernel = kernel_name(symbol), .flops = stored[i].flops};
    kernels[i].symbol = symbol;
    if (reader->model->bare_manifest)
      continue;
    if (reader->model->gpu) {
      require(reader, stored[i].device == ARTIFACT_DEVICE_GPU, "a kernel is not on its GPU");
      kernels[i].gpu = read_gpu_kernel(reader, &stored[i]);
      continue;
    }
    if (stored[i].device == ARTIFACT_DEVICE_NPU) {
      read_stream(reader, &stored[i], &kernels[i]);
      continue;
    }
    kernels[i].function = find_kernel(reader->model, i, symbol);
    require(reader, stored[i].device == ARTIFACT_DEVICE_CPU, "a kernel has an unknown device");
    if (!kernels[i].function)
      require(reader, false,
              arena_printf(&reader->model->arena, "the kernel '%s' is missing", symbol));
  }
}

static void read_port(Reader *reader, const ArtifactTensor *stored, Port *port) {
  NpucTensorInfo *info = &port->info;
  info->name = read_string(reader, stored->name);
  info->shape = read_table(reader, stored->shape, sizeof *info->shape, &info->rank);
  info->scale = stored->scale;
  info->zero_point = stored->zero_point;
  require(reader, isfinite(info->scale), "a tensor's scale is not finite");
  require(reader, info->rank <= MAX_RANK, "a tensor has too many dimensions");
  if (!require(reader, element_type_is_valid((int64_t)stored->type),
               "a tensor has an unknown element type"))
    return;
  info->type = (NpucElementType)stored->type;
  if (!require(reader, shape_bytes(info->type, info->shape, info->rank, &info->bytes),
               "a tensor has an impossible shape") ||
      stored->default_offset == -1)
    return;
  uint64_t offset = (uint64_t)stored->default_offset;
  info->has_default = require(reader,
                              fits(offset, info->bytes, reader->header->weight_bytes) &&
                                  offset % (uint64_t)element_type_bytes(info->type) == 0,
                              "a default value is misplaced among the weights");
  port->default_offset = offset;
  if (info->has_default && !reader->model->bare_manifest)
    port->default_value = reader->model->weights + offset;
}

static void read_bounds(Reader *reader, ArtifactSpan span, Port *port) {
  size_t count;
  const int64_t *offsets = read_table(reader, span, sizeof *offsets, &count);
  if (!count ||
      !require(reader, count == port->info.rank, "a tensor has the wrong number of sizes"))
    return;
  port->size_offsets = offsets;
  for (size_t d = 0; d < count; d++)
    port->info.bounded_dimensions |= (uint32_t)(offsets[d] != -1) << d;
}

static const Port *read_ports(Reader *reader, ArtifactSpan span, size_t *count) {
  const ArtifactTensor *stored = read_table(reader, span, sizeof *stored, count);
  Port *ports = ARENA_NEW(&reader->model->arena, Port, *count);
  for (size_t i = 0; i < *count; i++) {
    read_port(reader, &stored[i], &ports[i]);
    read_bounds(reader, stored[i].size_offsets, &ports[i]);
  }
  return ports;
}

static bool buffer_is_valid(const Reader *reader, const NpucEntry *entry, ArtifactBuffer buffer) {
  switch (buffer.space) {
  case ARTIFACT_INPUT:
    return buffer.index < entry->input_count &&
           fits(buffer.offset, buffer.bytes, entry->inputs[buffer.index].info.bytes);
  case ARTIFACT_OUTPUT:
    return buffer.index < entry->output_count &&
           fits(buffer.offset, buffer.bytes, entry->outputs[buffer.index].info.bytes);
  case ARTIFACT_ARENA:
    return buffer.index < entry->arena_count &&
           fits(buffer.offset, buffer.bytes, entry->arenas[buffer.index].bytes);
  case ARTIFACT_WEIGHTS:
    return fits(buffer.offset, buffer.bytes, reader->header->weight_bytes);
  default:
    return false;
  }
}

static void check_bindings(Reader *reader, const Step *step) {
  if (!require(reader, step->argument_count == (size_t)step->stream->binding_count,
               "a command stream has the wrong number of arguments"))
    return;
  for (size_t i = 0; i < step->argument_count; i++) {
    const StreamBinding *binding = &step->stream->bindings[i];
    ArtifactBuffer buffer = step->arguments[i];
    require(reader, buffer.bytes == (uint64_t)binding->bytes,
            "a command stream's argument has the wrong size");
    require(reader,
            !binding->is_output || buffer.space == ARTIFACT_OUTPUT ||
                buffer.space == ARTIFACT_ARENA,
            "a command stream writes an input or a weight");
  }
}

static void check_dispatches(Reader *reader, const Step *step) {
  for (size_t i = 0; i < step->gpu->dispatch_count; i++) {
    const Dispatch *dispatch = &step->gpu->dispatches[i];
    for (size_t j = 0; j < dispatch->buffer_count; j++)
      if (require(reader, dispatch->buffers[j] < step->argument_count,
                  "a dispatch takes an argument that its step lacks"))
        require(reader, step->arguments[dispatch->buffers[j]].offset % ARTIFACT_ALIGNMENT == 0,
                "a dispatch's buffer is misaligned");
  }
}

static void read_step(Reader *reader, const NpucEntry *entry, const ArtifactStep *stored,
                      Step *step) {
  require(reader, stored->kind == ARTIFACT_STEP_LAUNCH, "a step is of an unknown kind");
  if (!require(reader, stored->kernel < reader->kernel_count, "a step has an unknown kernel"))
    return;
  *step = reader->kernels[stored->kernel];
  step->info.nodes = read_string(reader, stored->nodes);
  step->arguments =
      read_table(reader, stored->arguments, sizeof *step->arguments, &step->argument_count);
  step->info.macs = stored->macs;
  for (size_t i = 0; i < step->argument_count; i++) {
    require(reader, buffer_is_valid(reader, entry, step->arguments[i]),
            "a kernel's argument lies outside its buffer");
    step->info.bytes += step->arguments[i].bytes;
  }
  if (step->stream)
    check_bindings(reader, step);
  if (step->gpu)
    check_dispatches(reader, step);
}

static void list_layers(Arena *arena, NpucEntry *entry, Step *steps) {
  VEC(NpucLayerInfo) layers = {0};
  for (size_t i = 0; i < entry->step_count; i++) {
    const Stream *stream = steps[i].stream;
    steps[i].first_layer = (size_t)layers.count;
    for (int j = 0; stream && j < stream->layer_count; j++)
      VEC_PUSH(arena, &layers, public_layer(arena, &stream->layers[j], i));
  }
  entry->layers = layers.items;
  entry->layer_count = (size_t)layers.count;
}

static bool is_word_in_arena(const NpucEntry *entry, uint64_t offset) {
  return entry->arena_count && fits(offset, sizeof(uint64_t), entry->arenas[0].bytes);
}

static void read_checks(Reader *reader, ArtifactSpan span, NpucEntry *entry) {
  const ArtifactCheck *stored = read_table(reader, span, sizeof *stored, &entry->check_count);
  Check *checks = ARENA_NEW(&reader->model->arena, Check, entry->check_count);
  entry->checks = checks;
  for (size_t i = 0; i < entry->check_count; i++) {
    checks[i] = (Check){stored[i].offset, read_string(reader, stored[i].message)};
    require(reader, is_word_in_arena(entry, stored[i].offset), "a check lies outside the arena");
  }
}

static void check_sizes(Reader *reader, const NpucEntry *entry) {
  for (size_t i = 0; i < entry->input_count; i++)
    require(reader, !entry->inputs[i].size_offsets, "an input has a bounded dimension");
  for (size_t i = 0; i < entry->output_count; i++) {
    const Port *port = &entry->outputs[i];
    for (size_t d = 0; port->size_offsets && d < port->info.rank; d++)
      require(reader,
              port->size_offsets[d] == -1 ||
                  is_word_in_arena(entry, (uint64_t)port->size_offsets[d]),
              "a size lies outside the arena");
  }
}

static void read_entry(Reader *reader, const ArtifactEntry *stored, NpucEntry *entry) {
  entry->model = reader->model;
  entry->name = read_string(reader, stored->name);
  entry->scratch_bytes = stored->scratch_bytes;
  entry->inputs = read_ports(reader, stored->inputs, &entry->input_count);
  entry->outputs = read_ports(reader, stored->outputs, &entry->output_count);
  for (size_t i = 0; i < entry->output_count; i++)
    require(reader, !entry->outputs[i].info.has_default, "an output has a default value");
  entry->arenas = read_table(reader, stored->arenas, sizeof *entry->arenas, &entry->arena_count);
  ArtifactDevice device = reader->model->gpu ? ARTIFACT_DEVICE_GPU : ARTIFACT_DEVICE_CPU;
  for (size_t i = 0; i < entry->arena_count; i++)
    require(reader, entry->arenas[i].device == device, "an arena has an unknown device");
  read_checks(reader, stored->checks, entry);
  check_sizes(reader, entry);
  const ArtifactStep *launches =
      read_table(reader, stored->steps, sizeof *launches, &entry->step_count);
  Step *steps = ARENA_NEW(&reader->model->arena, Step, entry->step_count);
  entry->steps = steps;
  for (size_t i = 0; i < entry->step_count; i++)
    read_step(reader, entry, &launches[i], &steps[i]);
  list_layers(&reader->model->arena, entry, steps);
}

static void read_entries(Reader *reader) {
  NpucModel *model = reader->model;
  const ArtifactEntry *stored =
      read_table(reader, reader->header->entries, sizeof *stored, &model->entry_count);
  require(reader, model->entry_count > 0, "it has no entry point");
  NpucEntry *entries = ARENA_NEW(&model->arena, NpucEntry, model->entry_count);
  model->entries = entries;
  for (size_t i = 0; i < model->entry_count; i++) {
    read_entry(reader, &stored[i], &entries[i]);
    require(reader, npuc_model_find_entry(model, entries[i].name) == &entries[i],
            "two entry points have the same name");
  }
}

static void find_weights(Reader *reader) {
  NpucModel *model = reader->model;
  // A linker may put an empty section anywhere, or drop it.
  model->weights = (const char *)reader->header;
  model->weight_bytes = reader->header->weight_bytes;
  if (!reader->header->weight_bytes || model->bare_manifest)
    return;
  uint64_t available = UINT64_MAX;
  model->weights =
      model->linked ? model->linked->weights
                    : shared_object_find(&model->object, ARTIFACT_WEIGHTS_SYMBOL, PF_R, &available);
  require(reader, reader->header->weight_bytes <= available, "its weights are incomplete");
  require(reader, !model_is_loaded(model) || (uintptr_t)model->weights % ARTIFACT_ALIGNMENT == 0,
          "its weights are misaligned");
}

static NpucError *damaged(const char *fault) {
  return error_new("the artifact is damaged: %s; compile the model again", fault);
}

static const ArtifactHeader *find_manifest(const NpucModel *model, uint64_t *available) {
  *available = model->linked ? UINT64_MAX : model->bare_manifest_bytes;
  if (model->linked || model->bare_manifest)
    return model->linked ? model->linked->manifest : model->bare_manifest;
  return shared_object_find(&model->object, ARTIFACT_MANIFEST_SYMBOL, PF_R, available);
}

NpucError *manifest_read(NpucModel *model) {
  uint64_t available;
  const ArtifactHeader *header = find_manifest(model, &available);
  if (!header)
    return error_new("not an artifact: it is a shared library without a manifest");
  if ((uintptr_t)header % alignof(ArtifactHeader) || available < sizeof *header ||
      memcmp(header->magic, ARTIFACT_MAGIC, sizeof header->magic) != 0 || !header->version)
    return damaged("its manifest has no header");
  if (header->version > ARTIFACT_VERSION)
    return error_new("the artifact has format version %" PRIu64 ", and this runtime reads up to "
                     "version %d; use a newer runtime, or compile the model again",
                     header->version, ARTIFACT_VERSION);
  if (header->manifest_bytes < sizeof *header || header->manifest_bytes > available)
    return damaged("its manifest is incomplete");

  Reader reader = {.model = model, .header = header};
  model->producer = read_string(&reader, header->producer);
  model->target = read_string(&reader, header->target);
  model->features = read_string(&reader, header->features);
  read_machine(model);
  read_gpu(&reader);
  find_weights(&reader);
  read_kernels(&reader);
  read_entries(&reader);
  if (reader.fault)
    return damaged(reader.fault);

  const char *missing =
      model_is_loaded(model) ? cpu_missing_features(&model->arena, model->features) : NULL;
  if (missing)
    return error_new("the artifact needs CPU features that this machine lacks: %s; compile the "
                     "model on this machine, or with a --target that it supports",
                     missing);
  return NULL;
}
