// The NPU's part of --graph-transform-layout.
#pragma once

#include "ir/pass.h"
#include "target/target.h"

// Gives the legalised operators on the NPU the layouts of the target's row for graph.conv_integer,
// and has the host convert what crosses. Reports an error when the NPU cannot work with that row.
bool give_npu_layouts(PassRun *run, const Target *target);
