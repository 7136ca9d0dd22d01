// What LLVM knows about processors. Given a name that it does not know, it prints or exits, and its
// C API has no way to ask first. The triple's target must be initialised.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

bool bridge_knows_processor(const char *triple, const char *processor);
// `feature` has no sign.
bool bridge_knows_feature(const char *triple, const char *feature);
// `features` are known, and written as in "+avx2,-fma"; so is `wanted`.
bool bridge_processor_has(const char *triple, const char *processor, const char *features,
                          const char *wanted);
// Turns on a flag of LLVM's code generators, for the whole process, unless it has been given.
void bridge_set_llvm_flag(const char *name);

#ifdef __cplusplus
}
#endif
