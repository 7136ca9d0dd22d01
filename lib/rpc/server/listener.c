// Clients over TCP. Until one has proved that it knows the token, it costs a slot in a table and no
// process, and nothing of it is read but its greeting.
#include "rpc/server/session.h"

#include "rpc/token.h"
#include "rpc/url.h"
#include "support/clock.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  MOST_STRANGERS = 256, // a further one takes the place of the oldest
  MOST_SESSIONS = 64,
  GREETING_SECONDS = 5,
  POLL_MS = 250,
};

typedef struct {
  int socket;
  uint64_t since_ns;
  Digest challenge;
  Greeting greeting;
  size_t received;
} Stranger;

typedef struct {
  RpcServer *server;
  int socket;
  Stranger strangers[MOST_STRANGERS]; // the oldest first
  int stranger_count, session_count;
} Door;

bool socket_address_is_loopback(const struct sockaddr_storage *address) {
  enum { LOOPBACK_NET = 127 };
  if (address->ss_family == AF_INET)
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == LOOPBACK_NET;
  static const uint8_t mapped_loopback[] = {[10] = 0xFF, 0xFF, LOOPBACK_NET};
  const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
  return memcmp(host, &in6addr_loopback, sizeof *host) == 0 ||
         memcmp(host, mapped_loopback, sizeof mapped_loopback) == 0;
}

static const char *address_text(Arena *arena, const struct sockaddr_storage *address) {
  char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";
  getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port,
              sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  return arena_printf(arena, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

// Returns -1 and sets errno on failure.
static int listen_at(const struct addrinfo *address) {
  int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0)
    return -1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
      listen(descriptor, SOMAXCONN) == 0)
    return descriptor;
  int code = errno;
  close(descriptor);
  errno = code;
  return -1;
}

static NpucError *open_socket(Arena *arena, const char *address, int *descriptor) {
  if (strncmp(address, "tcp://", strlen("tcp://")) == 0)
    address += strlen("tcp://");
  if (!address[strspn(address, "0123456789")])
    address = arena_printf(arena, ":%s", address);
  const char *host, *port;
  NpucError *error = address_parse(arena, address, &host, &port);
  if (error || !port)
    return error ? error : error_new("give PORT or HOST:PORT");
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
  int code = getaddrinfo(host ? host : "127.0.0.1", port, &hints, &found);
  if (code)
    return error_new("%s", gai_strerror(code));
  for (const struct addrinfo *next = found; next && *descriptor < 0; next = next->ai_next)
    *descriptor = listen_at(next);
  error = *descriptor < 0 ? error_new("%s", strerror(errno)) : NULL;
  freeaddrinfo(found);
  return error;
}

