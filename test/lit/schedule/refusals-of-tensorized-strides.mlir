// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

te.intrinsic @copy parameters (%step) axes (%i < 4)
    writes (%B[%b + %i] : f32) reads (%A[%a + %i * %step] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  loop.call "copy"(%B[%b], %A[%a], %step) : memref<?xf32>, memref<?xf32>, index
}

func.func @f(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %B = te.compute "B" (%i < 4) -> f32 {
    %a = te.read %x[3 - %i, 0] : tensor<4x3xf32>
    te.yield %a : f32
  }
  return %B : tensor<4xf32>
}

// The cache's strides are not final, but this one will stay negative.
schedule.script @f {
  %B = schedule.stage "B"
  %i = schedule.loops %B
  schedule.cache_read %B [0] "local"
  // expected-error @+1 {{the access for %A has stride -3 along loop 'i', but along axis %i it must have %step in [0, 1099511627776]}}
  schedule.tensorize %i @copy
}

// -----

te.intrinsic @copy parameters (%step) axes (%i < 4)
    writes (%B[%b + %i] : f32) reads (%A[%a + %i * %step] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  loop.call "copy"(%B[%b], %A[%a], %step) : memref<?xf32>, memref<?xf32>, index
}

func.func @f(%x: tensor<4x3xf32>) -> tensor<12xf32> {
  %B = te.compute "B" (%i < 12) -> f32 {
    %a = te.read %x[%i floordiv 3, %i mod 3] : tensor<4x3xf32>
    te.yield %a : f32
  }
  return %B : tensor<12xf32>
}

schedule.script @f {
  %B = schedule.stage "B"
  %i = schedule.loops %B
  %cache = schedule.cache_read %B [0] "local"
  schedule.tensorize %i @copy
  // expected-error @+1 {{loop 'i_i' would no longer match @copy: loop 'i_i' crosses the rows of a buffer with aligned strides}}
  schedule.storage_align %cache [0, 4, 0]
}

// -----

te.intrinsic @copy parameters (%step) axes (%i < 4)
    writes (%B[%b + %i] : f32) reads (%A[%a + %i * %step] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  loop.call "copy"(%B[%b], %A[%a], %step) : memref<?xf32>, memref<?xf32>, index
}

func.func @f(%x: tensor<6xf32>) -> tensor<12xf32> {
  %B = te.compute "B" (%i < 12) -> f32 {
    %a = te.read %x[%i mod 6] : tensor<6xf32>
    te.yield %a : f32
  }
  return %B : tensor<12xf32>
}

// Six steps do not wrap, but the two tiles of four that cover them would.
schedule.script @f {
  %B = schedule.stage "B"
  %i = schedule.loops %B
  %io, %ii = schedule.split %i [6]
  // expected-error @+1 {{loop 'ii_i' would no longer match @copy: the access for %A has no constant stride along loop 'ii_i'}}
  schedule.tensorize %ii @copy
}
