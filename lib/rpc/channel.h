// Frames over a socket or a pair of pipes. No call waits longer than the time-out without progress.
#pragma once

#include "rpc/protocol.h"

enum { RPC_DEFAULT_SILENCE_SECONDS = 60, RPC_MOST_SILENCE_SECONDS = 86400 };

typedef struct {
  int input, output; // sockets, or descriptors that do not block
  int silence_seconds;
  bool (*should_stop)(void *context); // may be NULL
  void *context;
  uint64_t sent_bytes;
  bool has_ended;  // the other side has closed it
  bool is_garbled; // the other side has broken the protocol
} Channel;

// Returns `fault`, which may be NULL, and notes that it is a breach of the protocol.
NPUC_MUST_USE NpucError *channel_blame(Channel *channel, NpucError *fault);

// Waits until the descriptor has one of poll's `events`.
NPUC_MUST_USE NpucError *channel_wait(Channel *channel, int descriptor, short events);

NPUC_MUST_USE NpucError *channel_read(Channel *channel, void *bytes, size_t size);
NPUC_MUST_USE NpucError *channel_write(Channel *channel, const void *bytes, size_t size);

NPUC_MUST_USE NpucError *channel_send(Channel *channel, Frame frame);
// The frame lives in the arena.
NPUC_MUST_USE NpucError *channel_receive(Channel *channel, Arena *arena, Frame *frame);

// Sends small frames at once, and notices a peer that has vanished while nothing is being sent.
void socket_configure(int descriptor);
