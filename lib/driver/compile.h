// The parts of a compile that a module of npuc/schedule.h, or a check, goes through too.
#pragma once

#include "driver/session.h"

// Whether the output can be written, and replaces no input. It is for use before any work, so that
// a mistyped path does not cost a compile.
NPUC_MUST_USE NpucError *compile_check_output(const char *model_path, const char *path,
                                              const NpucCompileOptions *options);

// Copies the intrinsics of the options' files into the module.
NPUC_MUST_USE NpucError *compile_load_intrinsics(Session *session,
                                                 const NpucCompileOptions *options);

// Lowers the module, which has been taken down to `from`, and writes what the options ask for.
NPUC_MUST_USE NpucError *compile_finish(Session *session, const Target *target, Level from,
                                        const char *path, const NpucCompileOptions *options);

// Reads the model of an open session and compiles it. The module stays as it was last lowered.
NPUC_MUST_USE NpucError *compile_session(Session *session, const char *path,
                                         const NpucCompileOptions *options);
