// Loads and stores, with the checks of bounds, of alignment, and for races on shared memory.
#include "machine.h"

#include <inttypes.h>
#include <string.h>

enum { NOBODY = -1, SEVERAL = -2 };

static inline void trace(const Instruction *in, Warp *warp, int lane, uint32_t offset,
                         uint32_t size, bool writes) {
  Block *block = warp->block;
  int shift = __builtin_ctz(block->launch->kernel->shared_grain);
  int thread = warp->first_thread + lane;
  for (uint32_t piece = offset >> shift; piece < (offset + size) >> shift; piece++) {
    Trace *last = &block->traces[piece];
    if (last->barriers != block->barriers)
      *last = (Trace){block->barriers, NOBODY, NOBODY};
    bool written = last->writer != NOBODY && last->writer != thread;
    bool read = last->reader != NOBODY && last->reader != thread;
    if (written || (writes && read))
      fault(in, warp, lane, CUDA_ERROR_LAUNCH_FAILED,
            "race: %s byte %u of shared memory, which another thread has %s since the last barrier",
            writes ? "writes" : "reads", piece << shift, written ? "written" : "read");
    if (writes)
      last->writer = thread;
    else
      last->reader = read ? SEVERAL : thread;
  }
}

static inline uint8_t *within(uint8_t *bytes, uint64_t limit, uint64_t offset, uint32_t size) {
  return offset < limit && size <= limit - offset ? bytes + offset : NULL;
}

__attribute__((always_inline)) static inline uint8_t *
locate(const Instruction *in, Warp *warp, int lane, int operand, uint32_t size, bool writes) {
  static const char *const names[] = {
      [GLOBAL] = "global", [SHARED] = "shared", [LOCAL] = "local", [PARAMETER] = "parameter"};
  Block *block = warp->block;
  const Kernel *kernel = block->launch->kernel;
  uint64_t address = warp->registers[in->operands[operand]][lane] + in->offset;
  if (in->narrow_address)
    address = (uint32_t)address;
  Space space = in->space;
  if (space == GENERIC) {
    space = (address ^ window_of(SHARED)) >> 32 == 0  ? SHARED
            : (address ^ window_of(LOCAL)) >> 32 == 0 ? LOCAL
                                                      : GLOBAL;
    address -= window_of(space);
  }
  uint8_t *bytes = NULL;
  if (space == GLOBAL)
    bytes = space_find(block->global, address, writes ? size : 1);
  else if (space == SHARED)
    bytes = within(block->shared, block->shared_bytes, address - SHARED_START, size);
  else if (space == LOCAL)
    bytes = within(block->local + (size_t)(warp->first_thread + lane) * kernel->local_bytes,
                   kernel->local_bytes, address, size);
  else if (!writes)
    bytes = within(block->launch->parameters, kernel->parameter_bytes, address, size);
  if (!bytes || address & (size - 1))
    fault(in, warp, lane, bytes ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS,
          "%s: %s %u bytes of %s memory at %#" PRIx64, bytes ? "misaligned" : "out of bounds",
          writes ? "writes" : "reads", size, names[space], address);
  uint32_t part = in->idle ? size / in->vector : size;
  for (uint32_t at = 0, idle = in->idle; space == SHARED && at < size; at += part, idle >>= 1)
    if (!(idle & 1))
      trace(in, warp, lane, address - SHARED_START + at, part, writes);
  return bytes;
}

uint8_t *access_bytes(const Instruction *in, Warp *warp, int lane, int operand, uint32_t size,
                      bool writes) {
  return locate(in, warp, lane, operand, size, writes);
}

// Each size is a constant here, so that no copy is a call.
static inline void copy_element(void *to, const void *from, int size) {
  if (size == 4)
    memcpy(to, from, 4);
  else if (size == 8)
    memcpy(to, from, 8);
  else if (size == 2)
    memcpy(to, from, 2);
  else
    memcpy(to, from, 1);
}

static void load(const Instruction *in, Warp *warp, uint32_t mask) {
  Type type = in->type;
  int size = type.bits / 8, count = in->vector;
  FOR_EACH_LANE (lane, mask) {
    const uint8_t *bytes = locate(in, warp, lane, count, size * count, false);
    for (int i = 0; i < count; i++) {
      uint64_t value = 0;
      copy_element(&value, bytes + i * size, size);
      warp->registers[in->operands[i]][lane] = type.family == SIGNED ? extend(value, type) : value;
    }
  }
}

bool is_load(const Instruction *in) { return in->execute == load; }

static void store(const Instruction *in, Warp *warp, uint32_t mask) {
  int size = in->type.bits / 8, count = in->vector;
  FOR_EACH_LANE (lane, mask) {
    uint8_t *bytes = locate(in, warp, lane, 0, size * count, true);
    for (int i = 0; i < count; i++)
      copy_element(bytes + i * size, &warp->registers[in->operands[1 + i]][lane], size);
  }
}

DEFINE_COMPUTE(to_generic, a + window_of(in->space))
DEFINE_COMPUTE(from_generic, a - window_of(in->space))

const Form memory_forms[] = {
    {"ld", INTEGERS | FLOAT, "va", .execute = load, .action = EXECUTE},
    {"st", INTEGERS | FLOAT, "av", .execute = store, .action = EXECUTE},
    {"cvta", UNSIGNED, "rr", .compute = to_generic},
    {"cvta.to", UNSIGNED, "rr", .compute = from_generic},
    {0},
};
