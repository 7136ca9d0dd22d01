// Every operator parses, infers its type and prints text that parses again.
// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt | FileCheck %s
// RUN: npu-opt %s --emit-bytecode | npu-opt | FileCheck %s

// CHECK: graph.conv %arg0, %arg1 {dilations = [1, 2], group = 2 : i64, pads = [1, 0, 1, 0], strides = [2, 1]} : tensor<1x4x9x8xf32>, tensor<6x2x3x3xf32> -> tensor<1x6x5x4xf32>
func.func @conv(%a: tensor<1x4x9x8xf32>, %b: tensor<6x2x3x3xf32>) {
  %y = graph.conv %a, %b {dilations = [1, 2], group = 2, pads = [1, 0, 1, 0], strides = [2, 1]} : tensor<1x4x9x8xf32>, tensor<6x2x3x3xf32>
  return
}

// CHECK: graph.conv_transpose %arg0, %arg1 {group = 2 : i64, output_padding = [1], pads = [1, 1], strides = [2]} : tensor<1x4x5xf32>, tensor<4x3x3xf32> -> tensor<1x6x10xf32>
func.func @conv_transpose(%a: tensor<1x4x5xf32>, %b: tensor<4x3x3xf32>) {
  %y = graph.conv_transpose %a, %b {group = 2, output_padding = [1], pads = [1, 1], strides = [2]} : tensor<1x4x5xf32>, tensor<4x3x3xf32>
  return
}

// CHECK: graph.max_pool %arg0 {ceil_mode = true, kernel_shape = [2], pads = [1, 1], strides = [2]} : tensor<1x2x5xf32> -> tensor<1x2x3xf32>
func.func @max_pool(%a: tensor<1x2x5xf32>) {
  %y = graph.max_pool %a {ceil_mode = true, kernel_shape = [2], pads = [1, 1], strides = [2]} : tensor<1x2x5xf32>
  return
}

// CHECK: graph.average_pool %arg0 {count_include_pad = true, kernel_shape = [2, 3, 4]} : tensor<1x2x4x4x4xf32> -> tensor<1x2x3x2x1xf32>
func.func @average_pool(%a: tensor<1x2x4x4x4xf32>) {
  %y = graph.average_pool %a {count_include_pad = true, kernel_shape = [2, 3, 4]} : tensor<1x2x4x4x4xf32>
  return
}

// CHECK: graph.matmul %arg0, %arg1 : tensor<2x1x3x4xf32>, tensor<5x4x6xf32> -> tensor<2x5x3x6xf32>
func.func @matmul(%a: tensor<2x1x3x4xf32>, %b: tensor<5x4x6xf32>) {
  %y = graph.matmul %a, %b : tensor<2x1x3x4xf32>, tensor<5x4x6xf32>
  return
}

// CHECK: graph.batch_norm %arg0, %arg1, %arg2, %arg3, %arg4 {epsilon = 5.000000e-01 : f64} : tensor<1x3x2xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32> -> tensor<1x3x2xf32>
func.func @batch_norm(%a: tensor<1x3x2xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<3xf32>, %e: tensor<3xf32>) {
  %y = graph.batch_norm %a, %b, %c, %d, %e {epsilon = 0.5} : tensor<1x3x2xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
  return
}

// CHECK: graph.softmax %arg0 {axis = 0 : i64} : tensor<2x3xf32> -> tensor<2x3xf32>
func.func @softmax(%a: tensor<2x3xf32>) {
  %y = graph.softmax %a {axis = 0} : tensor<2x3xf32>
  return
}

// CHECK: graph.reduce_sum %arg0 : tensor<2x3x4xf32> -> tensor<1x1x1xf32>
func.func @reduce_sum(%a: tensor<2x3x4xf32>) {
  %y = graph.reduce_sum %a : tensor<2x3x4xf32>
  return
}

