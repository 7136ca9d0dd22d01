// --input-shape for a module of tosa or linalg.
#pragma once

#include "driver/session.h"

// Each shape goes to every entry point that has an input of its name.
NPUC_MUST_USE NpucError *session_fix_input_shapes(Session *session, OptionValues shapes);
