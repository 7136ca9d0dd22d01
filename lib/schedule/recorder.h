// Writing a script while applying it, so that whoever writes it can look at each step's result.
#pragma once

#include "schedule/schedule.h"

#include <setjmp.h>

typedef struct {
  Schedule schedule; // on a copy of the kernel
  Builder script;
  Map stage_handles, loop_handles; // name -> SSA value
  jmp_buf *escape;                 // if set, where `record` goes with a refusal
  bool notes_points;               // a rule's sampling points go into the script too
} Recorder;

// NAMES("i", "j") and NUMBERS(4, 8) last until the end of the enclosing block.
#define NAMES(...)                                                                                 \
  ((NameList){.items = (const char *[]){__VA_ARGS__},                                              \
              .count = COUNT_OF(((const char *[]){__VA_ARGS__}))})
#define NUMBERS(...)                                                                               \
  ((IntList){.items = (int64_t[]){__VA_ARGS__}, .count = COUNT_OF(((int64_t[]){__VA_ARGS__}))})

// Puts an empty script after the kernel. False, and no script, when it cannot be scheduled.
bool recorder_open(Recorder *recorder, const Builder *builder, MlirOperation kernel);
// Leaves the script where it is.
void recorder_close(Recorder *recorder);
static inline MlirOperation recorder_script(const Recorder *recorder) {
  return mlirBlockGetParentOperation(recorder->script.block);
}

// Applies a step and, unless it is refused, appends it. Its loops must come from earlier steps.
bool recorder_try(Recorder *recorder, const char *primitive, Step *step);
// The same for a step that the caller knows to be legal. Returns its results.
NameList record(Recorder *recorder, const char *primitive, Step step);
// Appends a step that has been applied.
void recorder_append(Recorder *recorder, const StepDef *def, const Step *step);
// Appends a schedule.sample, with a result if `is_used`.
MlirOperation recorder_append_point(Recorder *recorder, const char *name, IntList values,
                                    bool is_used);

//===--- A rule's sampling points ---===//
//
// Each is called "STAGE.WHAT", and gives `usual` unless a tuner has decided otherwise.

static inline bool is_sampling(const Recorder *recorder) { return recorder->schedule.sampler; }
int64_t sample(Recorder *recorder, const char *stage, const char *what, int64_t usual,
               IntList others);
bool sample_flag(Recorder *recorder, const char *stage, const char *what, bool usual);
// Any number from `least` to `most`.
int64_t sample_range(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                     int64_t least, int64_t most);
// A power of two from `least`, which is one, to `most`.
int64_t sample_power(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                     int64_t least, int64_t most);
// Ends the draw with a refusal, where decisions have left a rule no way on.
_Noreturn void refuse_decisions(Recorder *recorder, const char *why);
// One of part_sizes.
int64_t sample_size(Recorder *recorder, const char *stage, const char *what, int64_t usual,
                    int64_t extent, int64_t most);
