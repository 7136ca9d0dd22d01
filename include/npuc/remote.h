// Running a model on another machine, in its npu-rpc. See docs/remote.md.
#ifndef NPUC_REMOTE_H
#define NPUC_REMOTE_H

#include "npuc/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// Zero is each field's default.
typedef struct {
  size_t struct_size;  // lets later releases add fields
  const char *token;   // for tcp://; NULL takes $NPUC_RPC_TOKEN or $NPUC_RPC_TOKEN_FILE
  const char *driver;  // the path of an NPU's driver on the device; NULL means the simulator
  uint64_t timeout_ms; // for each call, without its transfers; 0 means no limit
} NpucRemoteOptions;

// As npuc_model_load, for an artifact of any architecture whose instances are to run in the server
// at `url`: ssh://[USER@]HOST[:PORT][/PROGRAM], tcp://HOST:PORT or exec:COMMAND. It connects at
// once. `options` may be NULL.
//
// The calls of npuc/runtime.h then work as ever, with these differences. Each run is a new process
// on the device, so only npuc_instance_bench gives times of warm runs. A model's instances run one
// at a time. A crash, a time-out or a lost connection is an error, after which the instance may run
// again. A GPU's name lives as long as the instance.
NPUC_MUST_USE NpucError *npuc_model_load_remote(const char *path, const char *url,
                                                const NpucRemoteOptions *options,
                                                NpucModel **model);

#ifdef __cplusplus
}
#endif

#endif
