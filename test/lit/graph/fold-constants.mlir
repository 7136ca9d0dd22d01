// RUN: npu-opt %s --graph-fold-constants | FileCheck %s
// RUN: npu-opt %s --graph-fold-constants=max-elements=1 | FileCheck %s --check-prefix=SMALL
// RUN: not npu-opt %s --graph-fold-constants=max-elements=few 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: option 'max-elements' takes integers

!t = tensor<2xi64>

// CHECK-LABEL: @chain
// CHECK-NEXT: %[[C:.*]] = arith.constant dense<[-2, 2]>
// CHECK-NEXT: graph.add %arg0, %[[C]]
// SMALL-LABEL: @chain
// SMALL: graph.mod
func.func @chain(%x: !t) -> !t {
  %a = arith.constant dense<[-7, 7]> : !t
  %b = arith.constant dense<[3, -3]> : !t
  %0 = graph.mod %a, %b : !t, !t
  %1 = graph.neg %0 : !t
  %2 = graph.add %x, %1 : !t, !t
  return %2 : !t
}

// CHECK-LABEL: @group
// CHECK-NEXT: %[[SQUARES:.*]] = arith.constant dense<[4, 9]>
// CHECK-NEXT: %[[SUM:.*]] = arith.constant dense<13>
// CHECK-NEXT: return %[[SQUARES]], %[[SUM]]
func.func @group() -> (!t, tensor<1xi64>) {
  %a = arith.constant dense<[2, 3]> : !t
  %y:2 = graph.fused -> !t, tensor<1xi64> {
    %0 = graph.mul %a, %a : !t, !t
    %1 = graph.reduce_sum %0 : !t
    graph.yield %0, %1 : !t, tensor<1xi64>
  }
  return %y#0, %y#1 : !t, tensor<1xi64>
}

// CHECK-LABEL: @stays
// CHECK: graph.broadcast
// CHECK: graph.relayout
// CHECK: graph.fused
// CHECK-NEXT: graph.neg
func.func @stays(%x: !t) -> !t {
  %a = arith.constant dense<[2, 3]> : !t
  %huge = graph.broadcast %a {shape = [100000, 2]} : !t
  %padded = graph.relayout %a : !t -> tensor<2xi64, #graph.layout<(i) -> (i), low = [1]>>
  %y = graph.fused -> !t {
    %0 = graph.neg %a : !t
    %1 = graph.add %0, %x : !t, !t
    graph.yield %1 : !t
  }
  return %y : !t
}
