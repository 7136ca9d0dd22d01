// RUN: npu-opt %s --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

te.intrinsic @sum parameters (%n in [1, 2], %m in [1, 4], %step)
    axes (%i < %n) reduce add (%k < %m)
    writes (%S[%s + %i] : f32) reads (%A[%a + %i * %step + %k] : f32)
formula (%x) {
  te.yield %x : f32
} update {
  loop.call "sum"(%S[%s], %A[%a], %n, %m, %step) : memref<?xf32>, memref<?xf32>, index, index, index
}

func.func @f(%x: tensor<4xf32>) -> tensor<f32> {
  %S = te.compute "S" () reduce add (%k < 4) -> f32 {
    %a = te.read %x[%k] : tensor<4xf32>
    te.yield %a : f32
  }
  return %S : tensor<f32>
}

// The loop becomes spatial, and is too long for that axis. Only tensorize itself splits loops.
schedule.script @f {
  %S = schedule.stage "S"
  %k = schedule.loops %S
  schedule.tensorize %k @sum
  // expected-error @+1 {{loop 'k' would no longer match @sum: loop 'k' has 4 iterations, but axis %i takes %n in [1, 2]}}
  schedule.rfactor %k [0]
}
