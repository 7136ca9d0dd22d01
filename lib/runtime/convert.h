// The changes of element type that a file's tensor undergoes to fit a model.
#pragma once

#include "runtime/tensor.h"

// Floats convert to floats and integers to integers. Not so int8 and uint8, which differ by a zero
// point, nor integers and floats, which differ by a scale.
bool type_converts(NpucElementType from, NpucElementType to);

// Floats are rounded to the nearest. It refuses a value that is out of the type's range. The caller
// frees `converted`, also after a failure.
NPUC_MUST_USE NpucError *tensor_convert(const Tensor *tensor, NpucElementType type,
                                        Tensor *converted);
