// What the CPU that runs this process can do.
#pragma once

#include "support/arena.h"

#include <stdbool.h>

// Whether `name`, in LLVM's spelling, is a feature that the runtime can detect on some CPU.
bool cpu_feature_is_known(const char *name, size_t length);

// The names of all such features, and then NULL.
const char *cpu_known_feature(int position);

// Those of the comma-separated `features` that the CPU or the operating system lacks, joined by
// ", ", or NULL when it has them all. A feature that cannot be detected counts as missing.
const char *cpu_missing_features(Arena *arena, const char *features);

// What emulates the CPU, such as "QEMU", or NULL where there is no sign of an emulator. Times under
// one say nothing about speed.
const char *cpu_emulator(void);

// The cores that this process may use, by its affinity mask and its cgroups' quotas. At least 1.
int cpu_usable_cores(void);

// The whole cores that the tightest quota allows, or INT_MAX without one. `membership` is the text
// of /proc/self/cgroup, and `root` is where cgroups are mounted.
int cpu_cgroup_cores(const char *root, const char *membership);
