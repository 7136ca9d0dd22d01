// Does jobs in a server, npu-rpc, on this machine or another. See docs/remote.md.
//
// A client serves one thread at a time. It outlives a crash, a time-out and a lost connection: the
// next job connects again if it must.
#pragma once

#include "runtime/inspect.h"
#include "runtime/job.h"

typedef struct RpcClient RpcClient;

// Zero is each field's default.
typedef struct {
  const char *token; // for tcp://; NULL takes $NPUC_RPC_TOKEN or $NPUC_RPC_TOKEN_FILE
  // Asked ten times a second while the client waits. True abandons the job, as RPC_LOST.
  bool (*should_stop)(void *context);
  void *context;
} RpcOptions;

typedef struct {
  const char *release;      // of npuc
  const char *architecture; // "x86_64", "aarch64" or "riscv64"
  const char *processor;    // its model's name, or ""
  const char *features;     // of the CPU, in LLVM's names, such as "avx2,fma"
  size_t cores;             // that the server may use
  bool is_emulated;         // so its times say nothing of performance
} RpcDevice;

typedef enum {
  RPC_DONE = 0,
  RPC_REFUSED = 1,   // an ordinary error, as a local run would give
  RPC_CRASHED = 2,   // the process that did the job died, or its results are damaged
  RPC_TIMED_OUT = 3, // it passed the job's `timeout_ms`, and was killed
  RPC_LOST = 4,      // the connection or the server failed, which says nothing of the artifact
  RPC_GARBLED = 5,   // the server broke the protocol, so another attempt is of no use; never sent
} RpcOutcome;

// `url` is tcp://HOST:PORT, ssh://[USER@]HOST[:PORT][/PROGRAM] or exec:COMMAND. NULL starts a
// server of its own on this machine, which keeps nothing on disk. `options` may be NULL. On failure
// `*client` is NULL.
NPUC_MUST_USE NpucError *rpc_connect(const char *url, const RpcOptions *options,
                                     RpcClient **client);
// Accepts NULL.
void rpc_close(RpcClient *client);

// NULL if the URL is well formed. It connects to nothing.
NPUC_MUST_USE NpucError *rpc_check_url(const char *url);

// The client owns it.
const RpcDevice *rpc_device(const RpcClient *client);
// All that the client has written to its servers.
uint64_t rpc_bytes_sent(const RpcClient *client);

// As job_run, for entry points of models from model_inspect. Outputs that a kernel does not write
// hold bytes of 0xA5. `outcome` may be NULL; it is RPC_DONE exactly when there is no error.
NPUC_MUST_USE NpucError *rpc_run(RpcClient *client, Arena *arena, const Job *job,
                                 JobResult *results, RpcOutcome *outcome);
