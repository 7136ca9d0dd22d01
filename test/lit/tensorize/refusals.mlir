// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{there is no intrinsic @dit; there are @dot, @aarch64_sdot, }}
  schedule.tensorize %j @dit
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{@f is a 'func.func', not an intrinsic}}
  schedule.tensorize %j @f
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'i' does not match @dot: loop 'j' is spatial loop number 2, but the intrinsic has 1 such axis}}
  schedule.tensorize %i @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{no spatial loop is left for axis %i, whose extent is 4}}
  schedule.tensorize %k @dot
}

// -----

te.intrinsic @dot axes (%i < 16) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'j' has 8 iterations, but axis %i takes 16}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot parameters (%n in [8, 64]) axes (%i < 4) reduce add (%k < %n)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{loop 'k' has 4 iterations, but axis %k takes %n in [8, 64]}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce max (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{stage 'C' reduces by 'max', but the intrinsic reduces by 'add'}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage writes f32, but %C holds i32}}
  schedule.tensorize %j @x86_avx_vnni
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32 in "local", %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage reads a buffer in scope 'global', but %A must be in 'local'}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.addf %a, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage has 'arith.addf' of f32 where the formula has 'arith.mulf' of f32}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y fastmath<nnan> : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage's 'arith.mulf' has other attributes than the formula's}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.subf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.subf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the access for %A has stride 1 along loop 'j', but along axis %i it must have 0}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %two = arith.constant 2.0 : f32
    %p = arith.mulf %a, %two : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage has the constant 2.000000e+00 : f32 where the formula has a read of f32}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %s = arith.mulf %x, %x : f32
  %p = arith.subf %s, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %s = arith.mulf %a, %b : f32
    %p = arith.subf %s, %b : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the stage has two different reads where the formula uses one element twice}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 4] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the access for %B has stride 8 along loop 'k', but along axis %k it must have 4}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot parameters (%s) axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k * %s] : f32, %B[%b + %i + %k * %s] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the access for %B has stride 8 along loop 'k', but along axis %k it must have %s, which is already 1}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j floordiv 2] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the access for %B has no constant stride along loop 'j', whose variable it divides}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %d = te.read %B[0, 0] : tensor<4x8xf32>
    %n = arith.fptosi %d : f32 to i32
    %at = arith.index_cast %n : i32 to index
    %a = te.read %A[%at, %k] if %at >= 0, %at < 6 else %d : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{the read for %B has an index that is computed from data}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.unroll %k
  // expected-error @below {{loop 'k' is unrolled, and tensorized loops must be serial}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.vectorize %i
  // expected-error @below {{loop 'i' around it is vectorized}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %copy = schedule.cache_read %C [1] "local"
  schedule.compute_at %copy, %j
  // expected-error @below {{loop 'j' must hold one loop or one stage, and nothing else}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.prefetch %C, %j [1, 1]
  // expected-error @below {{loop 'j' prefetches, which a tensorized loop cannot}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 8) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @dot
  // expected-error @below {{loop 'j' is already tensorized}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 8) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @dot
  // expected-error @below {{loop 'j' around it is tensorized}}
  schedule.tensorize %k @dot
}

// -----

te.intrinsic @dot axes (%i < 8) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @dot
  // expected-error @below {{would reshape the tensorized loops from 'j' inward; take this step before tensorize}}
  schedule.split %k [2]
}

// -----

te.intrinsic @dot axes (%i < 8) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @dot
  // expected-error @below {{would reshape the tensorized loops from 'j' inward}}
  schedule.reorder %j, %i
}

// -----

te.intrinsic @dot axes (%i < 8) reduce add (%k < 4)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  schedule.tensorize %j @dot
  // expected-error @below {{loop 'j' would no longer match @dot: loop 'j' is parallel, and tensorized loops must be serial}}
  schedule.parallel %j
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
te.reducer @sum (%total, %x) identity [0.0 : f32] {
  %sum = arith.addf %total, %x : f32
  te.yield %sum : f32
}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce @sum (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{stage 'C' reduces by '@sum', but the intrinsic reduces by 'add'}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
te.reducer @sums (%s, %t, %x, %y) identity [0.0 : f32, 0.0 : f32] {
  %first = arith.addf %s, %x : f32
  %second = arith.addf %t, %y : f32
  te.yield %first, %second : f32, f32
}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C:2 = te.compute "C" (%i < 6, %j < 8) reduce @sums (%k < 4) -> f32, f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p, %p : f32, f32
  }
  return %C#0 : tensor<6x8xf32>
}
schedule.script @f {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  // expected-error @below {{stage 'C' has several results, and an intrinsic has one}}
  schedule.tensorize %j @dot
}

// -----

te.intrinsic @copy axes (%i < 4) writes (%B[%b + %i] : f32) reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {}
func.func @f(%A: memref<4xf32>, %B: memref<4xf32> {npuc.output}) {
  loop.for %again < 2 {
    loop.for %i < 4 {
      loop.stage "B" (%vi < 4 = %i) into %B : memref<4xf32> {
        %a = loop.load %A[%vi] : memref<4xf32>
        loop.yield %a : f32
      }
    }
  }
  return
}
schedule.script @f {
  %B = schedule.stage "B"
  %again, %i = schedule.loops %B
  // expected-error @below {{loop 'again' feeds no axis of stage 'B'}}
  schedule.tensorize %again @copy
}
