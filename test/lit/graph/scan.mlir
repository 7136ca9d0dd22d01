// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --lower-to-te=target=x86-64-v3 | FileCheck %s --check-prefix=TE
// RUN: npu-opt %s --lower-to-loop | FileCheck %s --check-prefix=LOOP

// CHECK: graph.scan 5 state (%[[H:.*]] = %arg0) over (%[[X:.*]] = %arg1) : tensor<1x32xf32>, tensor<5x1x32xf32> -> tensor<1x32xf32>, tensor<5x1x32xf32> {
// CHECK-NEXT: %[[P:.*]] = graph.matmul %[[H]]
// CHECK-NEXT: %[[S:.*]] = graph.add %[[P]], %[[X]]
// CHECK-NEXT: graph.next %[[S]], %[[S]]

// The weight arrives packed, and the stacked value shares its state's stack.
// TE: func.func private @scan({{.*}}tensor<4x32x8xf32>
// TE: te.scan %t < 5 state (%state0 = %arg0) : tensor<1x32xf32>
// TE: te.compute "scan_slice"
// TE: te.compute "matmul"
// TE: te.next
// TE: te.compute "scan_last"
// TE: te.read %{{.*}}[4,
func.func @main(%h0: tensor<1x32xf32>, %xs: tensor<5x1x32xf32>)
    -> (tensor<1x32xf32>, tensor<5x1x32xf32>) {
  %w = arith.constant dense<0.5> : tensor<32x32xf32>
  %last, %all = graph.scan 5 state (%h = %h0) over (%x = %xs)
      : tensor<1x32xf32>, tensor<5x1x32xf32> -> tensor<1x32xf32>, tensor<5x1x32xf32> {
    %0 = graph.matmul %h, %w : tensor<1x32xf32>, tensor<32x32xf32>
    %1 = graph.add %0, %x : tensor<1x32xf32>, tensor<1x32xf32>
    graph.next %1, %1 : tensor<1x32xf32>, tensor<1x32xf32>
  }
  return %last, %all : tensor<1x32xf32>, tensor<5x1x32xf32>
}

// A state that is not stacked takes no memory for its earlier steps.
// LOOP-NOT: 1000x
// LOOP: loop.scan %t < 1000
// LOOP-NOT: 1000x
func.func @squares(%x: tensor<64xf32>) -> tensor<64xf32> {
  %last = graph.scan 1000 state (%s = %x) : tensor<64xf32> -> tensor<64xf32> {
    %0 = graph.mul %s, %s : tensor<64xf32>, tensor<64xf32>
    graph.next %0 : tensor<64xf32>
  }
  return %last : tensor<64xf32>
}
