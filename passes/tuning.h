// A tuning database's winners in a module, from when they are loaded until they are applied.
#pragma once

#include "ir/ir.h"
#include "target/target.h"
#include "tuning_db/tuning_db.h"

// How each warning of --loop-apply-tuning begins.
#define TUNING_WARNING "skipped "

// Keeps the winners for the target in the module, and gives it their decisions about algorithms.
NPUC_MUST_USE NpucError *module_load_tuning(Arena *arena, MlirOperation module, const char *path,
                                            const Target *target, TuningWarnings *warnings);

typedef struct {
  const char *script, *source; // the latter is "FILE:LINE"
  double speedup;              // over the default when it was measured, or 0
} Winner;
typedef VEC(Winner) Winners;

bool module_has_winners(MlirOperation module);
// In the order in which to try them.
Winners module_winners(Arena *arena, MlirOperation module, const char *key);
void module_drop_winners(MlirOperation module);

// A record that was applied.
typedef struct {
  const char *kind; // "schedule" or "algorithm"
  const char *name; // of the kernel, or of an operator's nodes
  const char *key, *source;
  double speedup;
} Tuned;
typedef VEC(Tuned) TunedList;

void module_set_tuned(Arena *arena, MlirOperation module, TunedList tuned);
TunedList module_tuned(Arena *arena, MlirOperation module);
// Such as "1.25", in any locale.
const char *speedup_text(Arena *arena, const Tuned *tuned);
