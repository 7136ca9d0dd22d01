// Reading an artifact of any architecture without loading its code.
#pragma once

#include "npuc/runtime.h"

// As npuc_model_load, but the model cannot run in this process: it serves for its signatures and
// for remote jobs. npuc_model_unload frees it. The file may be deleted meanwhile.
NPUC_MUST_USE NpucError *model_inspect(const char *path, NpucModel **model);
