// Estimates of a convolution's time on one core, by each of the ways to compute it.
#pragma once

#include "dialects/graph/geometry.h"
#include "target/target.h"

// An f32 convolution without groups.
typedef struct {
  int64_t batch, inputs, outputs; // the last two are channels
  Window window;
  double cached_share; // of the network's weights; 0 if it is not known
} ConvolutionSize;

typedef struct {
  int64_t tile[2];
  double cycles; // infinite where the method does not apply
} WinogradChoice;

ConvolutionSize convolution_size(Arena *arena, MlirOperation conv);
// How much of its weights stays in the cache behind L2 from one run to the next.
double cached_share_of_weights(const Target *target, MlirOperation function);
// The same convolution without strides: each phase of the input becomes channels of its own, and
// the window is filled up with zeros to whole strides.
ConvolutionSize without_strides(const ConvolutionSize *size);

int64_t float_lanes(const Target *target);
double direct_cycles(const Target *target, const ConvolutionSize *size);
// A strided convolution is taken without_strides.
// The method also counts as not applying where it gains too little to repay its memory and its
// errors.
WinogradChoice best_winograd(const Target *target, const ConvolutionSize *size);
// Every tile with which the method applies, whatever it gains.
typedef VEC(WinogradChoice) WinogradChoices;
WinogradChoices winograd_choices(Arena *arena, const Target *target, const ConvolutionSize *size);
double least_cycles(const Target *target, const ConvolutionSize *size, bool may_use_winograd);
// Of a copy of the input, and of one more pass over the result.
double copying_cycles(const Target *target, const ConvolutionSize *size);
double moving_cycles(const Target *target, const ConvolutionSize *size);
