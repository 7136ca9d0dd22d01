// Facts about the element types of tensors.
#pragma once

#include "npuc/types.h"

#include <stdbool.h>
#include <stdint.h>

// Whether a number read from a file is an NpucElementType.
bool element_type_is_valid(int64_t number);

// The size of one element.
int element_type_bytes(NpucElementType type);

// The name that users read, which is NumPy's: "float32", "uint8", "bool".
const char *element_type_name(NpucElementType type);
