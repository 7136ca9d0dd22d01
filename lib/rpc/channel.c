#include "rpc/channel.h"

#include "support/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 100 };

NpucError *channel_blame(Channel *channel, NpucError *fault) {
  channel->is_garbled |= fault != NULL;
  return fault;
}

// It counts polls and not the clock, so that the time for which this process was suspended is not
// held against the other side.
NpucError *channel_wait(Channel *channel, int descriptor, short events) {
  for (int64_t waited_ms = 0; waited_ms < channel->silence_seconds * INT64_C(1000);) {
    if (channel->should_stop && channel->should_stop(channel->context))
      return error_new("interrupted");
    uint64_t start = clock_nanoseconds();
    int ready = poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, POLL_MS);
    if (ready > 0)
      return NULL;
    if (ready < 0 && errno != EINTR)
      return error_new("cannot wait for the connection: %s", strerror(errno));
    int64_t elapsed_ms = (int64_t)((clock_nanoseconds() - start + 999999) / 1000000);
    waited_ms += elapsed_ms < POLL_MS ? elapsed_ms : POLL_MS;
  }
  return error_new("the other side has been silent for %d s", channel->silence_seconds);
}

// Takes what read or write has returned.
static NpucError *advance(Channel *channel, ssize_t count, size_t *done) {
  if (count > 0)
    *done += (size_t)count;
  if (count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN)))
    return NULL;
  channel->has_ended = !count || errno == EPIPE || errno == ECONNRESET;
  return channel->has_ended ? error_new("the connection was closed")
                            : error_new("the connection failed: %s", strerror(errno));
}

NpucError *channel_read(Channel *channel, void *bytes, size_t size) {
  NpucError *error = NULL;
  for (size_t done = 0; !error && done < size;) {
    error = channel_wait(channel, channel->input, POLLIN);
    if (!error)
      error = advance(channel, read(channel->input, (char *)bytes + done, size - done), &done);
  }
  return error;
}

NpucError *channel_write(Channel *channel, const void *bytes, size_t size) {
  NpucError *error = NULL;
  size_t done = 0;
  while (done < size && !error && !(error = channel_wait(channel, channel->output, POLLOUT))) {
    const char *rest = (const char *)bytes + done;
    ssize_t count = send(channel->output, rest, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno == ENOTSOCK)
      count = write(channel->output, rest, size - done);
    error = advance(channel, count, &done);
  }
  channel->sent_bytes += done;
  return error;
}

NpucError *channel_send(Channel *channel, Frame frame) {
  Arena arena = {0};
  Text encoded = {.arena = &arena};
  frame_encode(&encoded, frame);
  size_t size = frame.data ? frame.data_bytes : encoded.length;
  FrameHeader header = {frame.type, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX};
  NpucError *error = frame_check_header(header);
  if (!error)
    error = channel_write(channel, &header, sizeof header);
  if (!error)
    error = channel_write(channel, frame.data ? frame.data : text_string(&encoded), size);
  arena_free(&arena);
  return error;
}

NpucError *channel_receive(Channel *channel, Arena *arena, Frame *frame) {
  *frame = (Frame){0};
  FrameHeader header = {0};
  NpucError *error = channel_read(channel, &header, sizeof header);
  if (!error)
    error = channel_blame(channel, frame_check_header(header));
  if (error)
    return error;
  void *payload = arena_alloc(arena, header.bytes, 1);
  error = channel_read(channel, payload, header.bytes);
  return error ? error : channel_blame(channel, frame_decode(arena, header, payload, frame));
}

void socket_configure(int descriptor) {
  static const struct {
    int level, name, value;
  } settings[] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                  {SOL_SOCKET, SO_KEEPALIVE, 1},
                  {IPPROTO_TCP, TCP_KEEPIDLE, 60},
                  {IPPROTO_TCP, TCP_KEEPINTVL, 10}};
  for (int i = 0; i < COUNT_OF(settings); i++)
    setsockopt(descriptor, settings[i].level, settings[i].name, &settings[i].value, sizeof(int));
}
