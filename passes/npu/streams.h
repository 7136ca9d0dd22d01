// What the passes on streams share.
#pragma once

#include "dialects/npu/npu.h"
#include "ir/function.h"
#include "ir/pass.h"
#include "sim/npu.h"

// Calls `visit` for each stream that is not encoded yet. Fails if there is one and the module's
// target is no NPU.
bool pass_each_stream(PassRun *run,
                      bool (*visit)(Builder *b, MlirOperation stream, const Machine *machine));

// Reports an error unless every buffer of the stream has an address.
bool require_addresses(MlirOperation stream);

// A work op of an allocated stream as the machine sees it: with absolute addresses, and on the
// engine that runs it there. False for any other op.
bool read_placed(MlirOperation op, const Machine *machine, Instruction *instruction);

// As instruction_access, which does not know that a store on VTA reads four bytes for each.
AccessPattern operand_access(const Machine *machine, const Instruction *instruction, int operand,
                             AccessStorage *storage);