// CHECK: graph.reduce_mean %arg0 {axes = [-1]} : tensor<2x3x4xf32> -> tensor<2x3x1xf32>
func.func @reduce_mean(%a: tensor<2x3x4xf32>) {
  %y = graph.reduce_mean %a {axes = [-1]} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.reduce_max %arg0 {keepdims = false} : tensor<2x3x4xf32> -> tensor<f32>
func.func @reduce_max(%a: tensor<2x3x4xf32>) {
  %y = graph.reduce_max %a {keepdims = false} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.reduce_min %arg0 {axes = [0, 2], keepdims = false} : tensor<2x3x4xf32> -> tensor<3xf32>
func.func @reduce_min(%a: tensor<2x3x4xf32>) {
  %y = graph.reduce_min %a {axes = [0, 2], keepdims = false} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.reduce_prod %arg0 {axes = []} : tensor<2x3x4xf32> -> tensor<2x3x4xf32>
func.func @reduce_prod(%a: tensor<2x3x4xf32>) {
  %y = graph.reduce_prod %a {axes = []} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.reshape %arg0 {shape = [-1, 4]} : tensor<2x3x4xf32> -> tensor<6x4xf32>
func.func @reshape(%a: tensor<2x3x4xf32>) {
  %y = graph.reshape %a {shape = [-1, 4]} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.transpose %arg0 {perm = [1, 2, 0]} : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
func.func @transpose(%a: tensor<2x3x4xf32>) {
  %y = graph.transpose %a {perm = [1, 2, 0]} : tensor<2x3x4xf32>
  return
}

// CHECK: graph.broadcast %arg0 {shape = [2, 1, 4]} : tensor<3x1xf32> -> tensor<2x3x4xf32>
func.func @broadcast(%a: tensor<3x1xf32>) {
  %y = graph.broadcast %a {shape = [2, 1, 4]} : tensor<3x1xf32>
  return
}

// CHECK: graph.relayout %arg0 : tensor<2x3xf32> -> tensor<2x3xf32>
func.func @relayout(%a: tensor<2x3xf32>) {
  %y = graph.relayout %a : tensor<2x3xf32>
  return
}

// CHECK: graph.concat %arg0, %arg1, %arg2 {axis = -1 : i64} : tensor<2x3xf32>, tensor<2x0xf32>, tensor<2x4xf32> -> tensor<2x7xf32>
func.func @concat(%a: tensor<2x3xf32>, %b: tensor<2x0xf32>, %c: tensor<2x4xf32>) {
  %y = graph.concat %a, %b, %c {axis = -1} : tensor<2x3xf32>, tensor<2x0xf32>, tensor<2x4xf32>
  return
}

// CHECK: graph.slice %arg0 {axes = [1], ends = [-100], starts = [-1], steps = [-2]} : tensor<2x9xf32> -> tensor<2x5xf32>
func.func @slice(%a: tensor<2x9xf32>) {
  %y = graph.slice %a {axes = [1], ends = [-100], starts = [-1], steps = [-2]} : tensor<2x9xf32>
  return
}

// CHECK: graph.pad %arg0, %arg1 {pads = [1, -1, 0, 3]} : tensor<2x3xf32>, tensor<1xf32> -> tensor<3x5xf32>
func.func @pad(%a: tensor<2x3xf32>, %b: tensor<1xf32>) {
  %y = graph.pad %a, %b {pads = [1, -1, 0, 3]} : tensor<2x3xf32>, tensor<1xf32>
  return
}

// CHECK: graph.gather %arg0, %arg1 {axis = 1 : i64} : tensor<2x9x3xf32>, tensor<4x5xi64> -> tensor<2x4x5x3xf32>
func.func @gather(%a: tensor<2x9x3xf32>, %b: tensor<4x5xi64>) {
  %y = graph.gather %a, %b {axis = 1} : tensor<2x9x3xf32>, tensor<4x5xi64>
  return
}

// CHECK: graph.where %arg0, %arg1, %arg2 : tensor<2x1xi1>, tensor<3xf32>, tensor<1xf32> -> tensor<2x3xf32>
func.func @where(%a: tensor<2x1xi1>, %b: tensor<3xf32>, %c: tensor<1xf32>) {
  %y = graph.where %a, %b, %c : tensor<2x1xi1>, tensor<3xf32>, tensor<1xf32>
  return
}

// CHECK: graph.cast %arg0 {to = ui8} : tensor<3xf32> -> tensor<3xui8>
func.func @cast(%a: tensor<3xf32>) {
  %y = graph.cast %a {to = ui8} : tensor<3xf32>
  return
}

// CHECK: graph.clip %arg0 {max = 6 : i64} : tensor<3xi8> -> tensor<3xi8>
func.func @clip(%a: tensor<3xi8>) {
  %y = graph.clip %a {max = 6} : tensor<3xi8>
  return
}

// CHECK: graph.mod %arg0, %arg1 {fmod = true} : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
func.func @mod(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  %y = graph.mod %a, %b {fmod = true} : tensor<3xf32>, tensor<3xf32>
  return
}

// CHECK: graph.pow %arg0, %arg1 : tensor<3xf32>, tensor<1xi64> -> tensor<3xf32>
func.func @pow(%a: tensor<3xf32>, %b: tensor<1xi64>) {
  %y = graph.pow %a, %b : tensor<3xf32>, tensor<1xi64>
  return
}

// CHECK: graph.not %arg0 : tensor<3xi1> -> tensor<3xi1>
func.func @not(%a: tensor<3xi1>) {
  %y = graph.not %a : tensor<3xi1>
  return
}

// CHECK: graph.add %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @add(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.add %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.sub %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @sub(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.sub %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.mul %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @mul(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.mul %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.div %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @div(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.div %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.max %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @max(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.max %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.min %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xf32>
func.func @min(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.min %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.neg %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @neg(%a: tensor<3xf32>) {
  %y = graph.neg %a : tensor<3xf32>
  return
}

// CHECK: graph.abs %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @abs(%a: tensor<3xf32>) {
  %y = graph.abs %a : tensor<3xf32>
  return
}

// CHECK: graph.sqrt %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @sqrt(%a: tensor<3xf32>) {
  %y = graph.sqrt %a : tensor<3xf32>
  return
}

// CHECK: graph.exp %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @exp(%a: tensor<3xf32>) {
  %y = graph.exp %a : tensor<3xf32>
  return
}

// CHECK: graph.log %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @log(%a: tensor<3xf32>) {
  %y = graph.log %a : tensor<3xf32>
  return
}

// CHECK: graph.erf %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @erf(%a: tensor<3xf32>) {
  %y = graph.erf %a : tensor<3xf32>
  return
}

// CHECK: graph.tanh %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @tanh(%a: tensor<3xf32>) {
  %y = graph.tanh %a : tensor<3xf32>
  return
}

