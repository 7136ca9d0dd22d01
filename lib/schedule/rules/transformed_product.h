// The rule for a batch of matrix products between two separable transforms.
#pragma once

#include "schedule/recorder.h"
#include "target/target.h"

// Whether the stage is the last of five that the rule would take. It must not be inlined.
bool ends_transformed_product(Builder *b, MlirOperation kernel, MlirOperation stage);
// Schedules all such stages of the kernel, and the elementwise ones that follow them.
void schedule_transformed_products(Recorder *recorder, const Target *target);
