// The version of IR that is kept in files. See docs/formats.md.
#pragma once

#include "ir/ir.h"
#include "support/file.h"

// On the module: "npuc-ir-1". It is a string so that it can be found in text and in bytecode that
// does not parse. A module without it has version 1, in every release.
#define FORMAT_ATTRIBUTE "npuc.format"

// Raise it when an earlier release would misread what this one writes, or the other way round.
enum { IR_VERSION = 1 };

void module_mark_format(MlirOperation module);

// Refuses text or bytecode of a later version, before the parser stumbles over what is new in it.
NPUC_MUST_USE NpucError *stored_ir_check_version(const MappedFile *file);
