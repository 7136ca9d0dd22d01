// RUN: npu-opt %s --convert-linalg-to-graph | FileCheck %s
// RUN: npu-opt %s --convert-linalg-to-te | FileCheck %s --check-prefix=TE --implicit-check-not=linalg. --implicit-check-not=graph.
// RUN: npu-opt %s --lower-to-te | FileCheck %s --check-prefix=FUSED

#all = affine_map<(n, c, h, w) -> (n, c, h, w)>
!x = tensor<1x8x6x6xf32>
!y = tensor<1x16x6x6xf32>

// CHECK-LABEL: @layer
// CHECK-NEXT: %[[B:.*]] = graph.reshape %arg2 {shape = [16, 1, 1]}
// CHECK-NEXT: %[[C:.*]] = graph.conv %arg0, %arg1 {{.*}}pads = [1, 1, 1, 1]
// CHECK-NEXT: %[[S:.*]] = graph.add %[[C]], %[[B]]
// CHECK-NEXT: %[[R:.*]] = graph.relu %[[S]]
// CHECK-NEXT: %[[Y:.*]] = graph.elementwise %[[R]] {op = "math.log1p"}
// CHECK-NEXT: return %[[Y]]
// TE: te.compute "conv"
// FUSED: call @conv_add_relu_elementwise
func.func @layer(%x: !x, %w: tensor<16x8x3x3xf32>, %bias: tensor<16xf32>) -> !y {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : !x to tensor<1x8x8x8xf32>
  %e = tensor.empty() : !y
  %b = linalg.broadcast ins(%bias : tensor<16xf32>) outs(%e : !y) dimensions = [0, 2, 3]
  %s = linalg.conv_2d_nchw_fchw ins(%p, %w : tensor<1x8x8x8xf32>, tensor<16x8x3x3xf32>)
      outs(%b : !y) -> !y
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%s : !y) outs(%e : !y) {
  ^bb0(%a: f32, %unused: f32):
    %r = arith.maximumf %a, %zero : f32
    %l = math.log1p %r : f32
    linalg.yield %l : f32
  } -> !y
  return %y : !y
}

// The position of the maximum is not used, which leaves a plain reduction.
// CHECK-LABEL: @maximum
// CHECK-NEXT: %[[Y:.*]] = graph.reduce_max %arg0 {axes = [1], keepdims = false}
// CHECK-NEXT: return %[[Y]]
// TE: reduce max
func.func @maximum(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<4xf32>
  %first = arith.constant dense<0> : tensor<4xindex>
  %y:2 = linalg.reduce ins(%x, %x : tensor<4x8xf32>, tensor<4x8xf32>)
      outs(%lowest, %first : tensor<4xf32>, tensor<4xindex>) dimensions = [1]
      (%a: f32, %same: f32, %top: f32, %place: index) {
    %j = linalg.index 1 : index
    %wins = arith.cmpf ogt, %a, %top : f32
    %max = arith.maximumf %a, %top : f32
    %where = arith.select %wins, %j, %place : index
    linalg.yield %max, %where : f32, index
  }
  return %y#0 : tensor<4xf32>
}

// CHECK-LABEL: @unsigned
// CHECK-NEXT: %[[W:.*]] = arith.constant dense_resource<weight>
// CHECK-NEXT: %[[U:.*]] = graph.cast %[[W]] {to = ui8}
// CHECK-NEXT: graph.matmul_integer %arg0, %[[U]]
ml_program.global private @weight(dense_resource<weight> : tensor<2x2xi8>) : tensor<2x2xi8>
func.func @unsigned(%x: tensor<3x2xui8>, %c: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %w = ml_program.global_load_const @weight : tensor<2x2xi8>
  %a = builtin.unrealized_conversion_cast %x : tensor<3x2xui8> to tensor<3x2xi8>
  %y = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %w : tensor<3x2xi8>, tensor<2x2xi8>) outs(%c : tensor<3x2xi32>) -> tensor<3x2xi32>
  return %y : tensor<3x2xi32>
}

{-# dialect_resources: {builtin: {weight: "0x0100000001FF0380"}} #-}
