// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{@f has no stage 'D'; it has 'C'}}
  %D = schedule.stage "D"
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{gives 2 results here, but the script names 3}}
  %a, %b, %c = schedule.split %i [2]
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %ii = schedule.split %i [2]
  // expected-error @below {{loop 'i' no longer exists; an earlier step replaced it}}
  schedule.unroll %i
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{needs at least one factor for loop 'i'}}
  schedule.split %i []
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{cannot split loop 'i' by 0; a factor must be positive}}
  schedule.split %i [0]
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the factors for loop 'i' multiply to 2^31 or more}}
  schedule.split %i [65536, 32768]
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.parallel %i
  // expected-error @below {{loop 'i' is already parallel; reshape loops before marking them}}
  schedule.split %i [2]
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'k' is not directly inside loop 'i'}}
  schedule.fuse %i, %k
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' is spatial and loop 'k' is reduced in stage 'C'; only loops of one role can be fused}}
  schedule.fuse %j, %k
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x0xf32> {
  %C = te.compute "C" (%i < 8, %j < 0) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x0xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' has no iterations}}
  schedule.fuse %i, %j
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x1024xf32> {
  %C = te.compute "C" (%i < 8, %j < 1024) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x1024xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %io, %ii = schedule.split %i [2000000000]
  // expected-error @below {{the fused loop would have more than 2^40 iterations}}
  schedule.fuse %io, %ii, %j
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' is named twice}}
  schedule.reorder %j, %i, %j
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{has 1 sizes for 2 loops}}
  schedule.tile %i, %j [2]
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.unroll %i
  // expected-error @below {{loop 'i' is already unrolled}}
  schedule.parallel %i
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x257xf32> {
  %C = te.compute "C" (%i < 8, %j < 257) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x257xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' has 257 iterations, and at most 256 can be vectorized; split it first}}
  schedule.vectorize %j
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x1025xf32> {
  %C = te.compute "C" (%i < 8, %j < 1025) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x1025xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' has 1025 iterations, and at most 1024 can be unrolled; split it first}}
  schedule.unroll %j
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'k' cannot be parallel: its 4 iterations all write the same elements of stage 'C'}}
  schedule.parallel %k
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'k' cannot be vectorized: its 4 iterations all write the same elements of stage 'C'}}
  schedule.vectorize %k
}

// -----

func.func @f(%A: tensor<1xf32>) -> tensor<8x6xf32> {
  %C = te.compute "C" (%i < 8, %j < 6) reduce add (%k < 4) -> f32 {
    %a = te.read %A[0] : tensor<1xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x6xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.vectorize %j
  // expected-error @below {{stage 'C' already has the vectorized loop 'j'}}
  schedule.vectorize %i
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) -> f32 {
    %a = te.read %A[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%y < 8, %x < 8) -> f32 {
    %a = te.read %P[%y, %x] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  // expected-error @below {{loops 'y' and 'i' are not one inside the other}}
  schedule.reorder %i, %y
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) -> f32 {
    %a = te.read %A[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%y < 8, %x < 8) -> f32 {
    %a = te.read %P[%y, %x] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  schedule.compute_at %P, %y
  // expected-error @below {{loop 'y' holds more than loop 'x'}}
  schedule.reorder %x, %y
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) -> f32 {
    %a = te.read %A[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%y < 8, %x < 8) -> f32 {
    %a = te.read %P[%y, %x] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  schedule.compute_at %P, %y
  // expected-error @below {{loop 'y' must hold exactly one stage, and no buffer, to be vectorized}}
  schedule.vectorize %y
}
