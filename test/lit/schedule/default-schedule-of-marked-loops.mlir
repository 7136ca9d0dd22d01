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

// Nor can one that is tensorized.
// CHECK-LABEL: schedule.script @tensorized {
// CHECK-NEXT: }
func.func @tensorized(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  loop.for %i < 100 tensorized @copy {
    loop.stage "B" (%vi < 100 = %i) into %B : memref<100xf32> {
      %a = loop.load %A[%vi] : memref<100xf32>
      loop.yield %a : f32
    }
  }
  return
}

te.intrinsic @copy axes (%i < 100) writes (%B[%b + %i] : f32) reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  %row = vector.load %A[%a] : memref<?xf32>, vector<100xf32>
  vector.store %row, %B[%b] : memref<?xf32>, vector<100xf32>
}
