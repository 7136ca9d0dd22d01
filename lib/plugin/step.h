// What the steps and schedules of npuc/step.h are.
#pragma once

#include "npuc/step.h"
#include "schedule/recorder.h"

typedef struct {
  const char *name;
  NpucAttributeKind kind;
  int64_t integer;
  IntList integers;
  double real;
  const char *text;
} StepAttribute;

struct NpucStep {
  Arena arena; // unused by a step that lives in a schedule's arena
  const char *kind;
  NameList inputs, outputs;
  VEC(StepAttribute) attributes;
};

struct NpucSchedule {
  Schedule *state;
  // A program's schedule has these two.
  Recorder *recorder;
  VEC(const NpucStep *) trace;
  Map points; // name -> its schedule.sample in the script
  // One that a plugin's primitive is given has this.
  NameList results;
};

// The public form of a step that came from step_read, with `outputs`. It lives in the arena.
const NpucStep *step_publish(Arena *arena, const Primitive *primitive, const Step *step,
                             NameList outputs);
// The reverse. Refuses a step that does not fit the primitive.
bool step_convert(Schedule *schedule, const Primitive *primitive, const NpucStep *given,
                  Step *step);

// Applies a step that came from step_read, and adds it to the trace if there is one. NULL after a
// refusal.
const NpucStep *schedule_take_step(NpucSchedule *schedule, const Primitive *primitive, Step *step);
