#include "rpc/connection.h"

#include "rpc/token.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_WAIT_MS = 2000, MOST_BANNER_BYTES = 64 << 10 };

static NpucError *dial_address(Channel *channel, const struct addrinfo *address) {
  int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0)
    return error_new("%s", strerror(errno));
  int code = connect(descriptor, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
  NpucError *error = code == EINPROGRESS ? channel_wait(channel, descriptor, POLLOUT) : NULL;
  if (!error && code == EINPROGRESS)
    getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
  if (!error && code)
    error = error_new("%s%s", strerror(code),
                      code == ECONNREFUSED ? "; is npu-rpc --listen running there?" : "");
  if (error) {
    close(descriptor);
    return error;
  }
  socket_configure(descriptor);
  channel->input = channel->output = descriptor;
  return NULL;
}

static NpucError *dial(Channel *channel, const Endpoint *endpoint) {
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
  int code = getaddrinfo(endpoint->host, endpoint->port, &hints, &found);
  if (code)
    return error_new("cannot find the host: %s", gai_strerror(code));
  NpucError *error = dial_address(channel, found);
  for (const struct addrinfo *next = found->ai_next; error && next; next = next->ai_next) {
    npuc_error_free(error);
    error = dial_address(channel, next);
  }
  freeaddrinfo(found);
  return error_wrap(error, "cannot connect");
}

// Returns 0 or an errno value. Outside the terminal's process group, Ctrl-C does not reach it.
static int spawn(const Endpoint *endpoint, int descriptor, pid_t *child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t none, ignored;
  sigemptyset(&none);
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  sigaddset(&ignored, SIGCHLD);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, descriptor, STDOUT_FILENO);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (endpoint->needs_terminal ? 0 : POSIX_SPAWN_SETPGROUP));
  int code = posix_spawnp(child, endpoint->arguments[0], &actions, &attributes,
                          (char *const *)endpoint->arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

// On a socket, since writing to a broken pipe would raise a signal in the caller.
static NpucError *start_command(Connection *connection, const Endpoint *endpoint) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return error_new("cannot create a socket: %s", strerror(errno));
  int code = spawn(endpoint, ends[1], &connection->child);
  close(ends[1]);
  if (code) {
    close(ends[0]);
    return error_new("cannot start '%s': %s", endpoint->arguments[0], strerror(code));
  }
  connection->channel.input = connection->channel.output = ends[0];
  return NULL;
}

// A login script may print something before the server starts.
static NpucError *read_greeting(Channel *channel, size_t most_skipped, Greeting *greeting) {
  enum { MAGIC_BYTES = sizeof greeting->magic };
  char *magic = greeting->magic;
  NpucError *error = channel_read(channel, magic, MAGIC_BYTES);
  for (size_t skipped = 0; !error && memcmp(magic, RPC_MAGIC, MAGIC_BYTES) != 0; skipped++) {
    if (skipped == most_skipped)
      return channel_blame(channel, greeting_check(greeting, "server"));
    memmove(magic, magic + 1, MAGIC_BYTES - 1);
    error = channel_read(channel, magic + MAGIC_BYTES - 1, 1);
  }
  if (!error)
    error = channel_read(channel, (char *)greeting + MAGIC_BYTES, sizeof *greeting - MAGIC_BYTES);
  return error ? error_wrap(error, "no npu-rpc answers")
               : channel_blame(channel, greeting_check(greeting, "server"));
}

static NpucError *prove(Arena *arena, const char *token, const Digest *challenge, Digest *proof) {
  NpucError *error = token ? NULL : token_find(arena, NULL, &token);
  if (error)
    return error;
  if (!token)
    return error_new("the server needs its token; set NPUC_RPC_TOKEN to it, or "
                     "NPUC_RPC_TOKEN_FILE to a file that holds it");
  *proof = token_proof(token, challenge);
  return NULL;
}

static NpucError *greet(Connection *connection, Arena *arena, const char *token,
                        RpcDevice *device) {
  Channel *channel = &connection->channel;
  Greeting theirs = {0}, ours = greeting_create(false, (Digest){0});
  Frame frame = {0};
  NpucError *error = read_greeting(channel, connection->child ? MOST_BANNER_BYTES : 0, &theirs);
  if (!error && theirs.needs_token)
    error = prove(arena, token, &theirs.value, &ours.value);
  if (!error)
    error = channel_write(channel, &ours, sizeof ours);
  if (!error)
    error = channel_receive(channel, arena, &frame);
  if (error)
    return error;
  if (frame.type == FRAME_FAILED)
    return error_new("%s", frame.text);
  if (frame.type != FRAME_DEVICE)
    return channel_blame(channel, error_new("the server is out of step"));
  *device = frame.device;
  return NULL;
}

NpucError *connection_open(Connection *connection, Arena *arena, const Endpoint *endpoint,
                           const char *token, RpcDevice *device) {
  connection->child = 0;
  connection->channel.has_ended = connection->channel.is_garbled = false;
  NpucError *error =
      endpoint->host ? dial(&connection->channel, endpoint) : start_command(connection, endpoint);
  if (error)
    return error;
  connection->owner = getpid();
  error = greet(connection, arena, token, device);
  return error ? connection_close(connection, error) : NULL;
}

// Gives the status of a command that has ended by itself, and otherwise 0.
static int end_command(pid_t child) {
  int status = 0;
  for (int waited_ms = 0; waited_ms < EXIT_WAIT_MS; waited_ms++) {
    if (waitpid(child, &status, WNOHANG) != 0)
      return status;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  kill(child, SIGKILL);
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
    ;
  return 0;
}

NpucError *connection_close(Connection *connection, NpucError *cause) {
  if (!connection->owner)
    return cause;
  bool is_ours = connection->owner == getpid();
  connection->owner = 0;
  // A forked process may hold the socket too.
  if (is_ours)
    shutdown(connection->channel.input, SHUT_RDWR);
  close(connection->channel.input);
  int status = is_ours && connection->child ? end_command(connection->child) : 0;
  if (!cause || !status || !connection->channel.has_ended)
    return cause;
  NpucError *error = error_new("%s; the command ended with %s %d", npuc_error_message(cause),
                               WIFSIGNALED(status) ? "signal" : "exit status",
                               WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
  npuc_error_free(cause);
  return error;
}
