// --expect-tensors: what another implementation gives for an ONNX model's tensors, by their names.
#pragma once

#include "check/checker.h"

typedef struct TensorArchive TensorArchive;

// The checker has read its model. The caller closes the archive, after an error too.
NPUC_MUST_USE NpucError *archive_open(Checker *checker, TensorArchive **archive);
// Accepts NULL.
void archive_close(TensorArchive *archive);

// An argument of --input for each of the entry point's inputs that the archive holds.
CommandValues archive_inputs(const TensorArchive *archive, const NpucEntry *entry);

// Interprets the model for the subject's inputs, and reports the first node that differs.
NPUC_MUST_USE NpucError *archive_compare(const TensorArchive *archive, const Subject *subject,
                                         bool *agrees);
