#include "rpc/client.h"

#include "rpc/connection.h"
#include "rpc/pieces.h"
#include "runtime/instance.h"
#include "support/map.h"
#include "support/parse.h"
#include "support/printable.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct RpcClient {
  Arena arena;
  const char *name, *token;
  Endpoint endpoint;
  Connection connection;
  RpcDevice device;
};

// One job on its way.
typedef struct {
  Arena arena;
  const Job *job;
  Request request;
  VEC(Blob) blobs;
  VEC(const uint8_t **) contents; // where each blob's pieces lie
  Map numbers;                    // of the blobs, by their address and size
  uint8_t *data;                  // what DATA frames have brought, from malloc
  size_t data_bytes, data_capacity;
  bool is_answered;
  RpcOutcome outcome;
} Exchange;

static NpucError *read_silence(int *seconds) {
  const char *text = getenv("NPUC_RPC_SILENCE");
  int64_t value = RPC_DEFAULT_SILENCE_SECONDS;
  if (text && *text &&
      (!parse_integer(text, &value) || value < 1 || value > RPC_MOST_SILENCE_SECONDS))
    return error_new("NPUC_RPC_SILENCE must be from 1 to %d seconds, but is '%s'",
                     RPC_MOST_SILENCE_SECONDS, text);
  *seconds = (int)value;
  return NULL;
}

static NpucError *reconnect(RpcClient *client) {
  npuc_error_free(connection_close(&client->connection, NULL));
  return connection_open(&client->connection, &client->arena, &client->endpoint, client->token,
                         &client->device);
}

// Names the server, and keeps what it has said from driving the terminal.
static NpucError *from_server(const RpcClient *client, NpucError *cause) {
  if (!cause)
    return NULL;
  Arena arena = {0};
  const char *message = arena_printf(&arena, "%s: %s", client->name, npuc_error_message(cause));
  NpucError *error = error_new("%s", printable_lines(&arena, message));
  npuc_error_free(cause);
  arena_free(&arena);
  return error;
}

NpucError *rpc_connect(const char *url, const RpcOptions *options, RpcClient **client) {
  *client = NULL;
  RpcOptions chosen = options ? *options : (RpcOptions){0};
  RpcClient *created = calloc(1, sizeof *created);
  if (!created)
    return error_new("out of memory");
  Arena *arena = &created->arena;
  created->name = arena_printf(arena, "%s", url ? url : "the local npu-rpc");
  created->token = chosen.token ? arena_printf(arena, "%s", chosen.token) : NULL;
  Channel *channel = &created->connection.channel;
  *channel = (Channel){.should_stop = chosen.should_stop, .context = chosen.context};
  NpucError *error = url_parse(arena, url, &created->endpoint);
  if (!error)
    error = read_silence(&channel->silence_seconds);
  if (!error)
    error = from_server(created, reconnect(created));
  if (error)
    rpc_close(created);
  else
    *client = created;
  return error;
}

void rpc_close(RpcClient *client) {
  if (!client)
    return;
  npuc_error_free(connection_close(&client->connection, NULL));
  arena_free(&client->arena);
  free(client);
}

const RpcDevice *rpc_device(const RpcClient *client) { return &client->device; }
uint64_t rpc_bytes_sent(const RpcClient *client) { return client->connection.channel.sent_bytes; }

// Returns the blob's number. `known` is its pieces, or NULL.
static size_t add_blob(Exchange *exchange, const void *bytes, size_t size, const Blob *known) {
  Arena *arena = &exchange->arena;
  uintptr_t key[] = {(uintptr_t)bytes, size};
  size_t *number = map_get_bytes(&exchange->numbers, key, sizeof key);
  if (number)
    return *number;
  number = ARENA_NEW(arena, size_t, 1);
  *number = (size_t)exchange->blobs.count;
  map_put_bytes(arena, &exchange->numbers, key, sizeof key, number);
  Blob blob = known ? *known : pieces_of_bytes(arena, bytes, size);
  const uint8_t **starts = ARENA_NEW(arena, const uint8_t *, blob.piece_count);
  for (size_t i = 0; i < blob.piece_count; i++)
    starts[i] = i ? starts[i - 1] + blob.pieces[i - 1].bytes : bytes;
  VEC_PUSH(arena, &exchange->blobs, blob);
  VEC_PUSH(arena, &exchange->contents, starts);
  return *number;
}

