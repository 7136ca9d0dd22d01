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
  // expected-error @below {{there is no thread axis 'warp'; there are block.x, block.y}}
  schedule.bind %i "warp"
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
  // expected-error @below {{loop 'k' cannot be bound to block.x: its 6 iterations all write the same elements of stage 'S'}}
  schedule.bind %k "block.x"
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
  schedule.bind %x "block.x"
  // expected-error @below {{loop 'y' cannot be bound to block.x: loop 'x' of the same nest already is}}
  schedule.bind %y "block.x"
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
  schedule.bind %i "vthread"
  // expected-error @below {{loop 'i' is already bound to vthread}}
  schedule.parallel %i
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
  // expected-error @below {{stage 'S' writes a result, whose scope cannot change}}
  schedule.set_scope %S "shared"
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
  // expected-error @below {{there is no scope 'warp'; there are global, shared, local and fragment}}
  schedule.set_scope %P "warp"
}

// -----

func.func @f() {
  %T = loop.alloc : memref<1x1xf32>
  loop.stage "S" (%i < 1 = 0, %j < 1 = 0) into %T : memref<1x1xf32> {
    %one = arith.constant 1.0 : f32
    loop.yield %one : f32
  }
  loop.launch @g(%T) on cpu : memref<1x1xf32>
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  // expected-error @below {{stage 'S' is passed to another kernel, so its scope cannot change}}
  schedule.set_scope %S "local"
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
  // expected-error @below {{takes a dimension, a factor and an offset, but has 2 numbers}}
  schedule.storage_align %P [0, 8]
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
  // expected-error @below {{cannot align stage 'P': dimension 1 has no stride to pad}}
  schedule.storage_align %P [1, 8, 1]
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
  // expected-error @below {{the factor 0 must lie between 1 and 65536}}
  schedule.storage_align %P [0, 0, 0]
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
  // expected-error @below {{the offset 8 is no remainder of the factor 8}}
  schedule.storage_align %P [0, 8, 8]
}

// -----

