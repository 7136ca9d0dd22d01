// A program that runs a model's first entry point on files, and prints its outputs.
#pragma once

#include "codegen/embed/interface.h"

// The names are those of the files beside the sample: the header, and the library or the C.
const char *sample_text(const Interface *interface, bool is_library, const char *header_name,
                        const char *output_name, const char *own_name);