// CHECK: graph.floor %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @floor(%a: tensor<3xf32>) {
  %y = graph.floor %a : tensor<3xf32>
  return
}

// CHECK: graph.ceil %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @ceil(%a: tensor<3xf32>) {
  %y = graph.ceil %a : tensor<3xf32>
  return
}

// CHECK: graph.sigmoid %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @sigmoid(%a: tensor<3xf32>) {
  %y = graph.sigmoid %a : tensor<3xf32>
  return
}

// CHECK: graph.relu %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @relu(%a: tensor<3xf32>) {
  %y = graph.relu %a : tensor<3xf32>
  return
}

// CHECK: graph.leaky_relu %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @leaky_relu(%a: tensor<3xf32>) {
  %y = graph.leaky_relu %a : tensor<3xf32>
  return
}

// CHECK: graph.hard_sigmoid %arg0 : tensor<3xf32> -> tensor<3xf32>
func.func @hard_sigmoid(%a: tensor<3xf32>) {
  %y = graph.hard_sigmoid %a : tensor<3xf32>
  return
}

// CHECK: graph.equal %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xi1>
func.func @equal(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.equal %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.less %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xi1>
func.func @less(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.less %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.less_or_equal %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xi1>
func.func @less_or_equal(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.less_or_equal %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.greater %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xi1>
func.func @greater(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.greater %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.greater_or_equal %arg0, %arg1 : tensor<2x1xf32>, tensor<3xf32> -> tensor<2x3xi1>
func.func @greater_or_equal(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  %y = graph.greater_or_equal %a, %b : tensor<2x1xf32>, tensor<3xf32>
  return
}

// CHECK: graph.and %arg0, %arg1 : tensor<3xi1>, tensor<1xi1> -> tensor<3xi1>
func.func @and(%a: tensor<3xi1>, %b: tensor<1xi1>) {
  %y = graph.and %a, %b : tensor<3xi1>, tensor<1xi1>
  return
}

// CHECK: graph.or %arg0, %arg1 : tensor<3xi1>, tensor<1xi1> -> tensor<3xi1>
func.func @or(%a: tensor<3xi1>, %b: tensor<1xi1>) {
  %y = graph.or %a, %b : tensor<3xi1>, tensor<1xi1>
  return
}

// CHECK: graph.xor %arg0, %arg1 : tensor<3xi1>, tensor<1xi1> -> tensor<3xi1>
func.func @xor(%a: tensor<3xi1>, %b: tensor<1xi1>) {
  %y = graph.xor %a, %b : tensor<3xi1>, tensor<1xi1>
  return
}

// CHECK-LABEL: @group
// CHECK: graph.fused -> tensor<3xf32>, tensor<3xi1> attributes {my.note} {
// CHECK: graph.yield %{{.*}}, %{{.*}} : tensor<3xf32>, tensor<3xi1>
func.func @group(%a: tensor<3xf32>) {
  %y:2 = graph.fused -> tensor<3xf32>, tensor<3xi1> attributes {my.note} {
    %e = graph.exp %a : tensor<3xf32>
    %l = graph.less %e, %a : tensor<3xf32>, tensor<3xf32>
    graph.yield %e, %l : tensor<3xf32>, tensor<3xi1>
  }
  return
}

// A layout has one spelling, without its defaults.
// CHECK-LABEL: @layouts
// CHECK: #graph.layout<(d0, d1) -> (d1 floordiv 8, d0, (d1 floordiv 2) mod 4, d1 mod 2)>>
// CHECK: #graph.layout<(d0, d1) -> (d0, d1), low = [0, 1], high = [2, 0], value = -3>>
// CHECK: #graph.layout<(d0, d1) -> (d1, d0), value = 0xFFF0000000000000 : f64>>
#digits = #graph.layout<(i, j) -> (j floordiv 8, i, (j mod 8) floordiv 2, j mod 2), low = [0, 0]>
#padded = #graph.layout<(i, j) -> (i, j), value = -3.0, high = [2, 0], low = [0, 1]>
#lowest = #graph.layout<(i, j) -> (j, i), value = 0xFF800000 : f32>
func.func @layouts(%a: tensor<2x9xf32>) {
  %0 = graph.relayout %a : tensor<2x9xf32> -> tensor<2x9xf32, #digits>
  %1 = graph.exp %a : tensor<2x9xf32> -> tensor<2x9xf32, #padded>
  %2 = graph.neg %a : tensor<2x9xf32> -> tensor<2x9xf32, #lowest>
  return
}
