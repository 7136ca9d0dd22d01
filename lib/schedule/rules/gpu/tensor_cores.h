// The rule for a product of f16 matrices that sums in f32, on a GPU with tensor cores.
#pragma once

#include "schedule/rules/rules.h"

// Returns false, and leaves no trace, for any other stage. It records the loops itself.
bool schedule_tensor_cores(StageFacts *facts);
