#include "passes/graph/convolution_cost.h"

#include "ops/winograd.h"
#include "support/integer.h"

#include <math.h>

// A network's weights outgrow the caches, so each run streams them from memory. Prefetching hides
// most of the shorter of that and the arithmetic.
static const double memory_bytes_per_cycle = 6, exposed_share = 0.3;

// What a transform spends on one vector of one point: two passes, and the trip through L2.
static const double input_cycles_per_point = 4, output_cycles_per_point = 4;

static const double cycles_to_move_a_vector = 4;

static const double least_speedup = 1.15, least_cycles_saved = 20000;

static double vectors(const Target *target, int64_t channels) {
  return (double)ceil_div(channels, max_i64(target->vector.bytes / (int64_t)sizeof(float), 1));
}

// Of `products` multiply-adds and `weights` elements for each pair of channels.
static double product_cycles(const Target *target, const ConvolutionSize *size, double products,
                             double weights) {
  double pairs = (double)size->inputs * vectors(target, size->outputs);
  double arithmetic = products * pairs / (double)target->vector.fma_units;
  double traffic = weights * pairs * (double)target->vector.bytes / memory_bytes_per_cycle;
  return fmax(arithmetic, traffic) + (exposed_share * fmin(arithmetic, traffic));
}

double direct_cycles(const Target *target, const ConvolutionSize *size) {
  double products = (double)size->batch, weights = 1;
  for (int i = 0; i < size->window.rank; i++) {
    WindowAxis axis = size->window.axes[i];
    products *= (double)axis.output * (double)axis.size;
    weights *= (double)axis.size;
  }
  return product_cycles(target, size, products, weights);
}

static double winograd_cycles(const Target *target, const ConvolutionSize *size,
                              const int64_t *tile) {
  double tiles = (double)size->batch, points = 1;
  for (int i = 0; i < 2; i++) {
    tiles *= (double)ceil_div(size->window.axes[i].output, tile[i]);
    points *= (double)(tile[i] + size->window.axes[i].size - 1);
  }
  return product_cycles(target, size, tiles * points, points) +
         (tiles * points *
          ((vectors(target, size->inputs) * input_cycles_per_point) +
           (vectors(target, size->outputs) * output_cycles_per_point)));
}

WinogradChoice best_winograd(const Target *target, const ConvolutionSize *size) {
  WinogradChoice best = {.cycles = INFINITY};
  const WindowAxis *axes = size->window.axes;
  if (size->window.rank != 2)
    return best;
  for (int i = 0; i < 2; i++)
    if (axes[i].stride != 1 || axes[i].dilation != 1)
      return best;
  for (int64_t height = 1; height + axes[0].size - 1 <= MOST_WINOGRAD_POINTS; height++)
    for (int64_t width = 1; width + axes[1].size - 1 <= MOST_WINOGRAD_POINTS; width++) {
      WinogradChoice choice = {.tile = {height, width}};
      choice.cycles = winograd_cycles(target, size, choice.tile);
      if (choice.cycles < best.cycles)
        best = choice;
    }
  if ((best.cycles * least_speedup) + least_cycles_saved >= direct_cycles(target, size))
    best.cycles = INFINITY;
  return best;
}

double least_cycles(const Target *target, const ConvolutionSize *size, bool may_use_winograd) {
  double direct = direct_cycles(target, size);
  return may_use_winograd ? fmin(direct, best_winograd(target, size).cycles) : direct;
}

double moving_cycles(const Target *target, const ConvolutionSize *size) {
  double cycles = (double)size->batch * vectors(target, size->outputs) * cycles_to_move_a_vector;
  for (int i = 0; i < size->window.rank; i++)
    cycles *= (double)size->window.axes[i].output;
  return cycles;
}
