// Matches the inputs that a user names on a command line with an entry point's signature.
#pragma once

#include "runtime/job.h"
#include "runtime/tensor_file.h"

typedef struct {
  const char *const *arguments; // each "[NAME=]FILE"
  int argument_count;
  const char *entry_name; // NULL: the first entry point that the inputs fit
  bool random;            // seeded values for inputs that are not given and have no default
} FeedRequest;

// All that a run needs.
typedef struct {
  const NpucEntry *entry;
  NpucInput *inputs;
  NpucOutput *outputs;
  Tensor *output_tensors; // the same memory as `outputs`
  TensorNames seeded;     // the inputs that got seeded values
  TensorStore store;      // the caller shows its warnings, after a failure too
  Arena arena;
} Feed;

// The caller frees the feed, even after a failure.
NPUC_MUST_USE NpucError *feed_create(const NpucModel *model, const FeedRequest *request,
                                     Feed *feed);
void feed_free(Feed *feed);

// Gives `expected` a tensor for each output, from arguments of the form "[NAME=]FILE". If all go by
// name, an output may be left out, and its tensor is zeroed.
NPUC_MUST_USE NpucError *feed_read_expected(Feed *feed, const char *const *arguments, int count,
                                            Tensor *expected);

// After a run that succeeded, gives `output_tensors` their true shapes.
void feed_take_shapes(const Feed *feed, const JobResult *result);

// The error lists the entry points that exist.
NPUC_MUST_USE NpucError *feed_find_entry(const NpucModel *model, const char *name,
                                         const NpucEntry **entry);
