// Inlining the functions of the graph level, which have no counterpart below it.
#pragma once

#include "ir/pass.h"

// Inlines the calls of functions that hold graph ops, and erases the private ones. A private
// function stays, and is not inlined, when a schedule script names it or nothing calls it. Returns
// false after it has reported recursion.
bool inline_graph_functions(PassRun *run);
