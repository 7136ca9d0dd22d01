// Instructions, and the state of a running block.
//
// A register has 64 bits for each lane of a warp. Those above an instruction's type may hold
// anything, so whatever depends on them cuts its operands to size first.
#pragma once

#include "ptx.h"

#include <setjmp.h>

enum { WARP_SIZE = 32, MOST_OPERANDS = 14 };
#define ALL_LANES UINT32_MAX

// Declares `lane` and gives it each member of the mask.
#define FOR_EACH_LANE(lane, mask)                                                                  \
  for (uint32_t rest = (mask), lane; rest && ((lane) = __builtin_ctz(rest), true); rest &= rest - 1)

// For loops over the lanes, which are several times faster with wide vectors and FMA.
#ifdef __x86_64__
#define LANEWISE __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define LANEWISE
#endif

typedef uint64_t Lanes[WARP_SIZE];

typedef enum {
  PREDICATE = 1,
  BITS = 2,
  UNSIGNED = 4,
  SIGNED = 8,
  FLOAT = 16,
  BRAIN_FLOAT = 32
} Family;

typedef struct {
  uint8_t family, bits;
  bool pair; // f16x2 and bf16x2
} Type;

typedef enum { GENERIC, GLOBAL, SHARED, LOCAL, PARAMETER } Space;

// Where shared and local memory lie among generic addresses.
static inline uint64_t window_of(Space space) {
  return space == SHARED ? UINT64_C(0x51) << 56 : space == LOCAL ? UINT64_C(0x52) << 56 : 0;
}

// A block's shared memory does not start at address 0.
enum { SHARED_START = 1024, DYNAMIC_SHARED_ALIGNMENT = 16 };

// The registers that every kernel starts with. The first four have one for each axis.
enum {
  THREAD_ID = 0,
  THREAD_COUNT = 3,
  BLOCK_ID = 6,
  BLOCK_COUNT = 9,
  LANE_ID = 12,
  DYNAMIC_SHARED,
  CARRY,
  SINK,
  ZERO,
  FIRST_FREE_REGISTER
};

// The last accesses to a piece of shared memory, which count only until the next barrier.
typedef struct {
  uint32_t barriers;
  int16_t writer, reader;
} Trace;

typedef struct {
  const Launch *launch;
  AddressSpace *global;
  uint32_t id[3];
  uint8_t *shared, *local;
  uint32_t shared_bytes, barriers;
  Trace *traces;
  char *error;
  Status status;
  jmp_buf on_fault;
} Block;

typedef struct {
  Block *block;
  Lanes *registers;
  int first_thread;
  uint32_t present, running, waiting; // masks of lanes; the others have returned
  int positions[WARP_SIZE];
} Warp;

// Computes all lanes. The result may be one of the operands.
typedef void Compute(const Instruction *in, uint64_t *result, const uint64_t *a, const uint64_t *b,
                     const uint64_t *c);
typedef void Execute(const Instruction *in, Warp *warp, uint32_t mask);

typedef enum { COMPUTE, EXECUTE, COLLECTIVE, BARRIER, BRANCH, RETURN } Action;

struct Instruction {
  Action action;
  Compute *compute;
  Execute *execute;
  Type type, source; // the first and the second that the mnemonic names
  uint8_t variant;   // tells apart the mnemonics that share a function
  uint8_t space, vector;
  uint8_t idle; // a bit for each element of a vector load whose register nothing reads
  bool negated, narrow_address;
  int guard; // a predicate, or 0
  int line;
  int64_t offset; // of an address, or the target of a branch
  int operands[MOST_OPERANDS];
};

// An instruction is known by its mnemonic less types, state space, vector length and hints.
// `operands` has a letter for each: r a register or a literal, a an address, l a label, v as many
// registers as the vector length, and a digit a list of so many in braces.
typedef struct {
  const char *name;
  int families;
  const char *operands;
  Compute *compute;
  int variant;
  Execute *execute;
  Action action;
} Form;

enum {
  INTEGERS = BITS | UNSIGNED | SIGNED,
  FLOATS = FLOAT | BRAIN_FLOAT,
  ANY_TYPE = PREDICATE | INTEGERS | FLOATS
};

// Each ends with a row that has no name.
extern const Form integer_forms[], float_forms[], memory_forms[], warp_forms[];

// A comparison's variant is the set of outcomes for which it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static inline uint64_t zero_extend(uint64_t x, int bits) { return x << (64 - bits) >> (64 - bits); }
static inline int64_t sign_extend(uint64_t x, int bits) {
  return (int64_t)(x << (64 - bits)) >> (64 - bits);
}
static inline uint64_t extend(uint64_t x, Type type) {
  uint64_t sign = (uint64_t)(type.family == SIGNED) << (type.bits - 1);
  return (zero_extend(x, type.bits) ^ sign) - sign;
}

// Defines a Compute by a formula in a, b, c and type.
#define DEFINE_COMPUTE(name, ...)                                                                  \
  LANEWISE static void name(const Instruction *in, uint64_t *result, const uint64_t *first,        \
                            const uint64_t *second, const uint64_t *third) {                       \
    __attribute__((unused)) const Type type = in->type, source = in->source;                       \
    __attribute__((unused)) const int variant = in->variant;                                       \
    for (int lane = 0; lane < WARP_SIZE; lane++) {                                                 \
      __attribute__((unused)) const uint64_t a = first[lane], b = second[lane], c = third[lane];   \
      result[lane] = (__VA_ARGS__);                                                                \
    }                                                                                              \
  }

// decode.c
bool type_named(const char *name, size_t length, Type *type);
// Fills in all but the operands, whose letters are in `shape`. False for an unknown instruction.
bool decode(const char *mnemonic, const char *shape, Instruction *in);

// floats.c
double float_value(uint64_t bits, Type type);
uint64_t float_bits(double value, Type type);
// A faster function for the instruction, or its own.
Compute *float_shortcut(const Instruction *in);

// accesses.c: the bytes at the address that a lane has in an operand, once the access is checked.
uint8_t *access_bytes(const Instruction *in, Warp *warp, int lane, int operand, uint32_t size,
                      bool writes);
bool is_load(const Instruction *in);

// blocks.c
_Noreturn void fault(const Instruction *in, Warp *warp, int lane, Status status, const char *format,
                     ...) PRINTF_LIKE(5);
