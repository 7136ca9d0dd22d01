// Estimates of a convolution's time on one core, by each of the ways to compute it.
#pragma once

#include "dialects/graph/geometry.h"
#include "target/target.h"

// An f32 convolution without groups.
typedef struct {
  int64_t batch, inputs, outputs; // the last two are channels
  Window window;
} ConvolutionSize;

typedef struct {
  int64_t tile[2];
  double cycles; // infinite where the method does not apply
} WinogradChoice;

double direct_cycles(const Target *target, const ConvolutionSize *size);
// It also counts as not applying where it gains too little to repay its memory and its errors.
WinogradChoice best_winograd(const Target *target, const ConvolutionSize *size);
double least_cycles(const Target *target, const ConvolutionSize *size, bool may_use_winograd);
// Of one more pass over the result.
double moving_cycles(const Target *target, const ConvolutionSize *size);
