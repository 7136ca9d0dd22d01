// RUN: npu-opt %s --convert-te-to-loop --loop-apply-schedule --verify-diagnostics

// Only every other element of A's blocks is read, so compute_at could cut each block to three.
te.intrinsic @sum parameters (%n in [2, 8], %stride)
    axes () reduce add (%k < %n) writes (%S[%s] : f32) reads (%A[%a + %k * %stride] : f32)
formula (%x) {
  te.yield %x : f32
} update {
  loop.call "sum"(%S[%s], %A[%a], %n, %stride) : memref<?xf32>, memref<?xf32>, index, index
}

func.func @f(%X: tensor<8xf32>) -> tensor<f32> {
  %A = te.compute "A" (%i < 8) -> f32 {
    %x = te.read %X[%i] : tensor<8xf32>
    te.yield %x : f32
  }
  %S = te.compute "S" () reduce add (%k < 4) -> f32 {
    %a = te.read %A[%k * 2] : tensor<8xf32>
    te.yield %a : f32
  }
  return %S : tensor<f32>
}
schedule.script @f {
  %A = schedule.stage "A"
  schedule.transform_layout %A affine_map<(i) -> (i floordiv 4, i mod 4)>
  %S = schedule.stage "S"
  %k = schedule.loops %S
  // expected-error @below {{loop 'k' crosses the rows of a buffer that may shrink to a part of each row}}
  schedule.tensorize %k @sum
}
