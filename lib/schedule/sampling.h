// Sampling points: the places where a rule or a template lets a tuner decide.
#pragma once

#include "ir/ir.h"
#include "tuning_db/decisions.h"

typedef struct {
  const char *name; // stable within a kernel
  IntList values;   // two or more, all distinct; the first is the default
  int64_t chosen;
} SamplingPoint;
typedef VEC(SamplingPoint) SamplingPoints;

typedef struct {
  Decisions decisions;
  // Unless it is NULL, it gives the position of a value for each point that has no decision.
  int (*pick)(void *data, const SamplingPoint *point);
  void *data;
  SamplingPoints points; // those met so far
  Map names;             // of those points
} Sampler;

// What was decided for the point, if that is among the values; otherwise `usual`. A name that was
// met before gets a number. Without a sampler it is always `usual`.
int64_t sampler_choose(Sampler *sampler, Arena *arena, const char *name, int64_t usual,
                       IntList others);

// The sizes worth trying for the parts of `extent`, from 1 up to `most`: its divisors, the powers
// of two, and those that cut it into a few nearly equal parts.
IntList part_sizes(Arena *arena, int64_t extent, int64_t most);
