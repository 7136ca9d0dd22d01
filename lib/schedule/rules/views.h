// Copies that only rearrange a buffer, and that a reader's indexing can stand for at no cost.
#pragma once

#include "ir/builder.h"

bool is_free_view(Builder *b, MlirOperation stage, MlirOperation kernel);
