// A target is data: what the compiler needs to know about a machine. See docs/targets.md.
#pragma once

#include "support/arena.h"
#include "target/gpu.h"
#include "target/machine.h"

#include <stdint.h>

enum { TARGET_VERSION = 1 };

// The layouts that an operator prefers, as the text of affine maps. NULL means no preference.
typedef struct {
  const char *op;
  const char *const *operands;
  int operand_count; // operands beyond it have no preference
  const char *result;
  const int *if_constant; // the row applies only where these operands are constant expressions
  int if_constant_count;
} TargetLayout;

// No string is NULL. Of an NPU target, `llvm` to `layouts` describe its host. Of a GPU target,
// `llvm` to `cache` do, and `layouts` are the GPU's.
typedef struct Target {
  int64_t version;
  const char *name;
  const char *kind; // "cpu", "gpu" or "npu"
  struct {
    const char *triple, *cpu;
    const char *tune;     // "native" stands for the CPU that runs the compiler
    const char *features; // beyond the cpu's own, such as "+avx512vnni,-bmi2"
  } llvm;
  const char *required_features; // what the loader checks, such as "avx2,fma"
  struct {
    int64_t bytes, registers, fma_units, fma_latency, loads_per_cycle;
  } vector;
  struct {
    int64_t line_bytes, l1_bytes, l2_bytes;
  } cache;
  const TargetLayout *layouts;
  int layout_count;

  const Machine *npu;              // NULL unless the kind is "npu"
  const TargetLayout *npu_layouts; // in these, the symbol `lanes` is the matrix unit's size
  int npu_layout_count;
  const Gpu *gpu;      // NULL unless the kind is "gpu"
  struct Target *host; // of an NPU or a GPU: the CPU beside it, as a target of its own

  uint64_t given_keys; // for the loader: a bit for each key of this kind
  Arena arena;         // owns all of the above but the host
} Target;

static inline bool target_has_device(const Target *target) { return target->npu || target->gpu; }

static inline const char *target_kind_phrase(const Target *target) {
  return target->npu ? "an NPU" : target->gpu ? "a GPU" : "a CPU";
}

// `spec` is "host", a built-in name, the path of a JSON file, or JSON text, which starts with '{'.
// Each setting is "KEY=VALUE" with a dotted key; they apply in order. The caller frees the target.
NPUC_MUST_USE NpucError *target_load(const char *spec, const char *const *settings,
                                     int setting_count, Target **target);

// The same for the accelerator alone. It leaves the host unread, so it works on any CPU, and it
// refuses a target of another kind.
NPUC_MUST_USE NpucError *machine_load(const char *spec, const char *const *settings,
                                      int setting_count, Machine *machine);

// A compact description without a host or layouts, which machine_load reads to the same machine.
const char *machine_json(Arena *arena, const Machine *machine);

// Accepts NULL.
void target_free(Target *target);

typedef enum { TARGET_JSON_COMPACT, TARGET_JSON_PRETTY } TargetJsonStyle;

// The whole description, without a final newline. It loads again to the same target.
const char *target_json(Arena *arena, const Target *target, TargetJsonStyle style);
