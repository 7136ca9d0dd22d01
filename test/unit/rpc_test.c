#include "testing.h"

#include "npuc/remote.h"
#include "rpc/protocol.h"
#include "rpc/server/server.h"
#include "rpc/url.h"

#include <arpa/inet.h>
#include <sys/stat.h>

#define URL "exec:'" SERVER "' --stdio --cache-size 0"

static void assert_digest(const void *bytes, size_t size, const char *expected) {
  Digest digest = digest_of(bytes, size);
  char hex[(2 * DIGEST_BYTES) + 1];
  digest_to_hex(&digest, hex);
  assert_string_equal(hex, expected);
}

// The values are those of `b2sum -l 256`.
static void digests_are_blake2b(void **state) {
  (void)state;
  static const char zeros[129];
  assert_digest(NULL, 0, "0e5751c026e543b2e8ab2eb06099daa1d1e5df47778f7787faab45cdf12fe3a8");
  assert_digest("abc", 3, "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
  assert_digest(zeros, 128, "378d0caaaa3855f1b38693c1d6ef004fd118691c95c959d4efa950d6d6fcf7c1");
  assert_digest(zeros, 129, "baadfb64c3bd2cd187b54accc5e61a0720ed86bf48c28017873536cf9015d1b8");
}

static const char *command_of(Arena *arena, const char *url) {
  Endpoint endpoint;
  assert_succeeds(url_parse(arena, url, &endpoint));
  Text text = {.arena = arena};
  for (const char *const *word = endpoint.arguments; *word; word++)
    text_printf(&text, "%s|", *word);
  return text_string(&text);
}

static void ssh_takes_names_as_text(void **state) {
  (void)state;
  Arena arena = {0};
  unsetenv("NPUC_SSH_COMMAND");
  unsetenv("NPUC_RPC_COMMAND");
  assert_string_equal(command_of(&arena, "ssh://board"), "ssh|-T|--|board|npu-rpc --stdio|");
  assert_string_equal(command_of(&arena, "ssh://-oA=b@-oC=d:22"),
                      "ssh|-T|-p|22|-l|-oA=b|--|-oC=d|npu-rpc --stdio|");
  assert_string_equal(command_of(&arena, "ssh://me@work@[::1]/~/it's; here"),
                      "ssh|-T|-l|me@work|--|::1|~/'it'\\''s; here' --stdio|");
  setenv("NPUC_SSH_COMMAND", "ssh -i key", 1);
  setenv("NPUC_RPC_COMMAND", "nice npu-rpc", 1);
  assert_string_equal(command_of(&arena, "ssh://board/"),
                      "/bin/sh|-c|ssh -i key \"$@\"|ssh|-T|--|board|nice npu-rpc --stdio|");
  assert_fails(rpc_check_url("ssh://a`b`"), "the host has a character");
  assert_fails(rpc_check_url("ssh://a b@c"), "the user has a character");
  assert_fails(rpc_check_url("ssh://me:secret@board"), "no password");
  assert_fails(rpc_check_url("tcp://secret@board:1"), "no token");
  assert_fails(rpc_check_url("tcp://board"), "HOST:PORT");
  assert_fails(rpc_check_url("tcp://board:65536"), "up to 65535");
  assert_fails(rpc_check_url("tcp://[::1:5"), "lacks its ']'");
  assert_fails(rpc_check_url("exec:"), "exec:COMMAND");
  arena_free(&arena);
}

static bool is_loopback(const char *host) {
  struct sockaddr_storage address = {.ss_family = strchr(host, ':') ? AF_INET6 : AF_INET};
  void *field = address.ss_family == AF_INET ? (void *)&((struct sockaddr_in *)&address)->sin_addr
                                             : &((struct sockaddr_in6 *)&address)->sin6_addr;
  assert_int_equal(inet_pton(address.ss_family, host, field), 1);
  return socket_address_is_loopback(&address);
}

static void only_loopback_goes_without_a_warning(void **state) {
  (void)state;
  assert_true(is_loopback("127.0.0.1") && is_loopback("127.9.9.9") && is_loopback("::1") &&
              is_loopback("::ffff:127.0.0.1"));
  assert_false(is_loopback("0.0.0.0") || is_loopback("192.0.2.127") || is_loopback("::") ||
               is_loopback("::ffff:192.0.2.1"));
}

typedef NpucError *Decoder(Arena *arena, const uint8_t *bytes, size_t size, Text *again);

static NpucError *recode_job(Arena *arena, const uint8_t *bytes, size_t size, Text *again) {
  Frame frame;
  NpucError *error = frame_decode(arena, (FrameHeader){FRAME_JOB, (uint32_t)size}, bytes, &frame);
  if (!error)
    frame_encode(again, frame);
  return error;
}

static NpucError *recode_result(Arena *arena, const uint8_t *bytes, size_t size, Text *again) {
  JobResult result;
  NpucError *error = result_decode(arena, &bytes, &size, &result);
  if (!error)
    result_encode(again, result);
  if (!error)
    text_append(again, bytes, size);
  return error;
}

// What is accepted must encode to the same bytes. The copy lets a sanitizer see a read past it.
static bool is_accepted(Decoder *decoder, const void *bytes, size_t size) {
  Arena arena = {0};
  Text again = {.arena = &arena};
  uint8_t *copy = malloc(size ? size : 1);
  REQUIRE(copy, "out of memory");
  NpucError *error = decoder(&arena, memcpy(copy, bytes, size), size, &again);
  bool accepted = !error;
  assert_true(error || (again.length == size && memcmp(text_string(&again), bytes, size) == 0));
  npuc_error_free(error);
  free(copy);
  arena_free(&arena);
  return accepted;
}

static void assert_robust(Decoder *decoder, Text message) {
  assert_true(is_accepted(decoder, message.bytes, message.length));
  size_t refusals = 0;
  for (size_t i = 0; i < message.length; i++) {
    assert_false(is_accepted(decoder, message.bytes, i));
    for (int bit = 0; bit < 8; bit++) {
      message.bytes[i] ^= (char)(1 << bit);
      refusals += !is_accepted(decoder, message.bytes, message.length);
      message.bytes[i] ^= (char)(1 << bit);
    }
  }
  assert_true(refusals > 0);
}

static void decoders_take_any_bytes(void **state) {
  (void)state;
  Arena arena = {0};
  Text job = {.arena = &arena}, result = {.arena = &arena}, file = {.arena = &arena};
  Piece pieces[] = {{digest_of("a", 1), 1}, {digest_of("bc", 2), 2}};
  Blob blobs[] = {{pieces, 2}, {pieces, 1}};
  RequestSubject subject = {0, "main", &(RequestInput){true, true, 1}, 1, true};
  frame_encode(&job,
               (Frame){FRAME_JOB, .request = {{.device = "gpu"}, true, blobs, &subject, 2, 1}});
  assert_robust(recode_job, job);
  JobStep step = {.times.samples_ms = (double[]){1, 2},
                  .instructions = &(NpucInstructionTimes){.retired = 9},
                  .instruction_count = 1};
  result_encode(&result, (JobResult){.runs = 2,
                                     .shapes = &(JobShape){2, {3, 4}},
                                     .output_count = 1,
                                     .steps = &step,
                                     .step_count = 1,
                                     .has_counters = true,
                                     .devices = {&(GpuInfo){.name = "gpu"}, 1, 1}});
  assert_robust(recode_result, result);
  frame_encode(&file, (Frame){FRAME_FILE, .text = "stream_0/../../elsewhere"});
  assert_fails(frame_decode(&arena, (FrameHeader){FRAME_FILE, (uint32_t)file.length}, file.bytes,
                            &(Frame){0}),
               "not allowed");
  arena_free(&arena);
}

static void the_cache_is_bounded_and_checks_what_it_holds(void **state) {
  (void)state;
  enum { BYTES = 4096, ROOM = 4 };
  PieceCache cache;
  assert_succeeds(piece_cache_open("cache", ROOM * BYTES, &cache));
  write_text("cache/pieces/notes", "not a piece");
  static char bytes[BYTES];
  Piece pieces[3 * ROOM];
  for (int i = 0; i < COUNT_OF(pieces); i++) {
    pieces[i] = (Piece){digest_of(memset(bytes, i, BYTES), BYTES), BYTES};
    piece_cache_store(&cache, &pieces[i], bytes);
  }
  int held = 0;
  for (int i = 0; i < COUNT_OF(pieces); i++)
    held += piece_cache_read(&cache, &pieces[i], bytes) && bytes[0] == i;
  assert_int_equal(held, ROOM);
  assert_int_equal(access("cache/pieces/notes", F_OK), 0);
  piece_cache_store(&cache, &pieces[0], memset(bytes, 99, BYTES));
  assert_false(piece_cache_read(&cache, &pieces[0], bytes));
  piece_cache_close(&cache);
  assert_int_equal(chmod("cache/pieces", 0755), 0);
  assert_fails(piece_cache_open("cache", BYTES, &cache), "other users have access");
}

// The sample adds 10 to the first element, and then multiplies.
typedef struct {
  float x[6], y[6], sum[6];
  NpucInput inputs[2];
  NpucOutput outputs[2];
} Affine;

static JobSubject affine_subject(Affine *affine, const NpucModel *model, float first_sum) {
  *affine = (Affine){.x = {first_sum - 10},
                     .inputs = {{0}, {affine->x, sizeof affine->x}},
                     .outputs = {{affine->y, sizeof affine->y}, {affine->sum, sizeof affine->sum}}};
  return (JobSubject){npuc_model_entry(model, 0), affine->inputs, affine->outputs, NULL};
}

static void subjects_take_turns(void **state) {
  (void)state;
  Arena arena = {0};
  NpucModel *doubled, *tripled;
  RpcClient *client;
  assert_succeeds(model_inspect(ARTIFACT_DIR "/sample.so", &doubled));
  assert_succeeds(model_inspect(ARTIFACT_DIR "/tripled.so", &tripled));
  assert_fails(npuc_instance_create(npuc_model_entry(doubled, 0), NULL, &(NpucInstance *){0}),
               "only inspected");
  assert_succeeds(rpc_connect(URL, NULL, &client));
  Affine first, second;
  JobSubject subjects[] = {affine_subject(&first, doubled, 7), affine_subject(&second, tripled, 7)};
  Job job = {
      subjects,
      2,
      {.threads = 2, .runs = 5, .cold_bytes = 300000, .profile = true, .keeps_samples = true}};
  JobResult results[2];
  assert_succeeds(rpc_run(client, &arena, &job, results, NULL));
  assert_true(first.y[0] == 14 && second.y[0] == 21);
  for (int i = 0; i < 2; i++) {
    assert_int_equal(results[i].runs, 5);
    for (int run = 0; run < 5; run++)
      assert_true(results[i].times.samples_ms[run] >= results[i].steps[0].times.samples_ms[run]);
  }
  uint64_t sent = rpc_bytes_sent(client);
  job.options = (JobOptions){
      .threads = 1, .runs = 1000000, .enough_ms = 1, .least_runs = 3, .shares_memory = true};
  subjects[1].outputs = NULL;
  first.y[0] = 0;
  assert_succeeds(rpc_run(client, &arena, &job, results, NULL));
  assert_true(first.y[0] == 14);
  assert_in_range(results[1].runs, 3, 999999);
  assert_in_range(rpc_bytes_sent(client) - sent, 1, 1000);
  rpc_close(client);
  npuc_model_unload(doubled);
  npuc_model_unload(tripled);
  arena_free(&arena);
}

static bool stop_after_some_polls(void *context) {
  int *polls_left = context;
  *polls_left -= 1;
  return *polls_left == 0;
}

static void a_client_outlives_every_failure(void **state) {
  (void)state;
  Arena arena = {0};
  NpucModel *model;
  RpcClient *client;
  int polls_left = 0;
  assert_succeeds(model_inspect(ARTIFACT_DIR "/faulty.so", &model));
  assert_succeeds(
      rpc_connect(URL, &(RpcOptions){NULL, stop_after_some_polls, &polls_left}, &client));
  static const struct {
    float first_sum;
    JobOptions options;
    int polls;
    RpcOutcome outcome;
    const char *cause;
  } cases[] = {{-1, {0}, 0, RPC_CRASHED, "ended with signal"},
               {-2, {.timeout_ms = 50}, 0, RPC_TIMED_OUT, "time limit of 50 ms"},
               {1, {.threads = 5000}, 0, RPC_REFUSED, "5000 threads"},
               {-2, {.threads = 1}, 6, RPC_LOST, "interrupted"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Affine affine;
    JobSubject subject = affine_subject(&affine, model, cases[i].first_sum);
    JobResult result;
    RpcOutcome outcome;
    polls_left = cases[i].polls;
    assert_fails(rpc_run(client, &arena, &(Job){&subject, 1, cases[i].options}, &result, &outcome),
                 cases[i].cause);
    assert_int_equal(outcome, cases[i].outcome);
    subject = affine_subject(&affine, model, 4);
    assert_succeeds(rpc_run(client, &arena, &(Job){&subject, 1, {0}}, &result, &outcome));
    assert_true(outcome == RPC_DONE && affine.y[0] == 8);
  }
  rpc_close(client);
  npuc_model_unload(model);
  arena_free(&arena);
}

static void the_public_api_runs_and_times_on_either_side(void **state) {
  (void)state;
  for (int is_remote = 0; is_remote < 2; is_remote++) {
    NpucModel *model;
    NpucInstance *instance;
    const char *path = ARTIFACT_DIR "/sample.so";
    assert_succeeds(is_remote ? npuc_model_load_remote(path, URL " --emulated", NULL, &model)
                              : npuc_model_load(path, &model));
    NpucInstanceOptions options = {.struct_size = sizeof options, .threads = 3};
    Affine affine;
    assert_succeeds(
        npuc_instance_create(affine_subject(&affine, model, 5).entry, &options, &instance));
    npuc_model_unload(model);
    assert_int_equal(npuc_instance_thread_count(instance), 3);
    npuc_instance_set_profiling(instance, true);
    const NpucTimes *times;
    assert_succeeds(npuc_instance_bench(instance, affine.inputs, 2, affine.outputs, 2, 4, &times));
    assert_true(affine.y[0] == 10 && times->min_ms <= times->median_ms &&
                times->step_ms[0] <= times->max_ms && (times->is_emulated || !is_remote));
    assert_int_equal(npuc_instance_output_shape(instance, 0)[1], 3);
    assert_non_null(npuc_instance_step_time(instance, 2));
    npuc_instance_destroy(instance);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(digests_are_blake2b),
      cmocka_unit_test(ssh_takes_names_as_text),
      cmocka_unit_test(only_loopback_goes_without_a_warning),
      cmocka_unit_test(decoders_take_any_bytes),
      cmocka_unit_test_setup_teardown(the_cache_is_bounded_and_checks_what_it_holds,
                                      enter_new_directory, remove_directory),
      cmocka_unit_test(subjects_take_turns),
      cmocka_unit_test(a_client_outlives_every_failure),
      cmocka_unit_test(the_public_api_runs_and_times_on_either_side),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
