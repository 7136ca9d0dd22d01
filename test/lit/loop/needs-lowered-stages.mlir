// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-flatten-buffers
// RUN: npu-opt %s --verify-diagnostics --loop-specialize

// expected-error @below {{still has stages; run --loop-lower-stages first}}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}
