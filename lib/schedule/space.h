// The schedules that a kernel may have, as a tuner sees them.
//
// A kernel's space is its script, if it has one, and otherwise the target's rules. Kernels are
// taken at LEVEL_NESTS, in their module.
#pragma once

#include "ir/builder.h"
#include "schedule/sampling.h"
#include "target/target.h"

typedef struct {
  SamplingPoints points;   // in the order met; later ones may depend on earlier ones
  const char *script;      // `schedule.script @kernel {...}` with no open point; NULL if refused
  const char *refusal;     // NULL unless it was
  MlirOperation scheduled; // the kernel after the script, in no module; null if refused
} Candidate;

// Whether the op is a function with stages that have not been scheduled yet.
bool space_exists(Arena *arena, MlirOperation kernel);
// No decisions give the default schedule, and a decision that is not among a point's values gives
// that point's default. Everything is allocated in the builder's arena, so give each draw a builder
// of its own. The module stays as it is, but for intrinsics that the script names.
Candidate space_draw(const Builder *builder, MlirOperation kernel, const Target *target,
                     Decisions decisions);
// The same with a sampler that has met no point yet, and that may pick values as points come up.
Candidate space_sample(const Builder *builder, MlirOperation kernel, const Target *target,
                       Sampler sampler);
// Destroys `scheduled`.
void candidate_free(Candidate *candidate);

// Makes a candidate's text the kernel's script, in place of any that it has. Returns NULL, or why
// the text does not apply to the kernel, and then changes nothing. It emits no diagnostic.
const char *space_set_script(const Builder *builder, MlirOperation kernel, const char *text);
bool kernel_has_script(Arena *arena, MlirOperation kernel);
// Whether the kernel has a script that leaves nothing to decide.
bool kernel_has_closed_script(Arena *arena, MlirOperation kernel);

// Sixteen hexadecimal digits, the same in every run.
const char *text_key(Arena *arena, Text text);
// A kernel's key covers its structure and its
// reducers, but neither its name nor the values of weights.
const char *kernel_key(Arena *arena, MlirOperation kernel);
// The target's name, a dash, and such a hash of its identity. Compare two with tuning_same_target.
const char *target_key(Arena *arena, const Target *target);

//===--- Algorithms ---===//
//
// How an operator is computed is decided before there are kernels. Such a point is named by a key
// of the operator's structure. For a convolution 0 is the direct method, and 10 * height + width is
// Winograd's with that tile. In a database it is a record with that key in the kernel's place, no
// script, and the one decision ALGORITHM_DECISION.

#define ALGORITHM_DECISION "algorithm"

typedef struct {
  SamplingPoint point;
  const char *nodes; // the names of the first such operator, as location_names gives them
} AlgorithmPoint;
typedef VEC(AlgorithmPoint) AlgorithmPoints;

// Before the graph passes. They then take these decisions, which may be none, and note their
// points.
void module_decide_algorithms(MlirOperation module, Decisions decisions);
bool module_decides_algorithms(MlirOperation module);
// After them: the points that they have noted, each once.
AlgorithmPoints module_algorithm_points(Arena *arena, MlirOperation module);
// Removes the decisions and the points.
void module_forget_algorithms(MlirOperation module);
// For those passes. `others` may hold `usual`.
int64_t sample_algorithm(Arena *arena, MlirOperation op, const char *key, int64_t usual,
                         IntList others);
