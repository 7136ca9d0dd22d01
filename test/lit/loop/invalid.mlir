// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{index 0 runs from 1 to 8, outside [0, 8), and no condition limits it}}
    %a = loop.load %A[%i + 1] : memref<8xf32>
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 9 {
    %a = arith.constant 0.0 : f32
    // expected-error @below {{index 0 runs from 0 to 8, outside [0, 8), and no condition limits it}}
    loop.store %a, %B[%i] : memref<8xf32>
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 9 {
    // expected-error @below {{index 0 runs from 0 to 8, outside [0, 8), and no condition limits it}}
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %x = arith.constant 4294967296 : index
  // expected-error @below {{its indices overflow}}
  %a = loop.load %A[%x * 4294967296] : memref<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{is not a memref}}
  %a = loop.load %A[0] : tensor<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %a = arith.constant 0.0 : f32
  // expected-error @below {{may write only a 'loop.alloc' or an argument marked}}
  loop.store %a, %A[0] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %a = arith.constant 0.0 : f32
  %row = loop.view %A : memref<8xf32>
  // expected-error @below {{may write only a 'loop.alloc' or an argument marked}}
  loop.store %a, %row[0] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{may write only a 'loop.alloc' or an argument marked}}
    loop.stage "B" (%v < 8 = %i) into %A : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %a = arith.constant 0.0 : f32
  // expected-error @below {{expected the type of the buffer that is written}}
  loop.store %a, %B[0] : f32
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %a = arith.constant 0.0 : f32
  // expected-error @below {{has 0 indices for 1 dimensions}}
  loop.store %a, %B[] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{takes a buffer and a value before its indices}}
    "loop.store"(%B, %i) {indices = affine_map<(d0) -> (d0)>} : (memref<8xf32>, index) -> ()
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{its value must have the type f32}}
    "loop.store"(%B, %i, %i) {indices = affine_map<(d0) -> (d0)>} : (memref<8xf32>, index, index) -> ()
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected arena, scratch, shared or stack}}
  %t = loop.alloc in : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has the unknown space 'heap'; there are arena, scratch, shared and stack}}
  %t = loop.alloc in heap : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has an offset when it is in the arena, in scratch or in shared memory, and only then}}
  %t = loop.alloc in arena : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has an offset when it is in the arena, in scratch or in shared memory, and only then}}
  %t = loop.alloc in stack at 0 : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{its offset must be a multiple of 64 between 0 and 2^46}}
  %t = loop.alloc in arena at 32 : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has a layout; buffers are row-major}}
  %t = loop.alloc : memref<8xf32, strided<[2]>>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has a memory space that is not the name of a scope}}
  %t = loop.alloc : memref<8xf32, 3>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{this type is not a tensor or a buffer of known rank}}
  %row = loop.view %x : f32
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{its result must be memref<8xf32>}}
  %row = "loop.view"(%A) : (memref<8xf32>) -> memref<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{the constant is not written as 'dense' or 'dense_resource'}}
  %w = loop.constant 1.0 : f32 {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{its value has an unsupported element type}}
  %w = "loop.constant"() {value = dense<1.0> : tensor<f80>} : () -> memref<f80>
  return
}

// -----

func.func @f() {
  // expected-error @below {{its result must be memref<f32>}}
  %w = "loop.constant"() {value = dense<1.0> : tensor<f32>} : () -> memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected a kernel, such as @matmul}}
  loop.launch g() on cpu
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected a device, such as cpu}}
  loop.launch @g() on 0
  return
}

// -----

func.func @f() {
  // expected-error @below {{has the unknown device 'abacus'; there are cpu, gpu and npu}}
  loop.launch @g() on abacus
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{its argument, tensor<8xf32>, is not a memref}}
  loop.launch @g(%A) on cpu : tensor<8xf32>
  return
}

// -----

func.func @f() {
  loop.for %i < 8 {
    // expected-error @below {{must be directly inside 'func.func'}}
    loop.launch @g() on cpu
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{an extent must lie between 0 and 2^40}}
  loop.for %i < -1 {
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{its body must have one argument}}
  "loop.for"() ({
  ^bb0:
  }) {axes = ["i"], extents = affine_map<() -> (8)>} : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @below {{has the unknown kind 'fast'; there are parallel, vectorized and unrolled}}
  "loop.for"() ({
  ^bb0(%i: index):
  }) {axes = ["i"], extents = affine_map<() -> (8)>, kind = "fast"} : () -> ()
  return
}

// -----

func.func @f() {
  loop.for %i < 8 {
    // expected-error @below {{takes only the indices of its conditions, and its regions take none}}
    "loop.if"(%i) ({
    ^bb0:
    }, {
    ^bb0:
    }) : (index) -> ()
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}, %n: index) {
  // expected-error @below {{its axes and conditions may use only loop variables}}
  loop.stage "B" (%v < 8 = %n) into %B : memref<8xf32> {
    %a = arith.constant 0.0 : f32
    loop.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{loop 'i' feeds both a spatial and a reduced axis}}
    loop.stage "B" (%v < 8 = %i) reduce add (%vk < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{its outputs must be distinct and have one shape}}
    "loop.stage"(%B, %B, %i) ({
    ^bb0(%v: index):
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }) {name = "B", axes = ["i"], extents = affine_map<() -> (8)>, indices = affine_map<(d0) -> (d0)>} : (memref<8xf32>, memref<8xf32>, index) -> ()
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    // expected-error @below {{needs a value for each of its axes}}
    "loop.stage"(%B) ({
    ^bb0(%v: index):
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }) {name = "B", axes = ["i"], extents = affine_map<() -> (8)>} : (memref<8xf32>) -> ()
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      // expected-error @below {{reads the buffer that its own stage writes, so the result would depend on the order of the loops}}
      %a = loop.load %B[7 - %v] : memref<8xf32>
      loop.yield %a : f32
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      // expected-error @below {{cannot be part of a formula, which holds only 'loop.load' and scalar arithmetic}}
      loop.store %a, %B[%v] : memref<8xf32>
      loop.yield %a : f32
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      // expected-error @below {{uses a value of type index from outside its stage}}
      %a = loop.load %A[%i] : memref<8xf32>
      loop.yield %a : f32
    }
  }
  return
}
