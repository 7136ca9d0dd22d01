#pragma once

#include "ir/pass.h"

// Of the checks that entry points return, removes those that are constant and pass. One that is
// constant and fails is an error.
bool settle_constant_checks(PassRun *run);
