// Space to depth, for a convolution of few channels that come from the host. A patch of several
// strides gives as many outputs at once, as further channels that are interleaved afterwards.
#include "passes/partition/legalizer.h"
#include "support/integer.h"

#include <math.h>

// Phases cost more weights and instructions, so they must save this much.
#define PHASES_SAVE 1.25

enum { MAX_PHASES = 16 };

// The window over patches.
static WindowAxis folded_axis(WindowAxis axis, int64_t phases) {
  int64_t patch = axis.stride * phases,
          reach = patch - axis.stride + ((axis.size - 1) * axis.dilation);
  return (WindowAxis){
      .output = ceil_div(axis.output, phases), .size = (reach / patch) + 1, .stride = patch};
}

// The cycles of the busier of the matrix and the vector unit, for each block of outputs.
static double folded_cycles(const Legalizer *l, const Filter *filter, const Window *window,
                            int64_t rows, int64_t columns) {
  WindowAxis h = folded_axis(window->axes[0], rows), w = folded_axis(window->axes[1], columns);
  double steps =
      ceil((double)filter->inputs * (double)h.stride * (double)w.stride / (double)l->block) *
      (double)h.size * (double)w.size;
  double passes =
      2 * (double)(ceil_div(l->block, l->machine->vector.lanes) * l->machine->vector.cycles_per_op);
  if (rows * columns > 1)
    steps = fmax(steps, passes * (double)l->machine->matrix.rows) * PHASES_SAVE;
  return steps * (double)(h.output * rows) * (double)(w.output * columns);
}

bool choose_folding(const Legalizer *l, MlirValue input, const Filter *filter, const Window *window,
                    Wishes *wishes) {
  WindowAxis h = window->axes[0], w = window->axes[1];
  bool has_other_users = mlirOpOperandGetNextUse(mlirValueGetFirstUse(input)).ptr;
  if (computed_image(l, input) || has_other_users || filter->groups > 1)
    return false;
  int64_t most = wishes->may_have_phases && machine_can_stride(l->machine)
                     ? min_i64(MAX_PHASES, machine_most_phases(l->machine))
                     : 1;
  double plain = (double)(ceil_div(filter->inputs, l->block) * h.size * w.size) * (double)h.output *
                 (double)w.output;
  double least = plain;
  for (int64_t rows = 1; rows <= most && rows * h.stride <= h.input; rows++)
    for (int64_t columns = 1; rows * columns <= most && columns * w.stride <= w.input; columns++) {
      double cycles = folded_cycles(l, filter, window, rows, columns);
      if (cycles >= least)
        continue;
      least = cycles;
      wishes->phases[0] = rows;
      wishes->phases[1] = columns;
    }
  return least < plain;
}

MlirValue fold_input(Legalizer *l, MlirValue input, const Window *window, const int64_t *phases,
                     int64_t zero) {
  WindowAxis h = window->axes[0], w = window->axes[1];
  WindowAxis down = folded_axis(h, phases[0]), across = folded_axis(w, phases[1]);
  int64_t batch = value_shape(input).dims[0], channels = value_shape(input).dims[1];
  int64_t rows = down.output + down.size - 1, columns = across.output + across.size - 1;
  MlirValue value = graph_reshape(&l->b, signed_host_tensor(l, input),
                                  (Shape){IMAGE_RANK, {batch, channels, h.input, w.input}});
  MlirValue filler = scalar_constant(l, zero, 8);
  MlirAttribute pads = INTS(l, 0, 0, h.low, w.low, 0, 0, (rows * down.stride) - h.low - h.input,
                            (columns * across.stride) - w.low - w.input);
  value = GRAPH_VALUE(&l->b, "graph.pad", OPERANDS(value, filler), ATTRIBUTES({"pads", pads}));
  value = graph_reshape(&l->b, value,
                        (Shape){6, {batch, channels, rows, down.stride, columns, across.stride}});
  value = GRAPH_VALUE(&l->b, "graph.transpose", OPERANDS(value),
                      ATTRIBUTES({"perm", INTS(l, 0, 1, 3, 5, 2, 4)}));
  return graph_reshape(
      &l->b, value,
      (Shape){IMAGE_RANK, {batch, channels * down.stride * across.stride, rows, columns}});
}

Filter fold_filter(Arena *arena, const Filter *filter, const Window *window,
                   const int64_t *phases) {
  WindowAxis h = window->axes[0], w = window->axes[1];
  WindowAxis down = folded_axis(h, phases[0]), across = folded_axis(w, phases[1]);
  Filter folded = {.groups = 1,
                   .outputs = filter->outputs * phases[0] * phases[1],
                   .inputs = filter->inputs * down.stride * across.stride,
                   .height = down.size,
                   .width = across.size};
  filter_allocate(arena, &folded);
  for (int64_t o = 0; o < folded.outputs; o++)
    for (int64_t i = 0; i < filter->inputs; i++)
      for (int64_t tap = 0; tap < h.size * w.size; tap++) {
        int64_t y = (o / phases[1] % phases[0] * h.stride) + (tap / w.size * h.dilation);
        int64_t x = (o % phases[1] * w.stride) + (tap % w.size * w.dilation);
        int64_t input =
            (((i * down.stride) + (y % down.stride)) * across.stride) + (x % across.stride);
        filter_taps(&folded, o, input)[(y / down.stride * folded.width) + (x / across.stride)] =
            filter_taps(filter, o / phases[1] / phases[0], i)[tap];
      }
  return folded;
}
