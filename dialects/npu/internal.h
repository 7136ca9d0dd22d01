// What the files of the npu dialect share.
#pragma once

#include "dialects/npu/npu.h"

extern const OpTable npu_work_ops;

// Gives each attribute of an instruction's op to `add`.
void work_attributes(MlirContext context, const Instruction *instruction,
                     void (*add)(void *sink, const char *name, MlirAttribute value), void *sink);
// Whether npu_read can make sense of a work op's attributes.
bool verify_work_attributes(MlirOperation op);

void parse_work(Parser *parser);
void print_work(Printer *printer, MlirOperation op);

// Checks where an op stands. The last op of a stream also checks all of them against the machine,
// which is thus loaded once.
bool verify_in_stream(MlirOperation op, Arena *arena);
bool verify_work(MlirOperation op, Arena *arena);
