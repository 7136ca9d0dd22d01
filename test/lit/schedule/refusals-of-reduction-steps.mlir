// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{no stage reduces over loop 'i'}}
  schedule.rfactor %i [0]
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{give one position for the new axis of stage 'S', from 0 to 1}}
  schedule.rfactor %k [2]
}

// -----

te.reducer @last ordered (%total, %x) identity [0.0 : f32] {
  te.yield %x : f32
}
func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce @last (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{stage 'S' has an ordered reducer, so its terms cannot be regrouped}}
  schedule.rfactor %k [0]
}

// -----

func.func @f() {
  %S = te.compute "S" (%i < 1073741824) reduce add (%k < 2048) -> f32 {
    %one = arith.constant 1.0 : f32
    te.yield %one : f32
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{the partial results of stage 'S' would have more than 12 dimensions or 2^40 elements}}
  schedule.rfactor %k [0]
}

// -----

func.func @f(%Y: memref<8xf32> {npuc.output}, %Z: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.for %k < 6 {
      loop.stage "S" (%vi < 8 = %i) reduce add (%vk < 6 = %k) into %Y : memref<8xf32> {
        %one = arith.constant 1.0 : f32
        loop.yield %one : f32
      }
      loop.stage "T" (%vi < 8 = %i) reduce add (%vk < 6 = %k) into %Z : memref<8xf32> {
        %one = arith.constant 1.0 : f32
        loop.yield %one : f32
      }
    }
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{stages 'S' and 'T' both reduce over loop 'k'}}
  schedule.rfactor %k [0]
}

// -----

func.func @f(%Y: memref<8xf32> {npuc.output}, %Z: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.for %k < 6 {
      loop.stage "S" (%vi < 8 = %i) reduce add (%vk < 6 = %k) if %k <= %i into %Y : memref<8xf32> {
        %one = arith.constant 1.0 : f32
        loop.yield %one : f32
      }
    }
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{a condition of stage 'S' ties a reduced loop to another loop}}
  schedule.rfactor %k [0]
}

// -----

func.func @f(%Y: memref<8xf32> {npuc.output}, %Z: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.for %k < 6 {
      loop.stage "S" (%vi < 8 = %i) reduce add (%vk < 6 = %k) if %k >= 1 into %Y : memref<8xf32> {
        %one = arith.constant 1.0 : f32
        loop.yield %one : f32
      }
    }
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{the 'if' of stage 'S' excludes the first step of its reduction}}
  schedule.decompose_reduction %S, %i
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  // expected-error @below {{stage 'P' is no reduction}}
  schedule.decompose_reduction %P, %i
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  %y, %x = schedule.loops %P
  // expected-error @below {{stage 'S' is not inside loop 'y'}}
  schedule.decompose_reduction %S, %y
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.reorder %k, %i
  // expected-error @below {{the start of stage 'S' cannot stand inside loop 'k', over which it reduces}}
  schedule.decompose_reduction %S, %i
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  schedule.vectorize %i
  // expected-error @below {{the start of stage 'S' cannot stand inside loop 'i', which is vectorized}}
  schedule.decompose_reduction %S, %k
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %out = schedule.cache_write %S "local"
  schedule.reverse_compute_at %out, %i
  // expected-error @below {{stage 'S' has a buffer of its own in each iteration of loop 'i'}}
  schedule.decompose_reduction %S, %i
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %start = schedule.decompose_reduction %S, %i
  // expected-error @below {{stage 'S' is part of a decomposed reduction; decompose it after it is placed, cached and factored}}
  schedule.decompose_reduction %S, %k
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %start = schedule.decompose_reduction %S, %i
  // expected-error @below {{stage 'S' is part of a decomposed reduction; decompose it after it is placed, cached and factored}}
  schedule.rfactor %k [0]
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %start = schedule.decompose_reduction %S, %i
  // expected-error @below {{stage 'S' is part of a decomposed reduction; decompose it after it is placed, cached and factored}}
  schedule.cache_write %S "local"
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %start = schedule.decompose_reduction %S, %i
  // expected-error @below {{stage 'start' is part of a decomposed reduction; decompose it after it is placed, cached and factored}}
  schedule.compute_inline %start
}

// -----

func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i, %k = schedule.loops %S
  %out = schedule.cache_write %S "local"
  %o = schedule.loops %out
  schedule.decompose_reduction %S, %i
  // expected-error @below {{stage 'S' is part of a decomposed reduction; decompose it after it is placed, cached and factored}}
  schedule.compute_at %S, %o
}
