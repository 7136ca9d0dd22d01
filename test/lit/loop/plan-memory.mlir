// RUN: npu-opt %s --loop-plan-memory | FileCheck %s

func.func private @step(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  return
}

// CHECK-LABEL: func.func {{.*}}@chain(
// CHECK-NEXT: "a" in arena at 0
// CHECK-NEXT: "b" in arena at 448
// CHECK-NEXT: "c" in arena at 0
func.func @chain(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %a = loop.alloc "a" : memref<100xf32>
  %b = loop.alloc "b" : memref<100xf32>
  %c = loop.alloc "c" : memref<100xf32>
  loop.launch @step(%A, %a) on cpu : memref<100xf32>, memref<100xf32>
  loop.launch @step(%a, %b) on cpu : memref<100xf32>, memref<100xf32>
  loop.launch @step(%b, %c) on cpu : memref<100xf32>, memref<100xf32>
  loop.launch @step(%c, %B) on cpu : memref<100xf32>, memref<100xf32>

return
}

// CHECK-LABEL: func.func {{.*}}@spaces(
// CHECK-SAME: %arg0: memref<2048xf32> {npuc.output}, %arg1: memref<f32>)
// CHECK-NEXT: "small" in stack
// CHECK-NEXT: loop.for
// CHECK-NEXT: "first" in scratch at 0
// CHECK-NEXT: "second" in scratch at 8192
func.func private @spaces() {
  %large = loop.alloc : memref<2048xf32>
  %w = loop.constant dense<1.0> : tensor<f32>
  %small = loop.alloc "small" : memref<100xf32>
  loop.for %i < 4 parallel {
    %first = loop.alloc "first" : memref<2048xf32>
    %second = loop.alloc "second" : memref<2048xf32>
  }
  return
}

// CHECK-LABEL: func.func {{.*}}@main(
// CHECK-NEXT: %[[T:.*]] = loop.alloc in arena at 0 : memref<2048xf32>
// CHECK-NEXT: %[[W:.*]] = loop.constant
// CHECK-NEXT: loop.launch @spaces(%[[T]], %[[W]])
func.func @main() {
  loop.launch @spaces() on cpu
  return
}

// Each copy of an unrolled body would have its own stack memory.
// CHECK-LABEL: func.func {{.*}}@unrolled(
// CHECK-NOT: in stack
// CHECK: return
func.func private @unrolled() {
  loop.for %i < 1000 unrolled {
    %t = loop.alloc : memref<100xf32>
  }
  return
}

func.func private @grow(%A: memref<16xf32>, %B: memref<16xf32> {npuc.output}) {
  return
}
func.func private @widen(%A: memref<16xf32>, %B: memref<32xf32> {npuc.output}) {
  return
}

// In order of time, "c" would not fit in the hole that "a" leaves.
// CHECK-LABEL: func.func {{.*}}@largest_first(
// CHECK-NEXT: "a" in arena at 0
// CHECK-NEXT: "b" in arena at 128
// CHECK-NEXT: "c" in arena at 0
func.func @largest_first() {
  %a = loop.alloc "a" : memref<16xf32>
  %b = loop.alloc "b" : memref<16xf32>
  %c = loop.alloc "c" : memref<32xf32>
  loop.launch @grow(%a, %b) on cpu : memref<16xf32>, memref<16xf32>
  loop.launch @widen(%b, %c) on cpu : memref<16xf32>, memref<32xf32>
  return
}
