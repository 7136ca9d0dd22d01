// The key "layouts" of a description.
#pragma once

#include "target/target.h"

#include <jansson.h>

// Replaces the target's own rows, which of an NPU are `npu_layouts`.
NPUC_MUST_USE NpucError *target_set_layouts(Target *target, json_t *rows);

json_t *target_layouts_json(const Target *target);
