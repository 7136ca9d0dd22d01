// For the targets that need MLIR.
#pragma once

#include "driver/session.h"
#include "fuzz.h"

// A session without a module or diagnostics. Opening one takes far longer than most inputs do, so
// it serves many, until what its context never frees has added up.
Session *fresh_session(void);

// Whether the text parses and verifies. If so, it becomes the session's module.
bool parse_into(Session *session, const void *text, size_t size);

Text print_module(Arena *arena, MlirModule module, bool is_generic);
