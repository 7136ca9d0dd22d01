// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{index 0 runs from 1 to 8, outside [0, 8); guard the read with 'if ... else', or the term with 'where'}}
    %a = te.read %A[%i + 1] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %z = arith.constant 0.0 : f32
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{index 0 runs from -2 to 5, outside [0, 8)}}
    %a = te.read %A[%i - 2] if %i >= 1 else %z : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>, %N: tensor<i64>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    %n = te.read %N[] : tensor<i64>
    %x = arith.index_cast %n : i64 to index
    %z = arith.constant 0.0 : f32
    // expected-error @below {{index 0 has no known bounds, but must lie in [0, 8)}}
    %a = te.read %A[%x] if %x < 8 else %z : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    %x = arith.constant 4611686018427387904 : index
    // expected-error @below {{index 0 has no known bounds}}
    %a = te.read %A[%x] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    %x = arith.constant 4294967296 : index
    // expected-error @below {{its indices overflow}}
    %a = te.read %A[%x * 4294967296] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has 2 indices for 1 dimensions}}
    %a = te.read %A[%i, %i] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has a guard but no 'else' value}}
    %a = te.read %A[%i] if %i < 4 : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{is not a tensor}}
    %a = te.read %A[%i] : memref<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<?x2199023255552xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has more than 2^40 elements}}
    %a = te.read %A[%i, 0] : tensor<?x2199023255552xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<*xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{is not a tensor or a buffer of known rank}}
    %a = te.read %A[%i] : tensor<*xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has more than 12 dimensions}}
    %a = te.read %A[%i] : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<0x2097152x2097152xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has more than 2^40 elements}}
    %a = te.read %A[%i] : tensor<0x2097152x2097152xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32, "packed">) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has an encoding; below the graph level a tensor has the shape of its storage}}
    %a = te.read %A[%i] : tensor<8xf32, "packed">
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{has an unsupported element type}}
  %B = te.compute "B" (%i < 8) -> f80 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{takes a source and at most one fallback before its indices}}
    %r = "te.read"(%A, %A, %A, %i) {indices = affine_map<(d0) -> (d0)>} : (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, index) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{its result and fallback must have the type f32}}
    %r = "te.read"(%A, %i) {indices = affine_map<(d0) -> (d0)>} : (tensor<8xf32>, index) -> f64
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{'indices' may multiply and divide only by positive constants}}
    %r = "te.read"(%A, %i, %i) {indices = affine_map<(d0)[s0] -> (d0 * s0)>} : (tensor<8xf32>, index, index) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{'guard' must have one input for each index operand}}
    %r = "te.read"(%A, %i) {indices = affine_map<(d0) -> (d0)>, guard = affine_map<(d0, d1) -> (d0)>} : (tensor<8xf32>, index) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{operand 0 must be an index}}
    %r = "te.read"(%A) {indices = affine_map<(d0) -> (d0)>} : (tensor<8xf32>) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has no attribute 'stride'; it takes 'indices', 'guard'}}
    %r = "te.read"(%A, %i) {indices = affine_map<(d0) -> (d0)>, stride = 2} : (tensor<8xf32>, index) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{attribute 'indices' must be an affine map}}
    %r = "te.read"(%A, %i) {indices = 0} : (tensor<8xf32>, index) -> f32
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{has the operands (tensor fallback? indices...), but 0 were given}}
    %a = "te.read"() : () -> f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{must be directly inside 'te.compute'}}
  %a = te.read %A[0] : tensor<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{has the unknown reducer 'mean'; there are add, mul, max, min}}
  %B = te.compute "B" () reduce mean (%k < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{'where' picks the terms of a reduction, but nothing is reduced}}
  %B = te.compute "B" (%i < 8) where %i < 4 -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{'where' must be a linear map of its axes}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"], extents = affine_map<() -> (8)>, reducer = "add", where = affine_map<(d0, d1) -> (d0)>} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs the attribute 'extents'}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"]} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs one name and one extent for each argument of its body}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i", "j"], extents = affine_map<() -> (8)>} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{the arguments of its body must be indices}}
  %B = "te.compute"() ({
  ^bb0(%i: i32):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"], extents = affine_map<() -> (8)>} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{its extents and its 'where' may use only its own axes and 'te.dim'}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"], extents = affine_map<(d0) -> (d0)>} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{an extent must lie between 0 and 2^40}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"], extents = affine_map<() -> (-8)>} : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{its spatial axes must have the extents of its output, 9}}
  %B = "te.compute"() ({
  ^bb0(%i: index):
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }) {name = "B", axes = ["i"], extents = affine_map<() -> (8)>} : () -> tensor<9xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must have 1 regions}}
  %B = "te.compute"() : () -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must have exactly one block in each region}}
  %B = "te.compute"() ({}) : () -> tensor<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{has no operands, but 1 were given}}
  %n = "te.dim"(%A) {name = "n"} : (tensor<8xf32>) -> index
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{has no successors}}
  "te.yield"(%x)[^next] : (f32) -> ()
^next:
  return
}

// -----

func.func @f() {
  // expected-error @below {{its body must end with 'te.yield'}}
  %B = te.compute "B" () -> f32 {
    llvm.unreachable
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{cannot be part of a formula, which holds only 'te.read' and scalar arithmetic}}
    %a = tensor.extract %A[%i] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{uses a value of type f32 from outside its stage}}
    %a = arith.negf %x : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f() {
  %B = te.compute "B" () -> ui32 {
    %a = arith.constant 0.0 : f32
    // expected-error @below {{gives f32, but the stage's elements take i32}}
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  %B = te.compute "B" () -> f32 {
    // expected-error @below {{gives a value from outside its stage that is not a constant}}
    te.yield %x : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    %x = affine.apply affine_map<(d0) -> (d0 + 1)>(%x)
    // expected-error @below {{with each affine.apply written out, passes the limit}}
    %a = te.read %A[%x] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}
