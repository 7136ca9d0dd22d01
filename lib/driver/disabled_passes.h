// --disable-pass.
#pragma once

#include "driver/session.h"

// Adds the names to those that the module disables, and checks them all.
NPUC_MUST_USE NpucError *session_disable_passes(Session *session, OptionValues names,
                                                const Target *target);
