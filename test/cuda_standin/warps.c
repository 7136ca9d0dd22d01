// Instructions that steer threads, and those that the lanes of a warp do together.
#include "machine.h"

#include <string.h>

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };

// Operands: result, value, distance, the segment's mask and the clamp, members.
static void shuffle(const Instruction *in, Warp *warp, uint32_t mask) {
  Lanes *registers = warp->registers;
  Lanes values;
  memcpy(values, registers[in->operands[1]], sizeof values);
  FOR_EACH_LANE (lane, mask) {
    uint32_t members = registers[in->operands[4]][lane] & warp->present;
    if (members & ~mask || !(members >> lane & 1))
      fault(in, warp, lane, CUDA_ERROR_LAUNCH_FAILED,
            "divergent: a shuffle of the lanes %#x is reached by %#x", members, mask);
    int own = (int)lane, distance = registers[in->operands[2]][lane] & 31;
    int clamp = registers[in->operands[3]][lane] & 31,
        segment = registers[in->operands[3]][lane] >> 8 & 31;
    int first = own & segment, bound = first | (clamp & ~segment);
    int sources[] = {own - distance, own + distance, own ^ distance, first | (distance & ~segment)};
    int source = sources[in->variant];
    if (in->variant == SHUFFLE_UP ? source < bound : source > bound)
      source = own;
    registers[in->operands[0]][lane] = members >> source & 1 ? values[source] : UINT64_MAX;
  }
}

static void require_all(const Instruction *in, Warp *warp, uint32_t mask) {
  if (mask != ALL_LANES)
    fault(in, warp, __builtin_ctz(mask), CUDA_ERROR_LAUNCH_FAILED,
          "divergent: an instruction of the whole warp is reached by the lanes %#x", mask);
}

// Lane 8m + r has the address of row r of matrix m. Lane 4r + p gets the pair p of each row r.
static void load_matrices(const Instruction *in, Warp *warp, uint32_t mask) {
  require_all(in, warp, mask);
  int count = in->vector;
  uint16_t matrices[4][8][8] = {0};
  for (int row = 0; row < 8 * count; row++)
    memcpy(matrices[row / 8][row % 8], access_bytes(in, warp, row, count, 16, false), 16);
  for (int m = 0; m < count; m++)
    for (int lane = 0; lane < WARP_SIZE; lane++) {
      int row = lane / 4, column = lane % 4 * 2;
      uint64_t low = in->variant ? matrices[m][column][row] : matrices[m][row][column];
      uint64_t high = in->variant ? matrices[m][column + 1][row] : matrices[m][row][column + 1];
      warp->registers[in->operands[m]][lane] = high << 16 | low;
    }
}

// D = A B + C, with the fragments that the manual gives for m16n8k16.
static void multiply_matrices(const Instruction *in, Warp *warp, uint32_t mask) {
  require_all(in, warp, mask);
  const int *d = in->operands, *a = d + 4, *b = a + 4, *c = b + 2;
  double left[16][16], right[16][8];
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    int group = lane / 4, pair = lane % 4 * 2;
    for (int i = 0; i < 8; i++)
      left[group + (i & 2 ? 8 : 0)][pair + i % 2 + (i & 4 ? 8 : 0)] =
          float_value(warp->registers[a[i / 2]][lane] >> (i % 2 * 16), in->source);
    for (int i = 0; i < 4; i++)
      right[pair + i % 2 + (i & 2 ? 8 : 0)][group] =
          float_value(warp->registers[b[i / 2]][lane] >> (i % 2 * 16), in->source);
  }
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    double sums[4];
    for (int i = 0; i < 4; i++) {
      sums[i] = float_value(warp->registers[c[i]][lane], in->type);
      for (int k = 0; k < 16; k++)
        sums[i] += left[lane / 4 + (i & 2 ? 8 : 0)][k] * right[k][lane % 4 * 2 + i % 2];
    }
    for (int i = 0; i < 4; i++)
      warp->registers[d[i]][lane] = float_bits(sums[i], in->type);
  }
}

const Form warp_forms[] = {
    {"bra", 0, "l", .action = BRANCH},
    {"ret", 0, "", .action = RETURN},
    {"exit", 0, "", .action = RETURN},
    {"bar.sync", 0, "r", .action = BARRIER},
    {"shfl.sync.up", BITS, "rrrrr", NULL, SHUFFLE_UP, shuffle, COLLECTIVE},
    {"shfl.sync.down", BITS, "rrrrr", NULL, SHUFFLE_DOWN, shuffle, COLLECTIVE},
    {"shfl.sync.bfly", BITS, "rrrrr", NULL, SHUFFLE_BUTTERFLY, shuffle, COLLECTIVE},
    {"shfl.sync.idx", BITS, "rrrrr", NULL, SHUFFLE_INDEX, shuffle, COLLECTIVE},
    {"ldmatrix.sync.aligned.m8n8", BITS, "va", NULL, false, load_matrices, COLLECTIVE},
    {"ldmatrix.sync.aligned.m8n8.trans", BITS, "va", NULL, true, load_matrices, COLLECTIVE},
    {"mma.sync.aligned.m16n8k16.row.col", FLOATS, "4424", NULL, 0, multiply_matrices, COLLECTIVE},
    {0},
};
