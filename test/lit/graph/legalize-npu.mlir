// RUN: npu-opt %s --npuc-set-target=target=npu --graph-partition --graph-legalize-npu \
// RUN:   | FileCheck %s
// RUN: npu-opt %s --npuc-set-target=target=npu --graph-partition --graph-legalize-npu \
// RUN:   | npu-opt --graph-partition --graph-legalize-npu | FileCheck %s

!scalar = tensor<i32>

// Space to depth makes 7x7 on 3 channels 4x4 on 12. The bias is 7 - (3 - 128) * 2 * 147.
// CHECK-LABEL: @first_layer
// CHECK: graph.cast %arg0 {to = i8}
// CHECK: arith.constant dense<-125>
// CHECK: graph.pad {{.*}} -> tensor<1x3x22x22xi8>
// CHECK: graph.transpose {{.*}} -> tensor<1x3x2x2x11x11xi8>
// CHECK: graph.conv_integer %{{[^,]*}}, %{{[^ ]*}} {npuc.device = "npu", npuc.macs = 94080 : i64}
// CHECK-SAME: tensor<1x16x11x11xi8>, tensor<16x16x4x4xi8>
// CHECK-NEXT: arith.constant dense<36757>
// CHECK: graph.requantize {{.*}}max = 127{{.*}}min = -108{{.*}}to = i8, zero_point = -108
// CHECK: graph.slice {{.*}} -> tensor<1x10x8x8xi8>
// CHECK: graph.cast {{.*}} {to = ui8}
func.func @first_layer(%x: tensor<1x3x16x16xui8>) -> tensor<1x10x8x8xui8> {
  %w = arith.constant dense<2> : tensor<10x3x7x7xi8>
  %zero = arith.constant dense<3> : tensor<ui8>
  %seven = arith.constant dense<7> : !scalar
  %shift = arith.constant dense<9> : tensor<i8>
  %0 = graph.conv_integer %x, %w, %zero {strides = [2, 2], pads = [3, 3, 3, 3]}
      : tensor<1x3x16x16xui8>, tensor<10x3x7x7xi8>, tensor<ui8>
  %1 = graph.requantize %0, %seven, %seven, %shift {to = ui8, zero_point = 20, min = 20}
      : tensor<1x10x8x8xi32>, !scalar, !scalar, tensor<i8>
  return %1 : tensor<1x10x8x8xui8>
}

// Depthwise channels are merged 16 to a group, and the matmul reads the image as one window.
// CHECK-LABEL: @depthwise_and_dense
// CHECK: %[[PADDED:.*]] = graph.pad {{.*}}npuc.device = "npu", pads = [0, 0, 1, 1, 0, 0, 1, 1]
// CHECK: graph.conv_integer %[[PADDED]], {{.*}}group = 3{{.*}}, tensor<48x16x3x3xi8>
// CHECK: %[[IMAGE:.*]] = graph.requantize
// CHECK: graph.conv_integer %[[IMAGE]], {{.*}}, tensor<16x48x2x3xi8> -> tensor<1x16x1x1xi32>
func.func @depthwise_and_dense(%x: tensor<1x40x2x3xi8>) -> tensor<1x5xi8> {
  %w = arith.constant dense<2> : tensor<40x1x3x3xi8>
  %dense = arith.constant dense<2> : tensor<240x5xi8>
  %seven = arith.constant dense<7> : !scalar
  %shift = arith.constant dense<9> : tensor<i8>
  %0 = graph.conv_integer %x, %w {group = 40, pads = [1, 1, 1, 1]}
      : tensor<1x40x2x3xi8>, tensor<40x1x3x3xi8>
  %1 = graph.requantize %0, %seven, %seven, %shift {to = i8}
      : tensor<1x40x2x3xi32>, !scalar, !scalar, tensor<i8>
  %2 = graph.reshape %1 {shape = [1, 240]} : tensor<1x40x2x3xi8>
  %3 = graph.matmul_integer %2, %dense : tensor<1x240xi8>, tensor<240x5xi8>
  %4 = graph.requantize %3, %seven, %seven, %shift {to = i8}
      : tensor<1x5xi32>, !scalar, !scalar, tensor<i8>
  return %4 : tensor<1x5xi8>
}

// A last window that overhangs the end gets padding that cannot win.
// CHECK-LABEL: @overhang
// CHECK: arith.constant dense<-128>
// CHECK-NEXT: graph.pad {{.*}}pads = [0, 0, 0, 0, 0, 0, 0, 1]
// CHECK-NEXT: graph.max_pool {{.*}}kernel_shape = [1, 2]{{.*}} -> tensor<1x16x1x3xi8>
func.func @overhang(%x: tensor<1x16x5xi8>) -> tensor<1x16x3xi8> {
  %0 = graph.max_pool %x {kernel_shape = [2], strides = [2], ceil_mode = true} : tensor<1x16x5xi8>
  return %0 : tensor<1x16x3xi8>
}
