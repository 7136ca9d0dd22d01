#include "runtime/gpu/session.h"

#include "runtime/gpu/devices.h"

#include <string.h>

// The plan's buffers are the inputs, the outputs and the arenas, in this order.
struct GpuSession {
  GpuPlan plan;
  GpuDevice device;
  void *queue;
  bool *holds_default; // for each input: the device has its default value already
};

static size_t first_output(const NpucEntry *entry) { return entry->input_count; }
static size_t first_arena(const NpucEntry *entry) {
  return entry->input_count + entry->output_count;
}

static size_t later_end(size_t end, uint64_t word) {
  return word + sizeof(uint64_t) > end ? word + sizeof(uint64_t) : end;
}

static size_t end_of_words(const NpucEntry *entry) {
  size_t end = 0;
  for (size_t i = 0; i < entry->check_count; i++)
    end = later_end(end, entry->checks[i].offset);
  for (size_t i = 0; i < entry->output_count; i++) {
    const Port *port = &entry->outputs[i];
    for (size_t d = 0; d < port->info.rank; d++)
      if ((port->info.bounded_dimensions >> d) & 1)
        end = later_end(end, (uint64_t)port->size_offsets[d]);
  }
  return end;
}

// No driver allocates nothing.
static GpuBuffer buffer_for(const char *purpose, size_t bytes, size_t staged_bytes, GpuCopy copy) {
  return (GpuBuffer){.purpose = purpose,
                     .bytes = bytes ? bytes : 1,
                     .staged_bytes = staged_bytes,
                     .copy = staged_bytes ? copy : GPU_COPY_NONE};
}

static GpuBuffer tensor_buffer(Arena *arena, const NpucTensorInfo *info, GpuCopy copy) {
  const char *purpose =
      arena_printf(arena, "%s '%s'", copy == GPU_COPY_IN ? "input" : "output", info->name);
  return buffer_for(purpose, info->bytes, info->bytes, copy);
}

static void plan_buffers(Arena *arena, GpuPlan *plan) {
  const NpucEntry *entry = plan->entry;
  plan->buffer_count = first_arena(entry) + entry->arena_count;
  GpuBuffer *next = plan->buffers = ARENA_NEW(arena, GpuBuffer, plan->buffer_count);
  for (size_t i = 0; i < entry->input_count; i++)
    *next++ = tensor_buffer(arena, &entry->inputs[i].info, GPU_COPY_IN);
  for (size_t i = 0; i < entry->output_count; i++)
    *next++ = tensor_buffer(arena, &entry->outputs[i].info, GPU_COPY_OUT);
  for (size_t i = 0; i < entry->arena_count; i++)
    *next++ = buffer_for("the intermediate tensors", entry->arenas[i].bytes,
                         i ? 0 : end_of_words(entry), GPU_COPY_OUT);
}

static GpuPlace place_of(const NpucEntry *entry, ArtifactBuffer buffer) {
  if (buffer.space == ARTIFACT_WEIGHTS)
    return (GpuPlace){GPU_WEIGHTS, buffer.offset};
  size_t first = buffer.space == ARTIFACT_ARENA    ? first_arena(entry)
                 : buffer.space == ARTIFACT_OUTPUT ? first_output(entry)
                                                   : 0;
  return (GpuPlace){first + buffer.index, buffer.offset};
}

static void plan_calls(Arena *arena, GpuPlan *plan) {
  const NpucEntry *entry = plan->entry;
  VEC(GpuCall) calls = {0};
  size_t *first_calls = ARENA_NEW(arena, size_t, entry->step_count);
  for (size_t i = 0; i < entry->step_count; i++) {
    const Step *step = &entry->steps[i];
    first_calls[i] = (size_t)calls.count;
    plan->launch_count += step->gpu->launch_count;
    for (size_t j = 0; j < step->gpu->dispatch_count; j++) {
      const Dispatch *dispatch = &step->gpu->dispatches[j];
      GpuPlace *places = ARENA_NEW(arena, GpuPlace, dispatch->buffer_count);
      for (size_t k = 0; k < dispatch->buffer_count; k++)
        places[k] = place_of(entry, step->arguments[dispatch->buffers[k]]);
      VEC_PUSH(arena, &calls, (GpuCall){dispatch, places, step->info.nodes});
    }
  }
  plan->calls = calls.items;
  plan->call_count = (size_t)calls.count;
  plan->first_calls = first_calls;
}

NpucError *gpu_session_open(Arena *arena, const NpucEntry *entry, const char *choice,
                            GpuSession **session) {
  GpuSession *opened = *session = ARENA_NEW(arena, GpuSession, 1);
  opened->plan.entry = entry;
  opened->holds_default = ARENA_NEW(arena, bool, entry->input_count);
  plan_buffers(arena, &opened->plan);
  plan_calls(arena, &opened->plan);
  GpuDevice *device = &opened->device;
  NpucError *error = gpu_devices_open(entry->model->devices, choice, &opened->plan, device);
  if (error)
    return error;
  return gpu_device_error(
      device, device->backend->queue_open(arena, device->opened, &opened->plan, &opened->queue));
}

void gpu_session_close(GpuSession *session) {
  if (session && session->queue && gpu_driver_is_ours(session->device.backend))
    session->device.backend->queue_close(session->queue);
}

const char *gpu_session_device_name(const GpuSession *session) {
  return session->device.info->name;
}

static void stage_inputs(GpuSession *session, const NpucInput *inputs) {
  const NpucEntry *entry = session->plan.entry;
  for (size_t i = 0; i < entry->input_count; i++) {
    GpuBuffer *buffer = &session->plan.buffers[i];
    bool is_needed = buffer->staged_bytes && (inputs[i].data || !session->holds_default[i]);
    buffer->copy = is_needed ? GPU_COPY_IN : GPU_COPY_NONE;
    if (is_needed)
      memcpy(buffer->staging, inputs[i].data ? inputs[i].data : entry->inputs[i].default_value,
             buffer->staged_bytes);
  }
}

NpucError *gpu_session_run(GpuSession *session, const NpucInput *inputs, const NpucOutput *outputs,
                           GpuTimes *times) {
  const NpucEntry *entry = session->plan.entry;
  NpucError *error = gpu_check_process(session->device.backend);
  if (error)
    return error;
  stage_inputs(session, inputs);
  error = session->device.backend->queue_run(session->queue, times);
  for (size_t i = 0; i < entry->input_count; i++)
    session->holds_default[i] = !error && !inputs[i].data;
  for (size_t i = 0; !error && i < entry->output_count; i++) {
    const GpuBuffer *buffer = &session->plan.buffers[first_output(entry) + i];
    if (buffer->staged_bytes)
      memcpy(outputs[i].data, buffer->staging, buffer->staged_bytes);
  }
  return gpu_device_error(&session->device, error);
}

const char *gpu_session_words(const GpuSession *session) {
  return session->plan.buffers[first_arena(session->plan.entry)].staging;
}
