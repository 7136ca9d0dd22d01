// RUN: npu-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{has the operands (x), but 2 were given}}
  %y = graph.relu %a, %b : tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{has no attribute 'alpha'; it takes none}}
  %y = graph.relu %a {alpha = 1.0} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{needs the attribute 'axis'}}
  %y = graph.concat %a : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{attribute 'axis' must be a 64-bit integer}}
  %y = graph.softmax %a {axis = 1.0} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: f32) {
  // expected-error @+1 {{operand 0, f32, is not a tensor of known rank}}
  %y = graph.relu %a : f32
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{has an open dimension}}
  %y = graph.relu %a : tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf80>) {
  // expected-error @+1 {{has an unsupported element type}}
  %y = graph.relu %a : tensor<3xf80>
  return
}

// -----

func.func @f(%a: tensor<3xi32>) {
  // expected-error @+1 {{works on floats, not on i32}}
  %y = graph.exp %a : tensor<3xi32>
  return
}

// -----

func.func @f(%a: tensor<3xi1>, %b: tensor<3xi1>) {
  // expected-error @+1 {{works on numbers, not on i1}}
  %y = graph.add %a, %b : tensor<3xi1>, tensor<3xi1>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{works on bools (i1), not on f32}}
  %y = graph.not %a : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf64>) {
  // expected-error @+1 {{needs one element type, but operand 0 has f32 and operand 1 has f64}}
  %y = graph.add %a, %b : tensor<3xf32>, tensor<3xf64>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{cannot broadcast 2x3 with 4: the sizes 3 and 4 differ and neither is 1}}
  %y = graph.add %a, %b : tensor<2x3xf32>, tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<1099511627776x1xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{would give tensor<1099511627776x2xf32>, which has more than 2^40 elements}}
  %y = graph.add %a, %b : tensor<1099511627776x1xf32>, tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 'fmod = true' on floats}}
  %y = graph.mod %a, %b : tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xi1>) {
  // expected-error @+1 {{needs a number as its exponent, not i1}}
  %y = graph.pow %a, %b : tensor<3xf32>, tensor<3xi1>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @+1 {{needs a condition of bools (i1), not of f32}}
  %y = graph.where %a, %b, %c : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{'to' must be an element type}}
  %y = graph.cast %a {to = f80} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xui8>) {
  // expected-error @+1 {{'max' must be a number that ui8 can hold}}
  %y = graph.clip %a {max = 256} : tensor<3xui8>
  return
}

// -----

func.func @f(%a: tensor<3xi32>) {
  // expected-error @+1 {{'min' must be a number that i32 can hold}}
  %y = graph.clip %a {min = 0.5} : tensor<3xi32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{has the axis -3, but its operand has 2 dimensions}}
  %y = graph.softmax %a {axis = -3} : tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{'axes' names the axis 1 twice}}
  %y = graph.reduce_sum %a {axes = [1, -1]} : tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<3xf32>, %e: tensor<3xf32>) {
  // expected-error @+1 {{needs an input with a batch and channels, not 3}}
  %y = graph.batch_norm %a, %b, %c, %d, %e : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<4xf32>, %e: tensor<3xf32>) {
  // expected-error @+1 {{has 3 channels, but its mean has the shape 4}}
  %y = graph.batch_norm %a, %b, %c, %d, %e : tensor<1x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<4xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an input with a batch, channels and a spatial dimension, not 2x3}}
  %y = graph.conv %a, %b : tensor<2x3xf32>, tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a weight with the input's 3 dimensions, not 2x3}}
  %y = graph.conv %a, %b : tensor<1x3x8xf32>, tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{'group' is 0, outside [1, 2^40]}}
  %y = graph.conv %a, %b {group = 0} : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x1x3xf32>) {
  // expected-error @+1 {{cannot divide 3 input channels into 2 groups}}
  %y = graph.conv %a, %b {group = 2} : tensor<1x3x8xf32>, tensor<2x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x8xf32>, %b: tensor<3x2x3xf32>) {
  // expected-error @+1 {{cannot divide 3 output channels into 2 groups}}
  %y = graph.conv %a, %b {group = 2} : tensor<1x4x8xf32>, tensor<3x2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x4x3xf32>) {
  // expected-error @+1 {{has 3 input channels in each group, but its weight, 2x4x3, is for 4}}
  %y = graph.conv %a, %b : tensor<1x3x8xf32>, tensor<2x4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{'pads' must have 2 values, not 1}}
  %y = graph.conv %a, %b {pads = [1]} : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{'strides' has the value 0, outside [1, 2^40]}}
  %y = graph.conv %a, %b {strides = [0]} : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x0xf32>) {
  // expected-error @+1 {{has an empty window along spatial dimension 0}}
  %y = graph.conv %a, %b : tensor<1x3x8xf32>, tensor<2x3x0xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{has a window of 9 along spatial dimension 0, where the padded input has only 8}}
  %y = graph.conv %a, %b {dilations = [4]} : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{spans more than 2^40 elements with 3 steps of 1099511627776}}
  %y = graph.conv %a, %b {dilations = [1099511627776]} : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8xf32>, %b: tensor<2x3x3xf32>) {
  // expected-error @+1 {{has 3 input channels, but its weight, 2x3x3, is for 2}}
  %y = graph.conv_transpose %a, %b : tensor<1x3x8xf32>, tensor<2x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x0x8xf32>, %b: tensor<0x3x3xf32>) {
  // expected-error @+1 {{would give more than 2^40 channels}}
  %y = graph.conv_transpose %a, %b {group = 1099511627776} : tensor<1x0x8xf32>, tensor<0x3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x2xf32>, %b: tensor<3x3x2xf32>) {
  // expected-error @+1 {{'pads' takes 4 elements from spatial dimension 0, which has 3}}
  %y = graph.conv_transpose %a, %b {pads = [2, 2]} : tensor<1x3x2xf32>, tensor<3x3x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3x8x8xf32>) {
  // expected-error @+1 {{'kernel_shape' must have 2 values, not 1}}
  %y = graph.max_pool %a {kernel_shape = [2]} : tensor<1x3x8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{cannot multiply a scalar}}
  %y = graph.matmul %a, %b : tensor<f32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // expected-error @+1 {{cannot multiply 2x3 by 4x5: 3 columns meet 4 rows}}
  %y = graph.matmul %a, %b : tensor<2x3xf32>, tensor<4x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1xf32>) {
  // expected-error @+1 {{'shape' has 13 dimensions; at most 12 are supported}}
  %y = graph.reshape %a {shape = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]} : tensor<1xf32>
  return
}

