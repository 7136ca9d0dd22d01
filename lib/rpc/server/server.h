// The server, which npu-rpc is. It forks, so its process must have no other threads, and must
// ignore SIGPIPE and not SIGCHLD.
#pragma once

#include "rpc/server/cache.h"

#include <sys/socket.h>

typedef struct {
  RpcDevice device;
  PieceCache cache;
  int silence_seconds; // allowed in the middle of a frame or of an upload
  const char *token;   // for TCP
  void (*log)(const char *message);
} RpcServer;

// This machine. It notices an emulator that runs in user mode.
RpcDevice rpc_describe_device(Arena *arena);

// Serves one client, which needs no token, until it closes the connection.
NPUC_MUST_USE NpucError *rpc_serve(RpcServer *server, int input, int output);

typedef struct {
  int socket;
  const char *url;
  bool is_loopback;
} RpcListener;

// `address` is "PORT" or ":PORT", which mean loopback, or "HOST:PORT". Port 0 takes a free one.
NPUC_MUST_USE NpucError *rpc_listen(Arena *arena, const char *address, RpcListener *listener);
bool socket_address_is_loopback(const struct sockaddr_storage *address);

// Serves each client that knows the token, in a process of its own. Returns only with an error.
NPUC_MUST_USE NpucError *rpc_accept_clients(RpcServer *server, const RpcListener *listener);
