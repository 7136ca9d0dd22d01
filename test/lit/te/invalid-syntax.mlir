// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected the stage's name, in quotes}}
  %B = te.compute (%i < 8) -> f32 {
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected an SSA name}}
  %B = te.compute "B" (i < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected '<'}}
  %B = te.compute "B" (%i) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected an index: an SSA name, an integer or '('}}
  %B = te.compute "B" (%i < n) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected ',' or ')'}}
  %B = te.compute "B" (%i < 8 %j < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{an extent must lie between 0 and 2^40}}
  %B = te.compute "B" (%i < -1) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{a stage may have at most 12 spatial axes}}
  %B = te.compute "B" (%b < 1, %c < 1, %d < 1, %e < 1, %f < 1, %g < 1, %h < 1, %i < 1, %j < 1, %k < 1, %l < 1, %m < 1, %n < 1) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected a reducer, such as 'add'}}
  %B = te.compute "B" () reduce (%k < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{its extents and its 'where' may use only its own axes and 'te.dim'}}
  %B = te.compute "B" () reduce add (%k < 8) where %n < 3 -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{expected the type of one element, such as f32}}
  %B = te.compute "B" (%i < 8) -> tensor<8xf32> {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{expected the type of the tensor or buffer that is read}}
    %a = te.read %A[%i] : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{expected an index: an SSA name, an integer or '('}}
    %a = te.read %A[%i + ] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{an index may be multiplied only by a constant}}
    %a = te.read %A[%i * %i] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{an index may be divided only by a positive constant}}
    %a = te.read %A[%i floordiv 0] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{an index may be divided only by a positive constant}}
    %a = te.read %A[8 mod %i] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{an index may nest at most 64 deep}}
    %a = te.read %A[------------------------------------------------------------------%i] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{this index overflows}}
    %a = te.read %A[%i * 4294967296 * 4294967296] : tensor<8xf32>
    te.yield %a : f32
  }
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  %z = arith.constant 0.0 : f32
  %B = te.compute "B" (%i < 8) -> f32 {
    // expected-error @below {{expected '<', '<=', '>' or '>='}}
    %a = te.read %A[%i] if %i else %z : tensor<8xf32>
    te.yield %a : f32
  }
  return
}
