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
  // expected-error @below {{stage 'C' is already in the nest of loop 'i'}}
  schedule.compute_at %C, %i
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
  // expected-error @below {{stage 'C' is a reduction, which has no formula for one element}}
  schedule.compute_inline %C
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
  // expected-error @below {{stage 'C' reads 1 buffers; give the number of one, from 0}}
  schedule.cache_read %C [1] "local"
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
  // expected-error @below {{there is no scope 'texture'; there are global, shared, local and fragment}}
  schedule.cache_read %C [0] "texture"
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
  // expected-error @below {{there is no scope 'texture'}}
  schedule.cache_write %C "texture"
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
  schedule.compute_inline %P
  // expected-error @below {{stage 'P' no longer exists; an earlier step replaced it}}
  schedule.compute_inline %P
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
  // expected-error @below {{stage 'C' writes a result, which must be stored}}
  schedule.compute_inline %C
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
  // expected-error @below {{stage 'P' shares its loops with another}}
  schedule.compute_inline %P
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
  schedule.vectorize %x
  // expected-error @below {{no stage can be placed inside the vectorized loop 'x'}}
  schedule.compute_at %P, %x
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
  // expected-error @below {{stage 'C' writes a result, which must be computed whole; use cache_write first}}
  schedule.compute_at %C, %i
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
  %D = te.compute "D" (%m < 8, %n < 8) -> f32 {
    %a = te.read %P[%m, %n] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  %D = schedule.stage "D"
  // expected-error @below {{stage 'D' reads stage 'P' outside loop 'y'}}
  schedule.compute_at %P, %y
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) -> f32 {
    %a = te.read %A[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%y < 8, %x < 8) -> f32 {
    %a = te.read %P[%x, %y] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  // expected-error @below {{stage 'C' must read stage 'P' at its own position and nowhere else}}
  schedule.reverse_compute_at %C, %i
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) reduce add (%k < 4) -> f32 {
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
  %i, %j, %k = schedule.loops %P
  %y, %x = schedule.loops %C
  // expected-error @below {{stage 'P' is not finished inside loop 'k', over which it reduces}}
  schedule.reverse_compute_at %C, %k
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%i < 8, %j < 8) -> f32 {
    %a = te.read %A[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%y < 8, %x < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %P[%y, %x] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x, %k = schedule.loops %C
  // expected-error @below {{stage 'C' is a reduction; only an elementwise stage can follow its producer}}
  schedule.reverse_compute_at %C, %i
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
  %D = te.compute "D" (%m < 8, %n < 8) -> f32 {
    %a = te.read %C[%m, %n] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  %D = schedule.stage "D"
  // expected-error @below {{stage 'D' reads stage 'C', which is not yet computed in loop 'i'}}
  schedule.reverse_compute_at %D, %i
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
  %D = te.compute "D" (%m < 8, %n < 8) -> f32 {
    %a = te.read %A[%m, %n] : tensor<8x8xf32>
    te.yield %a : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %i, %j = schedule.loops %P
  %y, %x = schedule.loops %C
  %D = schedule.stage "D"
  // expected-error @below {{stage 'D' reads nothing that loop 'i' computes}}
  schedule.reverse_compute_at %D, %i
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
  // expected-error @below {{stage 'P' is computed in the loops of stage 'C'; cache it first}}
  schedule.cache_read %C [0] "local"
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
  // expected-error @below {{stage 'P' is read in its own loops; cache it before placing stages}}
  schedule.cache_write %P "local"
}
