// The results of a step, which keeps their names in the attribute `names`.
#pragma once

#include "ir/syntax.h"

// Adds a result for each name before the '='. The names only keep a script readable, so those that
// are numbers are left out.
void parser_add_named_results(Parser *parser, MlirType type);
