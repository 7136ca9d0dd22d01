// A client's way to its server, from dialling or starting it to the end of the greetings.
#pragma once

#include "rpc/channel.h"
#include "rpc/url.h"

#include <sys/types.h>

typedef struct {
  Channel channel;
  pid_t owner; // the process that opened it; 0 while it is closed
  pid_t child; // the command that leads to the server, or 0
} Connection;

// The caller has set the channel's time-out. `token` may be NULL, as in RpcOptions. The device's
// strings live in the arena. After a failure the connection is closed.
NPUC_MUST_USE NpucError *connection_open(Connection *connection, Arena *arena,
                                         const Endpoint *endpoint, const char *token,
                                         RpcDevice *device);

// Adds to `cause`, which may be NULL, how the command ended. In a process that was forked from the
// owner, it leaves the owner's connection alone.
NPUC_MUST_USE NpucError *connection_close(Connection *connection, NpucError *cause);
