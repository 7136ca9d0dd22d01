// RUN: npu-opt %s --split-input-file --verify-diagnostics --lower-to-llvm=target=x86-64-v3

te.intrinsic @dot requires "avx2,avx512f" axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  // expected-error @below {{@dot requires the feature 'avx512f', which target 'x86-64-v3' lacks}}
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
}

// -----

te.intrinsic @dot requires "dotprod" axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  // expected-error @below {{@dot requires the feature 'dotprod', which x86_64-unknown-linux-gnu does not have}}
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
}

// -----

// The copy has rows of 8 until it is moved into the loop, and then of 4.
te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  // expected-error @below {{with the buffers' final shapes, @dot does not match: the access for %B has stride 4 along loop 'k_i', but along axis %k it must have 8}}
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
  %jo, %ji = schedule.split %j [4]
  %copy = schedule.cache_read %C [1] "local"
  schedule.compute_at %copy, %jo
  schedule.tensorize %ji @dot
}

// -----

func.func @f(%C: memref<4xf32> {npuc.output}) {
  // expected-error @below {{loop 'i' does not match @dot: the module has no such intrinsic}}
  loop.for %i < 4 tensorized @dot {
    loop.stage "C" (%vi < 4 = %i) into %C : memref<4xf32> {
      %zero = arith.constant 0.0 : f32
      loop.yield %zero : f32
    }
  }
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%C: memref<4xf32> {npuc.output}) {
  // expected-error @below {{loop 'i' does not match @dot: stage 'C' does not reduce, but the intrinsic reduces by 'add'}}
  loop.for %i < 4 tensorized @dot {
    loop.stage "C" (%vi < 4 = %i) into %C : memref<4xf32> {
      %zero = arith.constant 0.0 : f32
      loop.yield %zero : f32
    }
  }
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%C: memref<4xf32> {npuc.output}) {
  // expected-error @below {{its loops were changed, or held no stage when stages were lowered}}
  loop.for %i < 4 tensorized @dot {}
  return
}

// -----

func.func @f(%C: memref<4xf32> {npuc.output}) {
  // expected-error @below {{names @dot, which is no intrinsic of this module}}
  loop.for %i < 4 tensorized @dot {}
  return
}

// -----

func.func @f(%C: memref<4xf32> {npuc.output}) {
  %row = loop.view %C : memref<4xf32>
  // expected-error @below {{names @dot, which is no intrinsic of this module}}
  loop.invoke @dot(%row[0]) : memref<4xf32>
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%C: memref<4xf32> {npuc.output}) {
  %row = loop.view %C : memref<4xf32>
  // expected-error @below {{@dot has no reset}}
  loop.invoke @dot reset (%row[0]) : memref<4xf32>
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%C: memref<4xf32> {npuc.output}) {
  %row = loop.view %C : memref<4xf32>
  // expected-error @below {{@dot takes 3 views and 0 parameters}}
  loop.invoke @dot(%row[0]) : memref<4xf32>
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f64, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %n = arith.truncf %x : f64 to f32
  %p = arith.mulf %n, %y : f32
  te.yield %p : f32
} update {}
func.func @f(%C: memref<4xf32> {npuc.output}) {
  %row = loop.view %C : memref<4xf32>
  // expected-error @below {{view 1 must hold f64}}
  loop.invoke @dot(%row[0], %row[0], %row[0]) : memref<4xf32>, memref<4xf32>, memref<4xf32>
  return
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  // expected-error @below {{calls 'npuc_kernel_f_kernel', which is also the name of a kernel}}
  loop.call "npuc_kernel_f_kernel"()
}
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
}

// -----

te.intrinsic @dot axes (%i < 4) reduce add (%k < 2)
    writes (%C[%c + %i] : f32) reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
formula (%x, %y) {
  %p = arith.mulf %x, %y : f32
  te.yield %p : f32
} update {
  loop.call "g"()
  // expected-error @below {{calls 'g' with other types than another call does}}
  loop.call "g"(%c) : index
}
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
}