NpucError *rpc_listen(Arena *arena, const char *address, RpcListener *listener) {
  *listener = (RpcListener){.socket = -1};
  NpucError *error = open_socket(arena, address, &listener->socket);
  if (error)
    return error_wrap(error, "cannot listen on '%s'", address);
  struct sockaddr_storage bound = {0};
  getsockname(listener->socket, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
  listener->url = arena_printf(arena, "tcp://%s", address_text(arena, &bound));
  listener->is_loopback = socket_address_is_loopback(&bound);
  return NULL;
}

static void log_about(const Door *door, int descriptor, const char *message) {
  Arena arena = {0};
  struct sockaddr_storage peer = {0};
  getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
  door->server->log(arena_printf(&arena, "%s: %s", address_text(&arena, &peer), message));
  arena_free(&arena);
}

static void dismiss(Door *door, int index) {
  Stranger *stranger = &door->strangers[index];
  close(stranger->socket);
  memmove(stranger, stranger + 1, (size_t)(--door->stranger_count - index) * sizeof *stranger);
}

// A new socket has room for so few bytes, so this does not wait.
static void turn_away(const Door *door, int descriptor, const char *cause) {
  log_about(door, descriptor, cause);
  Channel channel = {descriptor, descriptor, .silence_seconds = 1};
  npuc_error_free(
      channel_send(&channel, (Frame){FRAME_FAILED, .outcome = RPC_LOST, .text = cause}));
}

static _Noreturn void be_session(Door *door, int descriptor) {
  close(door->socket);
  for (int i = 0; i < door->stranger_count; i++)
    if (door->strangers[i].socket != descriptor)
      close(door->strangers[i].socket);
  NpucError *error = session_serve(door->server, descriptor, descriptor);
  if (error)
    log_about(door, descriptor, npuc_error_message(error));
  _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

// NULL, or why not.
static const char *admit(Door *door, const Stranger *stranger) {
  Greeting right = greeting_create(false, token_proof(door->server->token, &stranger->challenge));
  if (!digests_equal(&right.value, &stranger->greeting.value))
    return "the token is wrong";
  if (memcmp(&right, &stranger->greeting, offsetof(Greeting, value)) != 0)
    return "the client speaks another version of the protocol";
  if (door->session_count == MOST_SESSIONS)
    return "the server has too many clients";
  pid_t session = session_fork();
  if (session == 0)
    be_session(door, stranger->socket);
  door->session_count += session > 0;
  return session > 0 ? NULL : "the server cannot start a process";
}

// False when it is a stranger no more.
static bool hear(Door *door, Stranger *stranger) {
  ssize_t count = read(stranger->socket, (char *)&stranger->greeting + stranger->received,
                       sizeof stranger->greeting - stranger->received);
  if (count <= 0)
    return count < 0 && (errno == EINTR || errno == EAGAIN);
  stranger->received += (size_t)count;
  if (stranger->received < sizeof stranger->greeting)
    return true;
  const char *objection = admit(door, stranger);
  if (objection)
    turn_away(door, stranger->socket, objection);
  return false;
}

static NpucError *welcome(Door *door) {
  int descriptor = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
  bool is_exhausted =
      descriptor < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM);
  if (door->stranger_count == MOST_STRANGERS || (is_exhausted && door->stranger_count))
    dismiss(door, 0);
  else if (is_exhausted)
    poll(NULL, 0, POLL_MS);
  if (descriptor < 0)
    return NULL;
  socket_configure(descriptor);
  Stranger *stranger = &door->strangers[door->stranger_count++];
  *stranger = (Stranger){.socket = descriptor, .since_ns = clock_nanoseconds()};
  NpucError *error = random_digest(&stranger->challenge);
  Greeting greeting = greeting_create(true, stranger->challenge);
  if (error || send(descriptor, &greeting, sizeof greeting, MSG_NOSIGNAL) != sizeof greeting)
    dismiss(door, door->stranger_count - 1);
  return error;
}

static NpucError *attend(Door *door) {
  struct pollfd watched[MOST_STRANGERS + 1];
  int count = door->stranger_count;
  for (int i = 0; i <= count; i++)
    watched[i] = (struct pollfd){i < count ? door->strangers[i].socket : door->socket, POLLIN, 0};
  if (poll(watched, (nfds_t)count + 1, count || door->session_count ? POLL_MS : -1) < 0)
    return errno == EINTR ? NULL : error_new("cannot wait for clients: %s", strerror(errno));
  while (waitpid(-1, NULL, WNOHANG) > 0)
    door->session_count -= door->session_count > 0;
  int seconds = door->server->silence_seconds;
  uint64_t allowed_ns =
      (uint64_t)(seconds < GREETING_SECONDS ? seconds : GREETING_SECONDS) * 1000000000;
  for (int i = count - 1; i >= 0; i--) {
    Stranger *stranger = &door->strangers[i];
    if ((watched[i].revents && !hear(door, stranger)) ||
        clock_nanoseconds() - stranger->since_ns > allowed_ns)
      dismiss(door, i);
  }
  return watched[count].revents ? welcome(door) : NULL;
}

NpucError *rpc_accept_clients(RpcServer *server, const RpcListener *listener) {
  Door door = {.server = server, .socket = listener->socket};
  NpucError *error = NULL;
  while (!error)
    error = attend(&door);
  while (door.stranger_count)
    dismiss(&door, 0);
  return error;
}
