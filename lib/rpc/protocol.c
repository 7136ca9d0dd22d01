#include "rpc/protocol.h"

#include "rpc/wire.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

static_assert(sizeof(Greeting) == 48 && sizeof(FrameHeader) == 8, "they are sent as they are");

enum { WORD = 8, SMALL_FRAME_BYTES = 64 << 10, LIST_FRAME_BYTES = 16 << 20 };

Greeting greeting_create(bool needs_token, Digest value) {
  Greeting greeting = {.version = RPC_VERSION, .needs_token = needs_token, .value = value};
  memcpy(greeting.magic, RPC_MAGIC, sizeof greeting.magic);
  return greeting;
}

NpucError *greeting_check(const Greeting *greeting, const char *sender) {
  if (memcmp(greeting->magic, RPC_MAGIC, sizeof greeting->magic) != 0)
    return error_new("the %s does not speak npu-rpc's protocol", sender);
  if (greeting->version != RPC_VERSION)
    return error_new("the %s speaks version %" PRIu32 " of the protocol, and this program version "
                     "%d; use the same release on both machines",
                     sender, greeting->version, RPC_VERSION);
  return NULL;
}

// BLAKE2 cannot be extended, so a secret prefix makes it a MAC.
Digest token_proof(const char *token, const Digest *challenge) {
  Digest both[] = {digest_of(token, strlen(token)), *challenge};
  return digest_of(both, sizeof both);
}

NpucError *frame_check_header(FrameHeader header) {
  static const uint32_t limits[] = {
      [FRAME_DEVICE] = SMALL_FRAME_BYTES,
      [FRAME_JOB] = LIST_FRAME_BYTES,
      [FRAME_NEED] = LIST_FRAME_BYTES,
      [FRAME_PIECE] = RPC_PIECE_BYTES,
      [FRAME_ALIVE] = 0,
      [FRAME_DATA] = RPC_PIECE_BYTES,
      [FRAME_FILE] = SMALL_FRAME_BYTES,
      [FRAME_DONE] = 0,
      [FRAME_FAILED] = SMALL_FRAME_BYTES,
  };
  if (header.type < FRAME_DEVICE || header.type > FRAME_FAILED)
    return error_new("a frame has the unknown type %" PRIu32, header.type);
  if (header.bytes > limits[header.type])
    return error_new("a frame of type %" PRIu32 " has %" PRIu32 " bytes, and the most is %" PRIu32,
                     header.type, header.bytes, limits[header.type]);
  return NULL;
}

static void wire_device(Wire *wire, RpcDevice *device) {
  wire_string(wire, &device->release);
  wire_string(wire, &device->architecture);
  wire_string(wire, &device->processor);
  wire_string(wire, &device->features);
  wire_size(wire, &device->cores, INT_MAX);
  wire_flag(wire, &device->is_emulated);
}

static void wire_options(Wire *wire, JobOptions *options) {
  wire_size(wire, &options->threads, SIZE_MAX);
  wire_optional_string(wire, &options->device);
  wire_optional_string(wire, &options->driver);
  wire_word(wire, &options->driver_timeout_ms);
  wire_flag(wire, &options->random_timing);
  wire_word(wire, &options->timing_seed);
  wire_size(wire, &options->runs, SIZE_MAX);
  wire_word(wire, &options->enough_ms);
  wire_size(wire, &options->least_runs, SIZE_MAX);
  wire_flag(wire, &options->warm_up);
  wire_word(wire, &options->cold_bytes);
  wire_flag(wire, &options->shares_memory);
  wire_flag(wire, &options->profile);
  wire_flag(wire, &options->timeline);
  wire_flag(wire, &options->keeps_samples);
  wire_flag(wire, &options->measures_peak);
  wire_flag(wire, &options->lists_devices);
  wire_flag(wire, &options->only_loads);
  wire_word(wire, &options->timeout_ms);
}

