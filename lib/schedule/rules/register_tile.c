#include "schedule/rules/register_tile.h"

#include "support/integer.h"

#include <math.h>

// Loads and loop overhead are never quite hidden, which decides between otherwise equal blocks.
static const double exposed_share_of_a_load = 0.125, cycles_of_overhead = 0.25;

// A block with only just enough accumulators to cover the latency stalls at every hiccup.
static const double latency_margin = 1.25;

// One step takes as long as its multiply-adds, its loads or one multiply-add's latency.
static double step_cycles(const Target *target, const TileProblem *problem, int64_t rows,
                          int64_t vectors) {
  double loads = 0;
  for (int by_row = 0; by_row < 2; by_row++)
    for (int by_column = 0; by_column < 2; by_column++)
      loads += (double)(problem->loads[by_row][by_column] * (by_row ? rows : 1) *
                        (by_column ? vectors : 1));
  double arithmetic = (double)(rows * vectors) / (double)target->vector.fma_units;
  double loading = loads / (double)target->vector.loads_per_cycle;
  return fmax(fmax(arithmetic, loading), latency_margin * (double)target->vector.fma_latency) +
         (exposed_share_of_a_load * loading) + cycles_of_overhead;
}

static double total_cycles(const Target *target, const TileProblem *problem, RegisterTile tile) {
  // Whole blocks, and the smaller one that is left over, in each direction.
  int64_t row_sizes[] = {tile.rows, problem->rows % tile.rows};
  int64_t row_counts[] = {problem->rows / tile.rows, row_sizes[1] > 0};
  int64_t vector_sizes[] = {tile.vectors, problem->vectors % tile.vectors};
  int64_t vector_counts[] = {problem->vectors / tile.vectors, vector_sizes[1] > 0};
  double cycles = 0;
  for (int r = 0; r < 2; r++)
    for (int v = 0; v < 2; v++)
      cycles += (double)row_counts[r] * (double)vector_counts[v] *
                step_cycles(target, problem, row_sizes[r], vector_sizes[v]);
  return cycles;
}

RegisterTile choose_register_tile(const Target *target, TileProblem problem) {
  int64_t registers = target->vector.registers - problem.reserved_registers;
  RegisterTile best = {1, 1};
  double least = INFINITY;
  int64_t most_vectors = problem.most_vectors ? problem.most_vectors : registers;
  for (int64_t vectors = 1; vectors <= min_i64(problem.vectors, most_vectors); vectors++) {
    // What all rows share stays in registers while they use it; one more holds a row's own load.
    int64_t operands = (problem.loads[0][1] * vectors) + 1;
    for (int64_t rows = 1;
         rows <= problem.rows && (rows * vectors * problem.outputs) + operands <= registers;
         rows++) {
      double cycles = total_cycles(target, &problem, (RegisterTile){rows, vectors});
      if (cycles < least) {
        least = cycles;
        best = (RegisterTile){rows, vectors};
      }
    }
  }
  return best;
}

RegisterTile sample_register_tile(Recorder *recorder, const char *stage, const Target *target,
                                  TileProblem problem, RegisterTile usual) {
  int64_t accumulators = (target->vector.registers - 2) / problem.outputs;
  int64_t most_vectors = problem.rows > 1 ? accumulators / 3 : accumulators / 2;
  RegisterTile tile;
  tile.vectors = sample_range(recorder, stage, "vectors", usual.vectors, 1,
                              min_i64(problem.vectors, most_vectors));
  int64_t most_rows = max_i64(min_i64(problem.rows, accumulators / tile.vectors), 1);
  // With other vectors, about as many accumulators.
  int64_t rows = tile.vectors == usual.vectors
                     ? usual.rows
                     : max_i64(min_i64(usual.rows * usual.vectors / tile.vectors, most_rows), 1);
  tile.rows = sample_range(recorder, stage, "rows", rows, ceil_div(most_rows, 4), most_rows);
  return tile;
}
