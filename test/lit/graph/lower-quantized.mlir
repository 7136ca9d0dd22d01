// RUN: npu-opt %s --graph-lower-quantized | FileCheck %s
// RUN: npu-opt %s --graph-lower-quantized -o %t
// RUN: npu-opt %t --graph-lower-quantized | diff %t -

!s = tensor<f32>
!z = tensor<ui8>
!q = tensor<1x2x3xui8>
!f = tensor<1x2x3xf32>

// The ratios are 1/4 and 3/8, and the biases count in 1/8 and 3/16.
// CHECK-LABEL: @conv
// CHECK-SAME: {npuc.scale = 5.000000e-01 : f64, npuc.zero_point = 10 : i64}) ->
// CHECK-SAME: {npuc.scale = 5.000000e-01 : f64, npuc.zero_point = 10 : i64})
// CHECK-DAG: %[[W:.*]] = arith.constant {{.*}} : tensor<2x2x1xi8>
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<10> : tensor<ui8>
// CHECK-DAG: %[[SUM:.*]] = graph.conv_integer %arg0, %[[W]], %[[ZERO]] :
// CHECK-DAG: %[[BIAS:.*]] = arith.constant dense<{{\[\[}}8], [-16]]> : tensor<2x1xi32>
// CHECK-DAG: %[[TIMES:.*]] = arith.constant dense<{{\[\[}}1], [3]]> : tensor<2x1xi32>
// CHECK-DAG: %[[SHIFT:.*]] = arith.constant dense<{{\[\[}}2], [3]]> : tensor<2x1xi8>
// CHECK: %[[Y:.*]] = graph.requantize %[[SUM]], %[[BIAS]], %[[TIMES]], %[[SHIFT]]
// CHECK-SAME: {max = 22 : i64, min = 10 : i64, to = ui8, zero_point = 10 : i64}
// CHECK-NEXT: return %[[Y]]
func.func @conv(%x: !q) -> !q {
  %s = arith.constant dense<0.5> : !s
  %z = arith.constant dense<10> : !z
  %w = arith.constant dense<[[[1], [2]], [[3], [4]]]> : tensor<2x2x1xi8>
  %ws = arith.constant dense<[[[0.25]], [[0.375]]]> : tensor<2x1x1xf32>
  %wz = arith.constant dense<0> : tensor<i8>
  %bias = arith.constant dense<[[1.0], [-3.0]]> : tensor<2x1xf32>
  %0 = graph.dequantize %x, %s, %z : !q, !s, !z
  %1 = graph.dequantize %w, %ws, %wz : tensor<2x2x1xi8>, tensor<2x1x1xf32>, tensor<i8>
  %2 = graph.conv %0, %1 : !f, tensor<2x2x1xf32>
  %3 = graph.add %2, %bias : !f, tensor<2x1xf32>
  %4 = graph.clip %3 {min = 0.0, max = 6.0} : !f
  %5 = graph.quantize %4, %s, %z : !f, !s, !z
  return %5 : !q
}

// CHECK-LABEL: @add
// CHECK-DAG: %[[A:.*]] = graph.cast %arg0
// CHECK-DAG: %[[B:.*]] = graph.cast %arg1
// CHECK-DAG: %[[FOUR:.*]] = arith.constant dense<4> : tensor<i32>
// CHECK-DAG: %[[SCALED:.*]] = graph.mul %[[A]], %[[FOUR]]
// CHECK-DAG: %[[SUM:.*]] = graph.add %[[SCALED]], %[[B]]
// CHECK-DAG: %[[BIAS:.*]] = arith.constant dense<-50> : tensor<i32>
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1> : tensor<i32>
// CHECK-DAG: %[[TWO:.*]] = arith.constant dense<2> : tensor<i8>
// CHECK: graph.requantize %[[SUM]], %[[BIAS]], %[[ONE]], %[[TWO]]
func.func @add(%a: !q, %b: !q) -> !q {
  %s = arith.constant dense<0.5> : !s
  %fine = arith.constant dense<0.125> : !s
  %z = arith.constant dense<10> : !z
  %0 = graph.dequantize %a, %s, %z : !q, !s, !z
  %1 = graph.dequantize %b, %fine, %z : !q, !s, !z
  %2 = graph.add %0, %1 : !f, !f
  %3 = graph.quantize %2, %s, %z : !f, !s, !z
  return %3 : !q
}

// One table does the work of both, with the quantize between them.
// CHECK-LABEL: @swish
// CHECK-NEXT: %[[TABLE:.*]] = arith.constant {{.*}} : tensor<256xui8>
// CHECK-NEXT: %[[Y:.*]] = graph.lookup %arg0, %[[TABLE]]
// CHECK-NEXT: return %[[Y]]
func.func @swish(%x: !q) -> !q {
  %s = arith.constant dense<0.1> : !s
  %z = arith.constant dense<10> : !z
  %0 = graph.dequantize %x, %s, %z : !q, !s, !z
  %1 = graph.sigmoid %0 : !f
  %2 = graph.quantize %1, %s, %z : !f, !s, !z
  %3 = graph.dequantize %2, %s, %z : !q, !s, !z
  %4 = graph.mul %0, %3 : !f, !f
  %5 = graph.quantize %4, %s, %z : !f, !s, !z
  return %5 : !q
}

// A float user keeps its dequantize.
// CHECK-LABEL: @shared
// CHECK: %[[REAL:.*]] = graph.dequantize %arg0
// CHECK-NEXT: %[[Y:.*]] = graph.transpose %arg0
// CHECK-NEXT: return %[[Y]], %[[REAL]]
func.func @shared(%x: !q) -> (tensor<3x2x1xui8>, !f) {
  %s = arith.constant dense<0.1> : !s
  %z = arith.constant dense<10> : !z
  %0 = graph.dequantize %x, %s, %z : !q, !s, !z
  %1 = graph.transpose %0 : !f
  %2 = graph.quantize %1, %s, %z : tensor<3x2x1xf32>, !s, !z
  return %2, %0 : tensor<3x2x1xui8>, !f
}

// CHECK-LABEL: @scale_from_an_input
// CHECK-NOT: npuc.scale
// CHECK: graph.dequantize
// CHECK-NEXT: graph.relu
// CHECK-NEXT: graph.quantize
func.func @scale_from_an_input(%x: !q, %s: !s) -> !q {
  %z = arith.constant dense<10> : !z
  %0 = graph.dequantize %x, %s, %z : !q, !s, !z
  %1 = graph.relu %0 : !f
  %2 = graph.quantize %1, %s, %z : !f, !s, !z
  return %2 : !q
}
