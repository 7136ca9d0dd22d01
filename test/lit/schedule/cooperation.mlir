// RUN: npu-opt %s --convert-te-to-loop --loop-apply-schedule --loop-lower-stages --loop-infer-bounds \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

// Two virtual threads of four threads read a window of three: ten elements in all.
// CHECK-LABEL: @shared
// CHECK: loop.for %t < 4 bound to thread.x {
// CHECK-NEXT: loop.alloc "tile" : memref<10xf32, "shared">
// CHECK-NEXT: loop.for %{{.*}} < 10 bound to thread.x {
func.func @shared(%X: tensor<34xf32>) -> tensor<32xf32> {
  %S = te.compute "S" (%i < 32) reduce add (%k < 3) -> f32 {
    %a = te.read %X[%i + %k] : tensor<34xf32>
    te.yield %a : f32
  }
  return %S : tensor<32xf32>
}
schedule.script @shared {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %b, %v, %t = schedule.split %i [2, 4]
  schedule.bind %b "block.x"
  schedule.bind %v "vthread"
  schedule.bind %t "thread.x"
  %tile = schedule.cache_read %S [0] "shared"
  schedule.compute_at %tile, %t
  %l0, %l1, %l2, %fetch = schedule.loops %tile
  schedule.bind %fetch "thread.x"
}

// -----

func.func @placed_too_early(%X: tensor<34xf32>) -> tensor<32xf32> {
  %S = te.compute "S" (%i < 32) reduce add (%k < 3) -> f32 {
    %a = te.read %X[%i + %k] : tensor<34xf32>
    te.yield %a : f32
  }
  return %S : tensor<32xf32>
}
schedule.script @placed_too_early {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %tile = schedule.cache_read %S [0] "shared"
  schedule.compute_at %tile, %i
  schedule.bind %i "thread.x"
  %l0, %fetch = schedule.loops %tile
  // expected-error @below {{cannot both be bound to thread.x: stage 'tile' computes another part in each iteration of 'i'}}
  schedule.bind %fetch "thread.x"
}

// -----

te.reducer @horner ordered (%total, %x) identity [0.0 : f32] {
  %twice = arith.addf %total, %total : f32
  %next = arith.addf %twice, %x : f32
  te.yield %next : f32
}
func.func @ordered(%X: tensor<6xf32>) -> tensor<f32> {
  %S = te.compute "S" () reduce @horner (%k < 6) -> f32 {
    %a = te.read %X[%k] : tensor<6xf32>
    te.yield %a : f32
  }
  return %S : tensor<f32>
}
schedule.script @ordered {
  %S = schedule.stage "S"
  %k = schedule.loops %S
  // expected-error @below {{loop 'k' cannot be bound to thread.x: the reducer of stage 'S' depends on the order of its terms}}
  schedule.bind %k "thread.x"
}
