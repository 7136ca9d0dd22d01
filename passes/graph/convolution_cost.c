#include "passes/graph/convolution_cost.h"

#include "ops/winograd.h"
#include "passes/te/fold_limits.h"
#include "support/integer.h"

#include <math.h>

// Each run streams the weights, some from the cache behind L2 and the rest from memory. Prefetching
// hides most of the shorter of that and the arithmetic.
static const double cache_bytes_per_cycle = 12, memory_bytes_per_cycle = 4.5, exposed_share = 0.3;
static const double l2s_of_cached_weights = 16, usual_cached_share = 0.4;

// What a transform spends on one vector of one point: two passes, and the trip through L2.
static const double input_cycles_per_point = 5, output_cycles_per_point = 5;

static const double cycles_to_move_a_vector = 4;

static const double least_speedup = 1.15, least_cycles_saved = 20000;

ConvolutionSize convolution_size(Arena *arena, MlirOperation conv) {
  Node node = node_of(arena, conv);
  Shape weight = node_shape(&node, 1);
  return (ConvolutionSize){.batch = node_shape(&node, 0).dims[0],
                           .inputs = weight.dims[1],
                           .outputs = weight.dims[0],
                           .window = sliding_window(&node, weight.dims + 2)};
}

double cached_share_of_weights(const Target *target, MlirOperation function) {
  double bytes = 1;
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "arith.constant") && !shaped_type_problem(value_type(op_result(op, 0))))
      bytes += (double)shaped_type_bytes(value_type(op_result(op, 0)));
  return fmin(l2s_of_cached_weights * (double)target->cache.l2_bytes / bytes, 1);
}

ConvolutionSize without_strides(const ConvolutionSize *size) {
  ConvolutionSize plain = *size;
  for (int i = 0; i < size->window.rank; i++) {
    WindowAxis axis = size->window.axes[i];
    int64_t low = ceil_div(axis.low, axis.stride);
    int64_t taps = low + ceil_div(axis.size - axis.low, axis.stride);
    int64_t input = min_i64(ceil_div(axis.input, axis.stride), axis.output + taps - 1 - low);
    plain.window.axes[i] =
        (WindowAxis){input, axis.output, taps, 1, 1, low, axis.output + taps - 1 - low - input};
    plain.inputs *= axis.stride;
  }
  return plain;
}

int64_t float_lanes(const Target *target) {
  return max_i64(target->vector.bytes / (int64_t)sizeof(float), 1);
}

// The figures above are for vectors of up to 32 bytes. Cores with wider ones have wider caches too.
static double wideness(const Target *target) { return fmax((double)target->vector.bytes / 32, 1); }

static double vectors(const Target *target, int64_t channels) {
  return (double)ceil_div(channels, float_lanes(target));
}

// Of `products` multiply-adds and `weights` elements for each pair of channels.
static double product_cycles(const Target *target, const ConvolutionSize *size, double products,
                             double weights) {
  double pairs = (double)size->inputs * vectors(target, size->outputs);
  double arithmetic = products * pairs / (double)target->vector.fma_units;
  double cached = size->cached_share > 0 ? size->cached_share : usual_cached_share;
  double traffic = weights * pairs * (double)target->vector.bytes *
                   ((cached / (cache_bytes_per_cycle * wideness(target))) +
                    ((1 - cached) / memory_bytes_per_cycle));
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

static bool weight_would_fold(const Target *target, const ConvolutionSize *size,
                              const ConvolutionSize *plain, const int64_t *tile) {
  double before = (double)size->inputs * (double)size->outputs;
  double after =
      (double)plain->inputs * vectors(target, size->outputs) * (double)float_lanes(target);
  for (int i = 0; i < 2; i++) {
    before *= (double)size->window.axes[i].size;
    after *= (double)(tile[i] + plain->window.axes[i].size - 1);
  }
  return after <= (MAX_GROWTH * before) + FREE_ELEMENTS;
}

static bool suits_winograd(const ConvolutionSize *size) {
  if (size->window.rank != 2 || !size->inputs || !size->outputs)
    return false;
  for (int i = 0; i < 2; i++)
    if (size->window.axes[i].dilation != 1 ||
        size->window.axes[i].stride > size->window.axes[i].size)
      return false;
  ConvolutionSize plain = without_strides(size);
  return plain.window.axes[0].input >= 1 && plain.window.axes[1].input >= 1;
}

WinogradChoices winograd_choices(Arena *arena, const Target *target, const ConvolutionSize *size) {
  WinogradChoices choices = {0};
  if (!suits_winograd(size))
    return choices;
  ConvolutionSize plain = without_strides(size);
  const WindowAxis *axes = plain.window.axes;
  for (int64_t height = 1; height + axes[0].size - 1 <= MOST_WINOGRAD_POINTS; height++)
    for (int64_t width = 1; width + axes[1].size - 1 <= MOST_WINOGRAD_POINTS; width++) {
      WinogradChoice choice = {.tile = {height, width}};
      choice.cycles = winograd_cycles(target, &plain, choice.tile);
      if (weight_would_fold(target, size, &plain, choice.tile))
        VEC_PUSH(arena, &choices, choice);
    }
  return choices;
}

WinogradChoice best_winograd(const Target *target, const ConvolutionSize *size) {
  Arena arena = {0};
  WinogradChoices choices = winograd_choices(&arena, target, size);
  WinogradChoice best = {.cycles = INFINITY};
  for (int i = 0; i < choices.count; i++)
    if (choices.items[i].cycles < best.cycles)
      best = choices.items[i];
  arena_free(&arena);
  if (!isfinite(best.cycles))
    return best;
  if (without_strides(size).inputs > size->inputs)
    best.cycles += copying_cycles(target, size);
  if ((best.cycles * least_speedup) + (least_cycles_saved / wideness(target)) >=
      direct_cycles(target, size))
    best.cycles = INFINITY;
  return best;
}

double least_cycles(const Target *target, const ConvolutionSize *size, bool may_use_winograd) {
  double direct = direct_cycles(target, size);
  return may_use_winograd ? fmin(direct, best_winograd(target, size).cycles) : direct;
}

double copying_cycles(const Target *target, const ConvolutionSize *size) {
  double cycles = (double)size->batch * vectors(target, size->inputs) * cycles_to_move_a_vector;
  for (int i = 0; i < size->window.rank; i++)
    cycles *= (double)size->window.axes[i].input;
  return cycles;
}

double moving_cycles(const Target *target, const ConvolutionSize *size) {
  double cycles = (double)size->batch * vectors(target, size->outputs) * cycles_to_move_a_vector;
  for (int i = 0; i < size->window.rank; i++)
    cycles *= (double)size->window.axes[i].output;
  return cycles;
}
