// What the parts of the server share while they serve one client.
#pragma once

#include "rpc/channel.h"
#include "rpc/server/server.h"

// A blob, put together in a file without a name.
typedef struct {
  Digest identity; // of its list of pieces
  int descriptor;  // -1 until it exists, and once it is given away
  size_t bytes;
} Assembled;

typedef struct {
  RpcServer *server;
  Channel channel;
  uint64_t last_sign_ns; // of life
  // Those of the latest job, from malloc. The next one often has the same.
  Assembled *blobs;
  size_t blob_count;
  uint8_t *buffer; // of RPC_PIECE_BYTES
} Session;

// In these, an error that is returned ends the session, and a Failure only the job.
typedef struct {
  RpcOutcome outcome;
  const char *cause;
} Failure;

// After the greetings (session.c).
NPUC_MUST_USE NpucError *session_serve(RpcServer *server, int input, int output);
// Tells the client that the server is alive, unless it has just done so.
NPUC_MUST_USE NpucError *session_keep_alive(Session *session);
// As fork_dependent, for a child that ends tidily when it is told to.
pid_t session_fork(void);

// Makes the request's blobs the session's, asking for the pieces that it lacks (upload.c).
NPUC_MUST_USE NpucError *session_gather(Session *session, Arena *arena, const Request *request,
                                        Failure *failure);
void session_drop_blobs(Session *session);

enum { WORKER_REFUSED = 113 };

// Does the job, writes its data or else the cause of its refusal to `answer`, and exits (worker.c).
_Noreturn void worker_run(const Session *session, const Request *request,
                          const char *dump_directory, int answer);
