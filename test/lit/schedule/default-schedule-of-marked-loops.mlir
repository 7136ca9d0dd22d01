// RUN: npu-opt %s --loop-default-schedule | FileCheck %s

// A loop that prefetches cannot be reshaped, so the rules leave its stage alone.
// CHECK-LABEL: schedule.script @prefetching {
// CHECK-NEXT: }
func.func @prefetching(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  loop.for %i < 100 prefetch "B" [0, 8] {
    loop.stage "B" (%vi < 100 = %i) into %B : memref<100xf32> {
      %a = loop.load %A[%vi] : memref<100xf32>
      loop.yield %a : f32
    }
  }
  return
}