func.func @f() {
  %S = te.compute "S" (%i < 1073741824, %j < 2) -> f32 {
    %one = arith.constant 1.0 : f32
    te.yield %one : f32
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  // expected-error @below {{cannot align stage 'S': it would have more than 2^40 elements}}
  schedule.storage_align %S [0, 65536, 0]
}

// -----

func.func @f(%Y: memref<f32> {npuc.output}) {
  %T = loop.alloc : memref<1x1xf32>
  loop.stage "S" (%i < 1 = 0, %j < 1 = 0) into %T : memref<1x1xf32> {
    %one = arith.constant 1.0 : f32
    loop.yield %one : f32
  }
  loop.launch @g() on cpu
  loop.stage "R" () into %Y : memref<f32> {
    %t = loop.load %T[0, 0] : memref<1x1xf32>
    loop.yield %t : f32
  }
  return
}
schedule.script @f {
  %S = schedule.stage "S"
  // expected-error @below {{cannot align stage 'S': another kernel uses it too}}
  schedule.storage_align %S [0, 8, 0]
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
  // expected-error @below {{cannot double the buffer of stage 'P': it is in no loop; place its stage with compute_at first}}
  schedule.double_buffer %P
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
  schedule.compute_at %P, %i
  schedule.parallel %i
  // expected-error @below {{loop 'i' is parallel, so no iteration is the next one}}
  schedule.double_buffer %P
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
  %C = schedule.cache_read %S [0] "local"
  schedule.compute_at %C, %i
  schedule.compute_at %P, %i
  // expected-error @below {{it is computed from a buffer that loop 'i' writes too, and that is not double}}
  schedule.double_buffer %C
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
  schedule.compute_at %P, %i
  schedule.double_buffer %P
  // expected-error @below {{would spoil the double buffer 'P': loop 'i' is parallel}}
  schedule.parallel %i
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
  %C = schedule.cache_read %P [0] "local"
  schedule.compute_at %P, %i
  schedule.double_buffer %P
  // expected-error @below {{would spoil the double buffer 'P': it is computed from a buffer that loop 'i' writes too}}
  schedule.compute_at %C, %i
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
  // expected-error @below {{takes the number of a buffer, a distance and perhaps a burst, but has 1 numbers}}
  schedule.prefetch %S, %i [0]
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
  // expected-error @below {{cannot prefetch for stage 'P' in loop 'i': the stage is not in the loop}}
  schedule.prefetch %P, %i [0, 1]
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
  // expected-error @below {{the stage reads 1 buffers; give the number of one, from 0}}
  schedule.prefetch %S, %i [1, 1]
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
  // expected-error @below {{the distance 8 must be at least 1 and less than the loop's 8 iterations}}
  schedule.prefetch %S, %i [0, 8]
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
  // expected-error @below {{loop 'i' is vectorized}}
  schedule.prefetch %S, %k [0, 1]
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
  schedule.compute_at %P, %i
  // expected-error @below {{each iteration has a buffer of its own}}
  schedule.prefetch %S, %i [0, 1]
}

// -----

func.func @f(%X: tensor<8xi32>) -> tensor<8xi32> {
  %zero = arith.constant 0 : i32
  %S = te.compute "S" (%i < 8) -> i32 {
    %n = te.read %X[%i] : tensor<8xi32>
    %at = arith.index_cast %n : i32 to index
    %a = te.read %X[%at] if %at >= 0, %at < 8 else %zero : tensor<8xi32>
    te.yield %a : i32
  }
  return %S : tensor<8xi32>
}
schedule.script @f {
  %S = schedule.stage "S"
  %i = schedule.loops %S
  // expected-error @below {{the position that is read comes from data}}
  schedule.prefetch %S, %i [0, 1]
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
  schedule.prefetch %S, %i [0, 1]
  // expected-error @below {{would spoil the prefetch for stage 'S' in loop 'i': the step replaces the loop}}
  schedule.split %i [2]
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
  schedule.prefetch %S, %i [0, 1]
  // expected-error @below {{the stage no longer reads that buffer under that number}}
  schedule.cache_read %S [0] "local"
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
  // expected-error @below {{stage 'S' writes a result, whose layout cannot change}}
  schedule.transform_layout %S affine_map<(i) -> (i)>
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
  // expected-error @below {{needs an affine map without symbols}}
  schedule.transform_layout %P affine_map<(y, x)[n] -> (x, y)>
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
  // expected-error @below {{each result of a layout must be one digit of one dimension}}
  schedule.transform_layout %P affine_map<(y, x) -> (x + y, y)>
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
  // expected-error @below {{a layout must hold every digit of every dimension exactly once}}
  schedule.transform_layout %P affine_map<(y, x) -> (x floordiv 2, y)>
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
  // expected-error @below {{the map takes 1 indices, but stage 'P' has 2 dimensions}}
  schedule.transform_layout %P affine_map<(y) -> (y)>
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
  // expected-error @below {{stage 'P' would have more than 2^40 elements with its padding}}
  schedule.transform_layout %P affine_map<(y, x) -> (y, x floordiv 1099511627776, x mod 1099511627776)>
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
  schedule.storage_align %P [0, 8, 1]
  // expected-error @below {{stage 'P' has aligned strides; transform its layout first}}
  schedule.transform_layout %P affine_map<(y, x) -> (x, y)>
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
  schedule.compute_at %P, %i
  // expected-error @below {{stage 'P' shares its loops with another}}
  schedule.transform_layout %P affine_map<(y, x) -> (x, y)>
}

// -----

func.func @f() -> tensor<4xf32> {
  %P = te.compute "P" (%a0 < 1, %a1 < 1, %a2 < 1, %a3 < 1, %a4 < 1, %a5 < 1, %a6 < 1, %a7 < 1, %a8 < 1, %a9 < 1, %a10 < 1, %a11 < 1) -> f32 {
    %one = arith.constant 1.0 : f32
    te.yield %one : f32
  }
  %S = te.compute "S" (%i < 4) -> f32 {
    %p = te.read %P[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : tensor<1x1x1x1x1x1x1x1x1x1x1x1xf32>
    te.yield %p : f32
  }
  return %S : tensor<4xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %S = schedule.stage "S"
  %i = schedule.loops %S
  schedule.compute_at %P, %i
  // expected-error @below {{it would have too many dimensions or elements}}
  schedule.double_buffer %P
}

// -----

func.func private @other(%A: tensor<4x4xf32>) -> tensor<4x4xf32> {
  return %A : tensor<4x4xf32>
}
func.func @f(%A: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>) {
  %P = te.compute "P" (%i < 4, %j < 4) -> f32 {
    %a = te.read %A[%j, %i] : tensor<4x4xf32>
    te.yield %a : f32
  }
  %Q = te.compute "Q" (%i < 4) -> f32 {
    %p = te.read %P[%i, %i] : tensor<4x4xf32>
    te.yield %p : f32
  }
  %B = call @other(%A) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %S = te.compute "S" (%i < 4) -> f32 {
    %q = te.read %Q[%i] : tensor<4xf32>
    te.yield %q : f32
  }
  return %B, %S : tensor<4x4xf32>, tensor<4xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %Q = schedule.stage "Q"
  schedule.storage_align %P [0, 8, 1]
  // expected-error @below {{would spoil the strides of 'P': another kernel uses it too}}
  schedule.compute_inline %Q
}
