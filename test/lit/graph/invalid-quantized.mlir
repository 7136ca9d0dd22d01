// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xi32>, %s: tensor<i8>) {
  // expected-error @+1 {{'to' must be i8 or ui8}}
  %y = graph.requantize %x, %x, %x, %s {to = i16} : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<i8>
  return
}

// -----

func.func @f(%x: tensor<4xi32>, %s: tensor<i8>) {
  // expected-error @+1 {{must lie in [-128, 127]}}
  %y = graph.requantize %x, %x, %x, %s {to = i8, max = 128} : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<i8>
  return
}

// -----

func.func @f(%x: tensor<4xi32>, %s: tensor<i8>) {
  // expected-error @+1 {{'min' is above 'max'}}
  %y = graph.requantize %x, %x, %x, %s {to = ui8, min = 9, max = 8} : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<i8>
  return
}

// -----

func.func @f(%x: tensor<4xi32>, %s: tensor<4xi32>) {
  // expected-error @+1 {{needs i8 as its shift, not i32}}
  %y = graph.requantize %x, %x, %x, %s {to = i8} : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<4xi32>, %s: tensor<2x4xi8>) {
  // expected-error @+1 {{its shift, 2x4, does not broadcast to 4}}
  %y = graph.requantize %x, %x, %x, %s {to = i8} : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<2x4xi8>
  return
}

// -----

func.func @f(%x: tensor<4xi8>) {
  // expected-error @+1 {{needs a table of 256 elements}}
  %y = graph.lookup %x, %x : tensor<4xi8>, tensor<4xi8>
  return
}

// -----

func.func @f(%x: tensor<2x2x1xi8>, %z: tensor<2xi8>) {
  // expected-error @+1 {{its first zero point, 2x1x1, does not broadcast to 1x1x1}}
  %y = graph.conv_integer %x, %x, %z : tensor<2x2x1xi8>, tensor<2x2x1xi8>, tensor<2xi8>
  return
}

// -----

func.func @f(%x: i32, %s: i8) {
  // expected-error @+1 {{must all lie in [-128, 127] or in [0, 255]}}
  %y = te.requantize %x, %x, %x, %s {zero_point = 0, min = -1, max = 200}
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{must take i32, i32, i32 and i8}}
  %y = "te.requantize"(%x, %x, %x, %x) {zero_point = 0, min = 0, max = 9} : (i32, i32, i32, i32) -> i8
  return
}
