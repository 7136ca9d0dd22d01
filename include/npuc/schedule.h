// Schedules a module's kernels step by step, and keeps the trace. See docs/extending.md.
//
// The library prints nothing. One thread at a time may use a module and what belongs to it;
// different modules are independent.
#ifndef NPUC_SCHEDULE_H
#define NPUC_SCHEDULE_H

#include "npuc/compiler.h"
#include "npuc/step.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NpucModule NpucModule;

// Reads a model as npuc_compile does, at any level down to `loop`, and lowers it to loops without
// scheduling them. The options give the target, the plugins and the rest; they may be NULL, and are
// not needed afterwards, but a warning handler stays in use. After an error `*module` is NULL.
NPUC_MUST_USE NpucError *npuc_module_open(const char *path, const NpucCompileOptions *options,
                                          NpucModule **module);
// The same for a model in memory, which is not needed afterwards.
NPUC_MUST_USE NpucError *npuc_module_parse(const void *bytes, size_t size,
                                           const NpucCompileOptions *options, NpucModule **module);
// Also frees its schedules and their traces. Accepts NULL.
void npuc_module_free(NpucModule *module);

// The functions that have stages, and the streams (docs/npu/explicit.md). A name lasts as long as
// the module; NULL when out of range.
int npuc_module_kernel_count(const NpucModule *module);
const char *npuc_module_kernel(const NpucModule *module, int position);

// Gives the schedule of a kernel, the same one each time; a NULL name stands for the only kernel.
// From then on the kernel gets no default schedule. If the module has a script for it, that is
// applied and removed, and begins the trace. After an error `*schedule` is NULL.
NPUC_MUST_USE NpucError *npuc_module_schedule(NpucModule *module, const char *kernel,
                                              NpucSchedule **schedule);

// The module as it is now, as text without locations. The caller releases it with free().
NPUC_MUST_USE NpucError *npuc_module_print(const NpucModule *module, char **text);

// Compiles a copy of the module, and writes it as npuc_compile does. `emit` cannot be a level above
// NPUC_EMIT_LOOP.
NPUC_MUST_USE NpucError *npuc_module_compile(NpucModule *module, const char *output_path,
                                             NpucEmit emit);

//===--- The trace ---===//

// The steps that were accepted, in order. A stage that no step had given gets a "stage" step before
// its first use. A plugin's primitive is one step, whatever it applies itself.
int npuc_trace_length(const NpucSchedule *schedule);
// It lasts as long as the module, and can be applied to another schedule. NULL when out of range.
const NpucStep *npuc_trace_step(const NpucSchedule *schedule, int position);

// The trace as a schedule.script, which gives the same IR when it is applied to the kernel as it
// was opened. The caller releases it with free().
NPUC_MUST_USE NpucError *npuc_trace_print(const NpucSchedule *schedule, char **script);

#ifdef __cplusplus
}
#endif

#endif