static void wire_blob(Wire *wire, Blob *blob) {
  WIRE_LIST(wire, blob->pieces, blob->piece_count, DIGEST_BYTES + WORD);
  for (size_t i = 0; i < blob->piece_count; i++) {
    // A copy, since a model's pieces are shared among threads.
    Piece piece = blob->pieces[i];
    wire_bytes(wire, &piece.digest, DIGEST_BYTES);
    wire_size(wire, &piece.bytes, RPC_PIECE_BYTES);
    wire_require(wire, piece.bytes > 0, "a piece is empty");
    if (!wire->written)
      blob->pieces[i] = piece;
  }
}

static void wire_subject(Wire *wire, RequestSubject *subject, size_t blob_count) {
  wire_size(wire, &subject->artifact, SIZE_MAX);
  wire_require(wire, subject->artifact < blob_count, "an artifact is none of the blobs");
  wire_string(wire, &subject->entry);
  WIRE_LIST(wire, subject->inputs, subject->input_count, 3 * WORD);
  for (size_t i = 0; i < subject->input_count; i++) {
    RequestInput *input = &subject->inputs[i];
    wire_flag(wire, &input->is_given);
    wire_flag(wire, &input->is_cold);
    wire_size(wire, &input->blob, SIZE_MAX);
    wire_require(wire, input->blob < blob_count, "an input is none of the blobs");
  }
  wire_flag(wire, &subject->wants_outputs);
}

static void wire_request(Wire *wire, Request *request) {
  wire_options(wire, &request->options);
  wire_flag(wire, &request->dumps_streams);
  WIRE_LIST(wire, request->blobs, request->blob_count, WORD);
  for (size_t i = 0; i < request->blob_count; i++)
    wire_blob(wire, &request->blobs[i]);
  WIRE_LIST(wire, request->subjects, request->subject_count, 4 * WORD);
  wire_require(wire, request->subject_count >= 1 && request->subject_count <= RPC_MOST_SUBJECTS,
               "a job has no subject, or too many");
  for (size_t i = 0; i < request->subject_count; i++)
    wire_subject(wire, &request->subjects[i], request->blob_count);
}

bool is_stream_file_name(const char *name) {
  return strncmp(name, "stream_", strlen("stream_")) == 0 && strlen(name) < NAME_MAX &&
         !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.")];
}

static void wire_failure(Wire *wire, Frame *frame) {
  size_t outcome = frame->outcome;
  wire_size(wire, &outcome, RPC_LOST);
  wire_require(wire, outcome != RPC_DONE, "a failure has no kind");
  frame->outcome = (RpcOutcome)outcome;
  wire_string(wire, &frame->text);
}

static void wire_frame(Wire *wire, Frame *frame) {
  switch (frame->type) {
  case FRAME_DEVICE:
    wire_device(wire, &frame->device);
    break;
  case FRAME_JOB:
    wire_request(wire, &frame->request);
    break;
  case FRAME_NEED:
    WIRE_LIST(wire, frame->needed, frame->needed_count, 2 * WORD);
    for (size_t i = 0; i < frame->needed_count; i++) {
      wire_size(wire, &frame->needed[i].blob, SIZE_MAX);
      wire_size(wire, &frame->needed[i].piece, SIZE_MAX);
    }
    break;
  case FRAME_FILE:
    wire_string(wire, &frame->text);
    wire_require(wire, is_stream_file_name(frame->text), "a file has a name that is not allowed");
    break;
  case FRAME_FAILED:
    wire_failure(wire, frame);
    break;
  default:
    break;
  }
}

void frame_encode(Text *payload, Frame frame) { wire_frame(&(Wire){.written = payload}, &frame); }

NpucError *frame_decode(Arena *arena, FrameHeader header, const void *payload, Frame *frame) {
  *frame = (Frame){0};
  NpucError *error = frame_check_header(header);
  if (error)
    return error;
  frame->type = (FrameType)header.type;
  if (frame->type == FRAME_PIECE || frame->type == FRAME_DATA) {
    frame->data = payload;
    frame->data_bytes = header.bytes;
    return NULL;
  }
  Wire wire = {.arena = arena, .next = payload, .left = header.bytes};
  wire_frame(&wire, frame);
  wire_require(&wire, !wire.left, "it has bytes to spare");
  return wire.fault
             ? error_new("a frame of type %" PRIu32 " is malformed: %s", header.type, wire.fault)
             : NULL;
}

