// How each key of a target's description is read, checked and written.
#pragma once

#include "target/target.h"

#include <jansson.h>

// Fixes which keys the target has, before the first is given. `kind` may be NULL, for a CPU.
NPUC_MUST_USE NpucError *target_set_kind(Target *target, const json_t *kind);

// Overrides the fields that `description` has. "extends" and "host" are the caller's business.
NPUC_MUST_USE NpucError *target_apply_json(Target *target, json_t *description);

// Overrides the field that "KEY=VALUE" names.
NPUC_MUST_USE NpucError *target_apply_setting(Target *target, const char *setting);

// Refuses a target of which some field was never given.
NPUC_MUST_USE NpucError *target_check_complete(const Target *target);
