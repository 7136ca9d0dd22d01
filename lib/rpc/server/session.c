// One client's jobs: each is uploaded, done by a worker that is watched, and answered.
#include "rpc/server/session.h"

#include "support/clock.h"
#include "support/process.h"
#include "support/signals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGN_OF_LIFE_MS = 250, LONGEST_CAUSE = 16 << 10 };

NpucError *session_keep_alive(Session *session) {
  uint64_t now = clock_nanoseconds();
  if ((now - session->last_sign_ns) / 1000000 < SIGN_OF_LIFE_MS)
    return NULL;
  session->last_sign_ns = now;
  return channel_send(&session->channel, (Frame){.type = FRAME_ALIVE});
}

pid_t session_fork(void) {
  pid_t child = fork_dependent();
  if (child == 0) {
    // It may have been ignored, and see set_death_signal.
    signal(SIGTERM, SIG_DFL);
    signals_end_tidily();
  }
  return child;
}

static Failure system_failure(Arena *arena, const char *action) {
  return (Failure){RPC_REFUSED,
                   arena_printf(arena, "the server cannot %s: %s", action, strerror(errno))};
}

static Failure judge_exit(Session *session, Arena *arena, int status, int answer) {
  if (WIFSIGNALED(status)) {
    int number = WTERMSIG(status);
    // Those come from a person or from the system, and are no fault of the artifact.
    bool was_told = number == SIGINT || number == SIGTERM || number == SIGHUP;
    return (Failure){was_told ? RPC_LOST : RPC_CRASHED,
                     arena_printf(arena, "the run ended with signal %d (%s)%s", number,
                                  strsignal(number),
                                  number == SIGKILL ? "; is the device out of memory?" : "")};
  }
  ssize_t count = pread(answer, session->buffer, LONGEST_CAUSE, 0);
  if (count > 0 && WEXITSTATUS(status) == EXIT_SUCCESS)
    return (Failure){0};
  if (count > 0 && WEXITSTATUS(status) == WORKER_REFUSED)
    return (Failure){RPC_REFUSED, arena_string(arena, (char *)session->buffer, (size_t)count)};
  return (Failure){RPC_CRASHED,
                   arena_printf(arena, "the run ended with exit status %d", WEXITSTATUS(status))};
}

