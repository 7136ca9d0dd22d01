// RUN: npu-opt %s --lower-to-te=target=npu | FileCheck %s
// RUN: npu-opt %s --lower-to-te=target=vta | FileCheck %s --check-prefix=VTA
// RUN: npu-opt %s --lower-to-te=target=npu --convert-te-to-loop | FileCheck %s --check-prefix=LOOP

!y = tensor<1x32x2x2xi8>
!sums = tensor<1x32x2x2xi32>
!w = tensor<32x32x1x1xi8>

// The add joins the later convolution, and the host's work stands before and after the NPU's. The
// two like layers share a kernel.
// CHECK: func.func private @conv_integer_requantize(
// CHECK-SAME: tensor<1x2x2x2x16xi8>, %{{.*}}: tensor<2x2x1x1x16x16xi8>
// CHECK-SAME: attributes {npuc.device = "npu"}
// CHECK-LABEL: func.func @main
// CHECK: %[[X:.*]] = call @relayout{{.*}}(%arg0) :
// CHECK-NOT: call
// CHECK: %[[A:.*]] = call @conv_integer_requantize(%[[X]], {{.*}}npuc.macs = 4096
// CHECK-NEXT: %[[B:.*]] = call @conv_integer_requantize(%[[A]],
// CHECK-NEXT: call @conv_integer_requantize_cast_cast_add_requantize(%[[X]], %{{.*}}, %[[B]])
// CHECK-NEXT: call @relayout_abs(%[[A]]) :

// VTA-LABEL: func.func @main
// VTA-COUNT-3: call @conv_integer_requantize(
// VTA-NEXT: call @cast_cast_add_requantize(

// LOOP: func.func private @conv_integer_requantize({{.*}} attributes {npuc.device = "npu"}
// LOOP: loop.launch @relayout{{.*}} on cpu
// LOOP: loop.launch @conv_integer_requantize({{.*}}) on npu {npuc.macs = 4096 : i64}
func.func @main(%x: !y) -> (!y, !y) {
  %w = arith.constant dense<2> : !w
  %v = arith.constant dense<3> : !w
  %one = arith.constant dense<1> : tensor<i32>
  %shift = arith.constant dense<6> : tensor<i8>
  %0 = graph.conv_integer %x, %w : !y, !w
  %a = graph.requantize %0, %one, %one, %shift {to = i8} : !sums, tensor<i32>, tensor<i32>, tensor<i8>
  %side = graph.abs %a : !y
  %1 = graph.conv_integer %a, %w : !y, !w
  %b = graph.requantize %1, %one, %one, %shift {to = i8} : !sums, tensor<i32>, tensor<i32>, tensor<i8>
  %2 = graph.conv_integer %x, %v : !y, !w
  %c = graph.requantize %2, %one, %one, %shift {to = i8} : !sums, tensor<i32>, tensor<i32>, tensor<i8>
  %3 = graph.cast %c {to = i32} : !y
  %4 = graph.cast %b {to = i32} : !y
  %5 = graph.add %3, %4 : !sums, !sums
  %y = graph.requantize %5, %one, %one, %shift {to = i8} : !sums, tensor<i32>, tensor<i32>, tensor<i8>
  return %y, %side : !y, !y
}
