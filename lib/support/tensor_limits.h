// Limits on tensors, which the compiler and the runtime share.
#pragma once

enum { MAX_RANK = 12 };
