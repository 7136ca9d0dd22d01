// Tunes a model's schedules by measuring them. See docs/tuning/README.md.
//
// The library prints nothing. It compiles and measures in child processes, so SIGCHLD must not be
// ignored, and the program npu-rpc must be installed beside it unless all devices are remote.
#ifndef NPUC_TUNER_H
#define NPUC_TUNER_H

#include "npuc/compiler.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  NPUC_TUNE_MODEL = 0,  // a cost model, which learns from each trial, chooses the next
  NPUC_TUNE_RANDOM = 1, // chance does
} NpucTuneStrategy;

// It may gain fields at its end in later releases.
typedef struct {
  const char *activity; // such as "searching"
  double seconds;       // since the start
  uint64_t trials;      // in this run
  // The default's cost over the tuned model's: as the trials so far suggest, and as the latest
  // comparison of the whole model has shown.
  double estimated_speedup, confirmed_speedup;
} NpucTuneProgress;

// Zero is each field's default, but one of `budget_seconds` and `max_trials` is needed. The names
// beside the fields are the flags of npu-tune.
typedef struct {
  size_t struct_size;    // sizeof(NpucTuneOptions), which lets later releases add fields
  double budget_seconds; // --budget
  uint64_t max_trials;   // --trials
  size_t threads;        // --threads
  uint64_t seed;         // --seed
  NpucTuneStrategy strategy;
  const char *const *remotes; // --remote
  size_t remote_count;
  const char *remote_token;  // for tcp://; NULL takes $NPUC_RPC_TOKEN or $NPUC_RPC_TOKEN_FILE
  const char *const *inputs; // --input: each is "[NAME=]FILE"
  size_t input_count;
  const char *device;        // --device
  size_t shard, shard_count; // --shard, which counts from 1

  // Called a few times a second at most, in the thread that tunes. Its argument lasts until it
  // returns.
  void (*progress)(const NpucTuneProgress *progress, void *user_data);
  void *user_data;
  // A signal handler or another thread may make this nonzero. Tuning then ends soon, and without an
  // error.
  const volatile int *stop;
} NpucTuneOptions;

// Tunes the model, and appends what it measures to the database, which it creates if need be. A run
// continues from the records that are there. `compile_options` may be NULL; its warning handler
// gets the tuner's warnings too.
//
// `*json` is the object that `npu-tune --json` prints. A run that fails once it has opened the
// devices and the database has one too; after an earlier error it is NULL. The caller releases it
// with free(). `json` may be NULL.
NPUC_MUST_USE NpucError *npuc_tune(const char *model_path, const char *database_path,
                                   const NpucCompileOptions *compile_options,
                                   const NpucTuneOptions *options, char **json);

#ifdef __cplusplus
}
#endif

#endif
