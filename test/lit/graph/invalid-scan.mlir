// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @length(%xs: tensor<5xf32>) {
  // expected-error @+1 {{has 4 steps, but runs over tensor<5xf32>}}
  %0 = graph.scan 4 over (%x = %xs) : tensor<5xf32> -> tensor<4xf32> {
    graph.next %x : tensor<f32>
  }
  return
}

// -----

func.func @no_steps(%a: tensor<f32>) {
  // expected-error @+1 {{must have 1 to 2^40 steps}}
  %0 = graph.scan 0 state (%s = %a) : tensor<f32> -> tensor<f32> {
    graph.next %s : tensor<f32>
  }
  return
}

// -----

func.func @state(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %0 = graph.scan 4 state (%s = %a) : tensor<2xf32> -> tensor<2xf32> {
    // expected-error @+1 {{state 0 must stay tensor<2xf32>}}
    graph.next %b : tensor<3xf32>
  }
  return
}

// -----

func.func @stack(%b: tensor<3xf32>) {
  // expected-error @+1 {{result 0 must be tensor<4x3xf32>}}
  %0 = graph.scan 4 -> tensor<3xf32> {
    graph.next %b : tensor<3xf32>
  }
  return
}

// -----

func.func @constant() {
  %0 = graph.scan 4 -> tensor<4xf32> {
    // expected-error @+1 {{cannot be part of a scan}}
    %one = arith.constant dense<1.0> : tensor<f32>
    graph.next %one : tensor<f32>
  }
  return
}