// Its nanoseconds fit in a word.
static void wire_time(Wire *wire, double *ms) {
  wire_double(wire, ms);
  wire_require(wire, *ms >= 0 && *ms < 1e12, "a time is impossible");
}

static void wire_times(Wire *wire, JobTimes *times, size_t runs) {
  wire_time(wire, &times->min_ms);
  wire_time(wire, &times->median_ms);
  wire_time(wire, &times->max_ms);
  size_t count = times->samples_ms ? runs : 0;
  WIRE_LIST(wire, times->samples_ms, count, WORD);
  wire_require(wire, !count || count == runs, "there is not one sample for each run");
  for (size_t i = 0; i < count; i++)
    wire_time(wire, &times->samples_ms[i]);
  if (!count)
    times->samples_ms = NULL;
}

// Both are nothing but words. A new field in either needs a new version of the protocol.
static_assert(sizeof(NpucCounters) == 45 * WORD && sizeof(NpucInstructionTimes) == 6 * WORD,
              "they are sent as they are");

static void wire_step(Wire *wire, JobStep *step, const JobResult *result) {
  wire_times(wire, &step->times, result->runs);
  wire_word(wire, &step->last.start_ns);
  wire_word(wire, &step->last.duration_ns);
  if (!result->has_counters)
    return;
  wire_bytes(wire, &step->counters, sizeof step->counters);
  WIRE_LIST(wire, step->instructions, step->instruction_count, sizeof *step->instructions);
  for (size_t i = 0; i < step->instruction_count; i++)
    wire_bytes(wire, &step->instructions[i], sizeof *step->instructions);
}

static void wire_devices(Wire *wire, GpuInfoList *devices) {
  size_t count = (size_t)devices->count;
  WIRE_LIST(wire, devices->items, count, 4 * WORD);
  devices->count = devices->capacity = (int)(count & INT_MAX);
  for (size_t i = 0; i < count; i++) {
    GpuInfo *device = &devices->items[i];
    wire_string(wire, &device->name);
    wire_flag(wire, &device->is_gpu);
    wire_word(wire, &device->threads_per_block);
    wire_word(wire, &device->shared_bytes);
  }
}

static void wire_result(Wire *wire, JobResult *result) {
  wire_size(wire, &result->runs, JOB_MOST_RUNS);
  wire_size(wire, &result->threads, NPUC_MAX_THREADS);
  wire_times(wire, &result->times, result->runs);
  wire_times(wire, &result->device_times, result->runs);
  wire_optional_string(wire, &result->device);
  wire_time(wire, &result->load_ms);
  wire_word(wire, &result->peak_memory_bytes);
  wire_double(wire, &result->peak_gflops);
  WIRE_LIST(wire, result->shapes, result->output_count, WORD);
  for (size_t i = 0; i < result->output_count; i++) {
    JobShape *shape = &result->shapes[i];
    wire_size(wire, &shape->rank, MAX_RANK);
    wire_bytes(wire, shape->dims, shape->rank * sizeof *shape->dims);
  }
  wire_flag(wire, &result->is_modelled);
  wire_flag(wire, &result->has_counters);
  if (result->has_counters)
    wire_bytes(wire, &result->counters, sizeof result->counters);
  WIRE_LIST(wire, result->layers, result->layer_count, sizeof *result->layers);
  for (size_t i = 0; i < result->layer_count; i++)
    wire_bytes(wire, &result->layers[i], sizeof *result->layers);
  WIRE_LIST(wire, result->steps, result->step_count, 6 * WORD);
  for (size_t i = 0; i < result->step_count; i++)
    wire_step(wire, &result->steps[i], result);
  wire_devices(wire, &result->devices);
}

void result_encode(Text *text, JobResult result) { wire_result(&(Wire){.written = text}, &result); }

NpucError *result_decode(Arena *arena, const uint8_t **next, size_t *left, JobResult *result) {
  *result = (JobResult){0};
  Wire wire = {.arena = arena, .next = *next, .left = *left};
  wire_result(&wire, result);
  *next = wire.next;
  *left = wire.left;
  return wire.fault ? error_new("a result is malformed: %s", wire.fault) : NULL;
}