static NpucError *describe_subject(Exchange *exchange, const JobSubject *subject,
                                   RequestSubject *described) {
  const NpucEntry *entry = subject->entry;
  bool has_runs = job_has_runs(&exchange->job->options);
  Blob artifact;
  NpucError *error = pieces_of_model(entry->model, &artifact);
  if (!error && has_runs)
    error = entry_check_buffers(entry, subject->inputs, subject->outputs);
  if (error)
    return error;
  const MappedFile *file = &entry->model->object.file;
  described->artifact = add_blob(exchange, file->bytes, file->size, &artifact);
  described->entry = entry->name;
  described->wants_outputs = has_runs && subject->outputs;
  described->input_count = has_runs ? entry->input_count : 0;
  described->inputs = ARENA_NEW(&exchange->arena, RequestInput, described->input_count);
  for (size_t i = 0; i < described->input_count; i++) {
    NpucInput input = subject->inputs[i];
    described->inputs[i] =
        (RequestInput){.is_given = input.data != NULL,
                       .is_cold = subject->cold_inputs && subject->cold_inputs[i],
                       .blob = input.data ? add_blob(exchange, input.data, input.bytes, NULL) : 0};
  }
  return NULL;
}

static NpucError *describe_job(Exchange *exchange) {
  const Job *job = exchange->job;
  if (!job->subject_count || job->subject_count > RPC_MOST_SUBJECTS)
    return error_new("a job has from 1 to %d subjects, not %zu", RPC_MOST_SUBJECTS,
                     job->subject_count);
  RequestSubject *subjects = ARENA_NEW(&exchange->arena, RequestSubject, job->subject_count);
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < job->subject_count; i++)
    error = describe_subject(exchange, &job->subjects[i], &subjects[i]);
  exchange->request = (Request){.options = job->options,
                                .dumps_streams = job->options.dump_directory != NULL,
                                .blobs = exchange->blobs.items,
                                .blob_count = (size_t)exchange->blobs.count,
                                .subjects = subjects,
                                .subject_count = job->subject_count};
  return error;
}

static NpucError *send_pieces(Channel *channel, const Exchange *exchange, const Frame *need) {
  NpucError *error = NULL;
  for (size_t i = 0; !error && i < need->needed_count; i++) {
    PiecePlace place = need->needed[i];
    const Request *request = &exchange->request;
    if (place.blob >= request->blob_count || place.piece >= request->blobs[place.blob].piece_count)
      return channel_blame(channel, error_new("the server asks for a piece that does not exist"));
    error = channel_send(
        channel, (Frame){.type = FRAME_PIECE,
                         .data = exchange->contents.items[place.blob][place.piece],
                         .data_bytes = request->blobs[place.blob].pieces[place.piece].bytes});
  }
  return error;
}

static NpucError *add_data(Exchange *exchange, const Frame *frame) {
  size_t total = exchange->data_bytes + frame->data_bytes;
  if (total >= exchange->data_capacity) {
    uint8_t *larger = realloc(exchange->data, (2 * total) + 1);
    if (!larger)
      return error_new("there is no memory for an answer of %zu bytes", total);
    exchange->data = larger;
    exchange->data_capacity = (2 * total) + 1;
  }
  memcpy(exchange->data + exchange->data_bytes, frame->data, frame->data_bytes);
  exchange->data_bytes = total;
  return NULL;
}

static NpucError *save_file(Channel *channel, Exchange *exchange, const char *name) {
  const char *directory = exchange->job->options.dump_directory;
  if (!directory)
    return channel_blame(channel, error_new("the server sends a file that was not asked for"));
  size_t bytes = exchange->data_bytes;
  exchange->data_bytes = 0;
  NpucError *error = directory_create(directory);
  return error ? error
               : file_write(arena_printf(&exchange->arena, "%s/%s", directory, name),
                            exchange->data, bytes);
}

static NpucError *take_frame(Channel *channel, Exchange *exchange, const Frame *frame) {
  switch (frame->type) {
  case FRAME_ALIVE:
    return NULL;
  case FRAME_NEED:
    return send_pieces(channel, exchange, frame);
  case FRAME_DATA:
    return add_data(exchange, frame);
  case FRAME_FILE:
    return save_file(channel, exchange, frame->text);
  case FRAME_DONE:
    exchange->outcome = RPC_DONE;
    return NULL;
  case FRAME_FAILED:
    exchange->outcome = frame->outcome;
    return error_new("%s", frame->text);
  default:
    return channel_blame(channel, error_new("the server is out of step"));
  }
}

