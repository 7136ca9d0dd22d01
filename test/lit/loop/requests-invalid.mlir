// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-insert-prefetches --loop-align-storage --loop-double-buffer

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{there is no thread axis 'warp'}}
  loop.for %i < 2 bound to warp {}
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  loop.for %i < 2 bound to block.x {
  // expected-error @below {{is bound to block.x, and so is a loop around it}}
  loop.for %j < 2 bound to block.x {}
  }
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{each 'prefetch' must be a stage's name and two or three integers}}
  loop.for %i < 2 attributes {prefetch = [1]} {}
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{cannot prefetch for stage 'S': the stage is not in the loop}}
  loop.for %i < 2 prefetch "S" [0, 1] {}
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{has 1 indices for 2 dimensions}}
  loop.prefetch %X[0] : memref<8x6xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{is 'continuing', but reduces nothing}}
  loop.stage "S" (%i < 8 = 0) continuing into %Y : memref<8xf32> {
    %one = arith.constant 1.0 : f32
    loop.yield %one : f32
  }
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{'aligned' needs a dimension, a factor and an offset for each stride}}
  %t = loop.alloc {aligned = [0]} : memref<2x2xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{cannot be aligned: dimension 1 has no stride to pad}}
  %t = loop.alloc aligned [1, 4, 0] : memref<2x2xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{aligns dimension 0 twice}}
  %t = loop.alloc aligned [0, 4, 0] aligned [0, 4, 1] : memref<2x2xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{cannot be aligned: a 'loop.view' uses it}}
  %t = loop.alloc aligned [0, 4, 0] : memref<2x2xf32>
  %row = loop.view %t : memref<2x2xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  // expected-error @below {{cannot be doubled: it is in no loop}}
  %t = loop.alloc double_buffered : memref<2xf32>
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  %one = arith.constant 1.0 : f32
  loop.for %i < 8 {
  // expected-error @below {{cannot be doubled: it is read before it is filled}}
  %t = loop.alloc double_buffered : memref<f32>
  %old = loop.load %t[] : memref<f32>
  loop.store %one, %t[] : memref<f32>
  }
  return
}

// -----

func.func @f(%X: memref<8x6xf32>, %Y: memref<8xf32> {npuc.output}) {
  %one = arith.constant 1.0 : f32
  loop.for %i < 8 {
  // expected-error @below {{the loops that fill it also write a buffer that is not double}}
  %t = loop.alloc double_buffered : memref<f32>
  loop.if true {
    loop.store %one, %t[] : memref<f32>
    loop.store %one, %Y[%i] : memref<8xf32>
  }
  }
  return
}
