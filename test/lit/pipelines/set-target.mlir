// RUN: npu-opt %s --npuc-set-target | FileCheck %s --check-prefix=KEPT
// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 | FileCheck %s --check-prefix=GIVEN
// RUN: not npu-opt %s --lower-to-llvm=target=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// KEPT: npuc.target = "x86-64-v4"
// GIVEN: npuc.target = "x86-64-v3"
// UNKNOWN: error: {{.*}}abacus
module attributes {npuc.target = "x86-64-v4"} {
}
