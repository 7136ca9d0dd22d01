// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop

// expected-error @below {{@g has no body; an artifact cannot call out}}
func.func private @g(tensor<8xf32>)

// -----

// expected-error @below {{must have one block}}
func.func @f(%A: tensor<8xf32>) {
  cf.br ^next
^next:
  return
}

// -----

// expected-error @below {{its argument, f32, is not a tensor or a buffer of known rank}}
func.func @f(%x: f32) {
  return
}

// -----

func.func @f() -> f32 {
  %a = arith.constant 0.0 : f32
  // expected-error @below {{its operand, f32, is not a tensor}}
  return %a : f32
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{has an unsupported element type}}
  %w = arith.constant dense<1.0> : tensor<2xf80>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{cannot be lowered to loops; a function on tensors may hold graph ops, te ops, constants and calls}}
  %n = arith.negf %A : tensor<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{cannot be lowered to loops; run --convert-graph-to-te first}}
  %n = "graph.relu"(%A) : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{the data of this constant is missing}}
  %w = arith.constant dense_resource<absent> : tensor<8xf32>
  return
}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{this constant has 4 bytes of data, but tensor<8xf32> takes 32}}
  %w = arith.constant dense_resource<short> : tensor<8xf32>
  return
}
{-# dialect_resources: {builtin: {short: "0x0400000000000000"}} #-}

// -----

func.func @f(%A: tensor<8xf32>) {
  // expected-error @below {{a constant must be written as 'dense' or 'dense_resource'}}
  %w = arith.constant sparse<[[0]], [1.0]> : tensor<8xf32>
  return
}
