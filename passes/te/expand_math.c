// --npuc-expand-math leaves only arithmetic that needs no library and cannot trap.
//
//   %y = math.exp %x : f32         ->    a range reduction, a polynomial and a scaling
//   %q = arith.divui %a, %b : i8   ->    %zero = arith.cmpi eq, %b, %c0 : i8
//                                        %safe = arith.select %zero, %c1, %b : i8
//                                        %0 = arith.divui %a, %safe : i8
//                                        %q = arith.select %zero, %c0, %0 : i8
#include "ops/math/approximate.h"
#include "ops/math/expand.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "target/portable.h"

#include <string.h>

// Only on x86 is the instruction optional. C has it only in its library.
static bool target_has_fma(Arena *arena, const Target *target) {
  if (!target->gpu && target_is_portable(target))
    return false;
  return target->gpu || strncmp(target->llvm.triple, "x86", strlen("x86")) != 0 ||
         strstr(arena_printf(arena, ",%s,", target->required_features), ",fma,");
}

// PTX has no library to leave a function to.
static bool target_has_f64(const Target *target) {
  return !target->gpu || target->gpu->language == GPU_CUDA || gpu_has_feature(target->gpu, "f64");
}

typedef struct {
  MathUnit unit;
  bool is_strict, failed;
} Expander;

// Goes on after an error, so that every op that cannot be compiled is reported.
static bool expand_function(Builder *b, MlirOperation function, void *data) {
  Expander *expander = data;
  if (!expander->is_strict)
    math_approximate(b, function, expander->unit.has_fma);
  expander->failed |= !math_expand(b, function, expander->unit);
  return true;
}

static bool run(PassRun *run) {
  Target *target = module_target(run->module);
  if (!target)
    return false;
  Expander expander = {.unit = {target_has_fma(run->arena, target), target_has_f64(target)},
                       .is_strict = op_attribute(run->module, STRICT_MATH_ATTRIBUTE).ptr != NULL};
  target_free(target);
  return pass_each_function(run, expand_function, &expander) && !expander.failed;
}

const PassDef expand_math_pass = {
    .name = "npuc-expand-math",
    .summary = "Expands exp, log, tanh, erf, pow and the like into plain arithmetic, and gives "
               "integer division, shifts and conversions a result for all operands.",
    .run = run,
};