// -----

func.func @f(%a: tensor<6xf32>) {
  // expected-error @+1 {{'shape' may have only one -1}}
  %y = graph.reshape %a {shape = [-1, -1]} : tensor<6xf32>
  return
}

// -----

func.func @f(%a: tensor<0xf32>) {
  // expected-error @+1 {{'shape' has a 0, so its -1 could be any size}}
  %y = graph.reshape %a {shape = [0, -1]} : tensor<0xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot arrange the 6 elements of 2x3 as 4x-1}}
  %y = graph.reshape %a {shape = [4, -1]} : tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{'perm' must have 2 values, not 1}}
  %y = graph.transpose %a {perm = [0]} : tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x3xf32>) {
  // expected-error @+1 {{cannot join 2x3 and 3x3 along axis 1: their other dimensions differ}}
  %y = graph.concat %a, %b {axis = 1} : tensor<2x3xf32>, tensor<3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1099511627776xf32>, %b: tensor<1xf32>) {
  // expected-error @+1 {{would give more than 2^40 elements}}
  %y = graph.concat %a, %b {axis = 0} : tensor<1099511627776xf32>, tensor<1xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs as many 'ends', 'axes' and 'steps' as its 1 'starts'}}
  %y = graph.slice %a {starts = [0], ends = [1, 1]} : tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{has a step of 0}}
  %y = graph.slice %a {starts = [0], ends = [1], steps = [0]} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{has the unknown mode 'mirror'}}
  %y = graph.pad %a {pads = [0, 0], mode = "mirror"} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs one element as its value, not 2}}
  %y = graph.pad %a, %b {pads = [0, 0]} : tensor<3xf32>, tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{removes 4 elements from dimension 0, which has 3}}
  %y = graph.pad %a {pads = [-2, -2]} : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<0xf32>) {
  // expected-error @+1 {{has no element in dimension 0 to fill its padding from}}
  %y = graph.pad %a {pads = [1, 0], mode = "edge"} : tensor<0xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs signed integers as indices, not f32}}
  %y = graph.gather %a, %b : tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x1x1x1x1xf32>, %b: tensor<1x1x1x1x1x1x1xi64>) {
  // expected-error @+1 {{would give 13 dimensions; at most 12 are supported}}
  %y = graph.gather %a, %b : tensor<1x1x1x1x1x1x1xf32>, tensor<1x1x1x1x1x1x1xi64>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{gives tensor<3xf32>, but its result is written as tensor<4xf32>}}
  %y = graph.exp %a : tensor<3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{expected a type for each of the 2 operands}}
  %y = graph.add %a, %a : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  scf.execute_region {
    // expected-error @+1 {{must be directly in the first block of a function, or in a 'graph.fused'}}
    %y = graph.exp %a : tensor<3xf32>
    scf.yield
  }
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  %y = graph.fused -> tensor<3xf32> {
    // expected-error @+1 {{cannot be part of a group, which holds only graph operators}}
    %c = arith.constant dense<1.0> : tensor<3xf32>
    graph.yield %a : tensor<3xf32>
  }
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{its body must end with 'graph.yield'}}
  %y = graph.fused -> tensor<3xf32> {
    %e = graph.exp %a : tensor<3xf32>
  }
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  %y = graph.fused -> tensor<3xf32> {
    // expected-error @+1 {{gives 2 values, but its group has 1 results}}
    graph.yield %a, %a : tensor<3xf32>, tensor<3xf32>
  }
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  %y = graph.fused -> tensor<3xf32> {
    // expected-error @+1 {{gives tensor<4xf32>, but result 0 of its group is tensor<3xf32>}}
    graph.yield %a : tensor<4xf32>
  }
  return
}

// -----

func.func @f(%a: f32) {
  // expected-error @+1 {{its result, f32, is not a tensor of known rank}}
  %y = graph.fused -> f32 {
    graph.yield %a : f32
  }
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{its body takes no arguments}}
  %y = "graph.fused"() ({
  ^body(%i: index):
    graph.yield %a : tensor<3xf32>
  }) : () -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @+1 {{must be directly inside 'graph.fused'}}
  graph.yield %a : tensor<3xf32>
}