static bool has_exited(pid_t worker) {
  siginfo_t info = {0};
  return waitid(P_PID, (id_t)worker, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

// Returns when the worker has ended, is late, or has lost its client. `lifeline` is a pipe that
// closes when the worker ends, unless a driver has closed it or handed it on.
static NpucError *watch(Session *session, pid_t worker, int lifeline, uint64_t timeout_ms,
                        bool *is_late) {
  uint64_t start = clock_nanoseconds();
  struct pollfd watched[] = {{session->channel.input, POLLIN, 0}, {lifeline, POLLIN, 0}};
  NpucError *error = NULL;
  while (!error && !has_exited(worker)) {
    uint64_t elapsed_ms = (clock_nanoseconds() - start) / 1000000;
    *is_late = timeout_ms && elapsed_ms >= timeout_ms;
    if (*is_late)
      break;
    uint64_t wait_ms = watched[1].fd < 0 ? 1 : SIGN_OF_LIFE_MS;
    if (timeout_ms && timeout_ms - elapsed_ms < wait_ms)
      wait_ms = timeout_ms - elapsed_ms;
    int ready = poll(watched, COUNT_OF(watched), (int)wait_ms);
    if (ready > 0 && watched[1].revents)
      watched[1].fd = -1;
    if (ready > 0 && watched[0].revents) {
      error = channel_read(&session->channel, &(char){0}, 1);
      return error ? error : error_new("the client has sent something during a run");
    }
    error = session_keep_alive(session);
  }
  return error;
}

static NpucError *supervise(Session *session, Arena *arena, const Request *request,
                            const char *dump_directory, int answer, Failure *failure) {
  int lifeline[2];
  if (pipe2(lifeline, O_CLOEXEC) != 0) {
    *failure = system_failure(arena, "create a pipe");
    return NULL;
  }
  pid_t worker = session_fork();
  if (worker == 0) {
    close(session->channel.input);
    if (session->channel.output != session->channel.input)
      close(session->channel.output);
    worker_run(session, request, dump_directory, answer);
  }
  if (worker < 0)
    *failure = system_failure(arena, "start a process");
  close(lifeline[1]);
  bool is_late = false;
  uint64_t timeout_ms = request->options.timeout_ms;
  NpucError *error = worker < 0 ? NULL : watch(session, worker, lifeline[0], timeout_ms, &is_late);
  close(lifeline[0]);
  if (worker < 0)
    return NULL;
  if (error || is_late)
    kill(worker, SIGKILL);
  int status = 0;
  while (waitpid(worker, &status, 0) < 0 && errno == EINTR)
    ;
  *failure = is_late
                 ? (Failure){RPC_TIMED_OUT, arena_printf(arena,
                                                         "the run was stopped at its time limit of "
                                                         "%" PRIu64 " ms",
                                                         timeout_ms)}
                 : judge_exit(session, arena, status, answer);
  return error;
}

static NpucError *send_contents(Session *session, int descriptor) {
  NpucError *error = NULL;
  ssize_t count;
  for (off_t at = 0; !error && (count = pread(descriptor, session->buffer, RPC_PIECE_BYTES, at));
       at += count)
    error = count < 0 ? error_new("cannot read a result: %s", strerror(errno))
                      : channel_send(&session->channel, (Frame){FRAME_DATA, .data = session->buffer,
                                                                .data_bytes = (size_t)count});
  return error;
}

static NpucError *send_file(Session *session, int directory, const char *name) {
  int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return error_new("cannot read '%s': %s", name, strerror(errno));
  NpucError *error = send_contents(session, file);
  close(file);
  return error ? error : channel_send(&session->channel, (Frame){FRAME_FILE, .text = name});
}

static NpucError *hand_over_dump(Session *session, const char *path) {
  DIR *listing = opendir(path);
  if (!listing)
    return error_new("cannot read '%s': %s", path, strerror(errno));
  int directory = dirfd(listing);
  NpucError *error = NULL;
  for (const struct dirent *entry; !error && directory >= 0 && (entry = readdir(listing));)
    if (is_stream_file_name(entry->d_name))
      error = send_file(session, directory, entry->d_name);
  closedir(listing);
  return error;
}

// SIGKILL ends even a session that is stopped, but SIGTERM lets one remove its scratch directory.
static void set_death_signal(int number) {
  int current = 0;
  if (prctl(PR_GET_PDEATHSIG, &current) == 0 && current)
    prctl(PR_SET_PDEATHSIG, number);
}

static NpucError *run_request(Session *session, Arena *arena, const Request *request,
                              Failure *failure) {
  int answer = memfd_create("npuc-answer", MFD_CLOEXEC);
  if (request->dumps_streams)
    set_death_signal(SIGTERM);
  const char *dump = NULL;
  NpucError *error = NULL;
  NpucError *lack = answer >= 0 && request->dumps_streams
                        ? scratch_directory_create(arena, "npu-rpc", &dump)
                        : NULL;
  if (answer < 0)
    *failure = system_failure(arena, "create a temporary file");
  else if (lack)
    *failure =
        (Failure){RPC_REFUSED, arena_printf(arena, "the server %s", npuc_error_message(lack))};
  else
    error = supervise(session, arena, request, dump, answer, failure);
  npuc_error_free(lack);
  if (dump && !error)
    error = hand_over_dump(session, dump);
  if (dump)
    scratch_directory_remove(dump);
  if (request->dumps_streams)
    set_death_signal(SIGKILL);
  if (!error && !failure->cause)
    error = send_contents(session, answer);
  if (answer >= 0)
    close(answer);
  return error;
}

static NpucError *send_failure(Channel *channel, RpcOutcome outcome, const char *cause) {
  return channel_send(channel, (Frame){FRAME_FAILED, .outcome = outcome, .text = cause});
}

static NpucError *serve_job(Session *session, Arena *arena) {
  // A client may be idle between jobs for as long as it likes.
  while (poll(&(struct pollfd){session->channel.input, POLLIN, 0}, 1, -1) < 0 && errno == EINTR)
    ;
  Frame frame;
  NpucError *error = channel_receive(&session->channel, arena, &frame);
  if (error)
    return error;
  if (frame.type != FRAME_JOB)
    return error_new("a frame of type %d came in place of a job", (int)frame.type);
  session->last_sign_ns = clock_nanoseconds();
  Failure failure = {0};
  error = session_gather(session, arena, &frame.request, &failure);
  if (!error && !failure.cause)
    error = run_request(session, arena, &frame.request, &failure);
  if (error)
    return error;
  return failure.cause ? send_failure(&session->channel, failure.outcome, failure.cause)
                       : channel_send(&session->channel, (Frame){.type = FRAME_DONE});
}

// That the client has left is no error. Of any other, it is told.
static NpucError *end_session(Channel *channel, NpucError *error) {
  if (channel->has_ended) {
    npuc_error_free(error);
    return NULL;
  }
  channel->silence_seconds = 1;
  npuc_error_free(send_failure(channel, RPC_LOST, npuc_error_message(error)));
  return error;
}

NpucError *session_serve(RpcServer *server, int input, int output) {
  Session session = {.server = server,
                     .channel = {input, output, .silence_seconds = server->silence_seconds},
                     .buffer = malloc(RPC_PIECE_BYTES)};
  NpucError *error = session.buffer ? channel_send(&session.channel,
                                                   (Frame){FRAME_DEVICE, .device = server->device})
                                    : error_new("out of memory");
  while (!error) {
    Arena arena = {0};
    error = serve_job(&session, &arena);
    arena_free(&arena);
  }
  session_drop_blobs(&session);
  free(session.buffer);
  return end_session(&session.channel, error);
}

NpucError *rpc_serve(RpcServer *server, int input, int output) {
  Channel channel = {input, output, .silence_seconds = server->silence_seconds};
  Greeting greeting = greeting_create(false, (Digest){0});
  NpucError *error = channel_write(&channel, &greeting, sizeof greeting);
  if (!error)
    error = channel_read(&channel, &greeting, sizeof greeting);
  if (!error)
    error = greeting_check(&greeting, "client");
  return error ? end_session(&channel, error) : session_serve(server, input, output);
}