static NpucError *converse(Channel *channel, Exchange *exchange) {
  NpucError *error = channel_send(channel, (Frame){FRAME_JOB, .request = exchange->request});
  while (!error && exchange->outcome != RPC_DONE) {
    Arena arena = {0};
    Frame frame;
    error = channel_receive(channel, &arena, &frame);
    exchange->is_answered |= !error;
    if (!error)
      error = take_frame(channel, exchange, &frame);
    arena_free(&arena);
  }
  return error;
}

static bool shape_fits(const JobShape *shape, const NpucTensorInfo *info) {
  bool fits = shape->rank == info->rank;
  for (size_t d = 0; fits && d < shape->rank; d++)
    fits = (info->bounded_dimensions >> d) & 1
               ? shape->dims[d] >= 0 && shape->dims[d] <= info->shape[d]
               : shape->dims[d] == info->shape[d];
  return fits;
}

// Whether a caller can index the result as it would a local one.
static bool result_fits(const JobResult *result, const NpucEntry *entry,
                        const JobOptions *options) {
  if (!job_has_runs(options))
    return !result->output_count && !result->step_count && !result->has_counters;
  bool fits = result->runs && result->output_count == entry->output_count &&
              result->step_count == entry->step_count &&
              result->has_counters == (entry->model->npu != NULL) &&
              result->layer_count == entry->layer_count;
  for (size_t i = 0; fits && i < result->output_count; i++)
    fits = shape_fits(&result->shapes[i], &entry->outputs[i].info);
  if (!fits || !options->keeps_samples)
    return fits;
  for (size_t i = 0; (options->profile || options->timeline) && i < result->step_count; i++)
    fits &= result->steps[i].times.samples_ms != NULL;
  return fits && result->times.samples_ms && result->device_times.samples_ms;
}

static NpucError *read_answer(Arena *arena, const Exchange *exchange, JobResult *results) {
  const Job *job = exchange->job;
  const uint8_t *next = exchange->data;
  size_t left = exchange->data_bytes, output_bytes = 0;
  for (size_t i = 0; i < job->subject_count; i++) {
    const NpucEntry *entry = job->subjects[i].entry;
    NpucError *error = result_decode(arena, &next, &left, &results[i]);
    if (error)
      return error;
    if (!result_fits(&results[i], entry, &job->options) || results[i].runs != results->runs)
      return error_new("the server's result does not fit '%s'", entry->name);
    for (size_t j = 0; exchange->request.subjects[i].wants_outputs && j < entry->output_count; j++)
      output_bytes += entry->outputs[j].info.bytes;
  }
  if (left != output_bytes)
    return error_new("the server has sent %zu bytes of outputs, not %zu", left, output_bytes);
  for (size_t i = 0; i < job->subject_count; i++)
    for (size_t j = 0; exchange->request.subjects[i].wants_outputs && j < results[i].output_count;
         j++) {
      NpucOutput output = job->subjects[i].outputs[j];
      if (output.bytes)
        memcpy(output.data, next, output.bytes);
      next += output.bytes;
    }
  return NULL;
}

static NpucError *run_exchange(RpcClient *client, Arena *arena, Exchange *exchange,
                               JobResult *results) {
  Connection *connection = &client->connection;
  exchange->outcome = RPC_LOST;
  bool was_open = connection->owner == getpid();
  NpucError *error = was_open ? NULL : reconnect(client);
  if (!error)
    error = converse(&connection->channel, exchange);
  // A connection that died while it was idle has cost nothing yet.
  if (error && was_open && connection->channel.has_ended && !exchange->is_answered) {
    npuc_error_free(error);
    error = reconnect(client);
    if (!error)
      error = converse(&connection->channel, exchange);
  }
  // The process that ran the artifact wrote them, and a stray store may have reached them.
  if (!error && (error = read_answer(arena, exchange, results)))
    exchange->outcome = RPC_CRASHED;
  for (size_t i = 0; !error && i < exchange->job->subject_count; i++)
    results[i].is_emulated = client->device.is_emulated;
  if (exchange->outcome != RPC_LOST)
    return error;
  if (connection->channel.is_garbled)
    exchange->outcome = RPC_GARBLED;
  return connection_close(connection, error);
}

NpucError *rpc_run(RpcClient *client, Arena *arena, const Job *job, JobResult *results,
                   RpcOutcome *outcome) {
  Exchange exchange = {.job = job, .outcome = RPC_REFUSED};
  NpucError *error = describe_job(&exchange);
  if (!error)
    error = from_server(client, run_exchange(client, arena, &exchange, results));
  if (outcome)
    *outcome = exchange.outcome;
  free(exchange.data);
  arena_free(&exchange.arena);
  return error;
}
