// RUN: npu-opt %s --split-input-file --convert-graph-to-te | FileCheck %s

// CHECK: func.func private @conv_add_add(%arg0: tensor<1x2x5xf32>, %arg1: tensor<4x2x3xf32>)
// CHECK-NEXT: te.compute "conv" (%n < 1, %c < 4, %w < 3) reduce add (%kw < 3, %ci < 2) where %w * 2 + %kw >= 1, %w * 2 + %kw < 6 -> f32 {
// CHECK-NEXT:   te.read %arg0[%n, %ci, %w * 2 + %kw - 1] :
// CHECK-NEXT:   te.read %arg1[%c, %ci, %kw] :
// CHECK-NEXT:   arith.mulf
// CHECK-NEXT:   te.yield
// CHECK: te.compute "add" (%i0 < 1, %i1 < 4, %i2 < 3)
// CHECK-NEXT:   te.read %conv[%i0, %i1, %i2] :
// CHECK-NEXT:   arith.constant 2.000000e+00 : f32
// CHECK: te.compute "add_1"
// CHECK: return %add_1 :
// CHECK: func.func private @relu_1(
// CHECK: func.func @relu(
// CHECK-NEXT: %[[Y:.*]] = call @conv_add_add(%arg0, %arg1)
// CHECK-NEXT: %[[Z:.*]] = call @relu_1(%[[Y]])
// CHECK-NEXT: return %[[Z]], %[[Y]], %arg0
// RUN: npu-opt %s --split-input-file --convert-graph-to-te --mlir-print-debuginfo \
// RUN:   --mlir-print-local-scope | FileCheck %s --check-prefix=LOCATIONS
// LOCATIONS: call @conv_add_add{{.*}} loc(fused["stem", "bias", "twice"])
!x = tensor<1x2x5xf32>
!y = tensor<1x4x3xf32>
func.func @relu(%x: !x, %w: tensor<4x2x3xf32>) -> (!y, !y, !x) {
  %two = arith.constant dense<2.0> : !y
  %y:3 = graph.fused -> !y, !y, !x {
    %0 = graph.conv %x, %w {strides = [2], pads = [1, 1]} : !x, tensor<4x2x3xf32> loc("stem")
    %1 = graph.add %0, %two : !y, !y loc("bias")
    %2 = graph.add %1, %1 : !y, !y loc("twice")
    graph.yield %2, %2, %x : !y, !y, !x
  }
  %z = graph.relu %y#0 : !y
  return %z, %y#1, %y#2 : !y, !y, !x
}

// -----

// CHECK-LABEL: private @conv_transpose
// CHECK-NEXT: reduce add (%kw < 2, %ci < 2) where {{.*}} mod 2 < 1
// CHECK-NEXT: te.read %arg0[%n, %ci, {{.*}} floordiv 2] :
func.func @main(%x: tensor<1x2x5xf32>, %w: tensor<2x4x2xf32>) -> tensor<1x4x10xf32> {
  %y = graph.conv_transpose %x, %w {strides = [2]} : tensor<1x2x5xf32>, tensor<2x4x2xf32>
  return %y : tensor<1x4x10xf32>
}

// -----

// Padding holds the pad value, also after a reduction whose identity is another.
// CHECK-LABEL: private @relayout
// CHECK-NEXT: te.compute "relayout" (%i0_0 < 2, %i1 < 3, %i0_1 < 4)
// CHECK: te.read %arg0[%i0_0 * 4 + %i0_1, %i1] if %i0_0 * 4 + %i0_1 < 6 else
// CHECK: %[[PAD:.*]] = arith.constant 7.000000e+00
// CHECK-NEXT: arith.select %{{.*}}, %{{.*}}, %[[PAD]]
// CHECK-LABEL: private @exp
// CHECK: te.read %arg0[%i0_0, %i1, %i0_1] :
// CHECK-LABEL: private @reduce_max
// CHECK-NEXT: te.compute "reduce_max_unpadded" {{.*}} where %i0_0 * 4 + %i0_1 < 6
// CHECK: te.compute "reduce_max"
// CHECK: arith.constant 7.000000e+00
#blocks = #graph.layout<(i, j) -> (i floordiv 4, j, i mod 4), value = 7>
func.func @main(%x: tensor<6x3xf32>) {
  %0 = graph.relayout %x : tensor<6x3xf32> -> tensor<6x3xf32, #blocks>
  %1 = graph.exp %0 : tensor<6x3xf32, #blocks> -> tensor<6x3xf32, #blocks>
  %2 = graph.reduce_max %1 {axes = [1]} : tensor<6x3xf32, #blocks> -> tensor<6x1xf32, #blocks>
  return
}

// -----

// Functions are inlined, unless something other than a call names them.
// CHECK-NOT: @inner
// CHECK-NOT: @outer
// CHECK: func.func private @kept(
// CHECK-NEXT: te.compute "abs"
// CHECK: func.func @main(
// CHECK-NEXT: call @neg(
// CHECK-NEXT: call @neg_1(
// CHECK-NEXT: call @kept(
!t = tensor<3xf32>
func.func private @inner(%x: !t) -> !t {
  %y = graph.neg %x : !t
  return %y : !t
}
func.func private @outer(%x: !t) -> !t {
  %y = call @inner(%x) : (!t) -> !t
  %z = call @inner(%y) : (!t) -> !t
  return %z : !t
}
func.func private @kept(%x: !t) -> !t {
  %y = graph.abs %x : !t
  return %y : !t
}
func.func @main(%x: !t) -> !t attributes {my.kernel = @kept} {
  %y = call @outer(%x) : (!t) -> !t
  %z = call @kept(%y) : (!t) -> !t
  return %z : !t
}
