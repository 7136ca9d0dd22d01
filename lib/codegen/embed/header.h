// The header that a program includes to run a model.
#pragma once

#include "codegen/embed/interface.h"

// For a static library.
const char *library_header(const Interface *interface);
// For portable C. `members` are the lines that declare the arena's arrays.
const char *portable_header(const Interface *interface, const char *members);

// Tells the text of the one from that of the other.
bool header_is_of_library(const char *text);
