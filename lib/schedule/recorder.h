// Writing a script while applying it, so that whoever writes it can look at each step's result.
#pragma once

#include "schedule/schedule.h"

typedef struct {
  Schedule schedule; // on a copy of the kernel
  Builder script;
  Map stage_handles, loop_handles; // name -> SSA value
} Recorder;

// NAMES("i", "j") and NUMBERS(4, 8) last until the end of the enclosing block.
#define NAMES(...)                                                                                 \
  ((NameList){.items = (const char *[]){__VA_ARGS__},                                              \
              .count = COUNT_OF(((const char *[]){__VA_ARGS__}))})
#define NUMBERS(...)                                                                               \
  ((IntList){.items = (int64_t[]){__VA_ARGS__}, .count = COUNT_OF(((int64_t[]){__VA_ARGS__}))})

// Puts an empty script after the kernel. False, and no script, when it cannot be scheduled.
bool recorder_open(Recorder *recorder, const Builder *builder, MlirOperation kernel);
void recorder_close(Recorder *recorder);

// Applies a step and, unless it is refused, appends it. Its loops must come from earlier steps.
bool recorder_try(Recorder *recorder, const char *primitive, Step *step);
// The same for a step that the caller knows to be legal. Returns its results.
NameList record(Recorder *recorder, const char *primitive, Step step);
// Appends a step that has been applied.
void recorder_append(Recorder *recorder, const StepDef *def, const Step *step);
