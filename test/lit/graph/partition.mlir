// RUN: npu-opt %s --npuc-set-target=target=npu --graph-partition | FileCheck %s
// RUN: npu-opt %s --npuc-set-target=target=npu --graph-partition --graph-partition | FileCheck %s
// RUN: npu-opt %s --npuc-set-target=target=npu --graph-partition=place=table=host \
// RUN:   | FileCheck %s --check-prefix=PINNED
// RUN: not npu-opt %s --npuc-set-target=target=npu --graph-partition=no-fallback=1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRICT
// RUN: not npu-opt %s --npuc-set-target=target=vta --graph-partition=no-fallback=true 2>&1 \
// RUN:   | FileCheck %s --check-prefix=VTA
// RUN: not npu-opt %s --npuc-set-target=target=npu --graph-partition=virtual-threads=9 2>&1 \
// RUN:   | FileCheck %s --check-prefix=THREADS
// RUN: npu-opt %s --graph-partition | FileCheck %s --check-prefix=CPU

// CHECK: npuc.placement = [
// CHECK-SAME: {device = "host", kind = "quantize", nodes = "in", reason = "converts between floats
// CHECK-SAME: {device = "host", kind = "transpose", nodes = "turn", reason = "only rearranges
// CHECK-SAME: {device = "npu", kind = "conv_integer", macs = 5184 : i64, nodes = "conv"},
// CHECK-SAME: {device = "npu", kind = "lookup"
// CHECK: graph.transpose %{{.*}} {perm = [0, 1, 3, 2]} :
// CHECK: graph.conv_integer {{.*}}npuc.device = "npu", npuc.macs = 5184
// CHECK: graph.requantize {{.*}}npuc.device = "npu"
// CHECK: graph.lookup {{.*}}npuc.device = "npu"
// CHECK: graph.max_pool {{.*}}npuc.device = "npu"
// CHECK-NOT: npuc.device

// PINNED: {device = "host", kind = "lookup", nodes = "table", reason = "is placed on the host by

// STRICT: integer work would fall to the host, which --no-fallback forbids:
// STRICT-NEXT: the op 'conv_integer' within node 'sums' gives an i32 tensor to the host
// STRICT-NEXT: the op 'add' within node 'bytes' wraps around in 8 bits
// STRICT-NEXT: the op 'slice' within node 'stride' has a negative step
// STRICT-NEXT: the op 'pad' within node 'mirror' pads with something other than a constant
// STRICT-NEXT: the op 'abs' within node 'abs' is not an operator that the NPU has
// STRICT-NEXT: the op 'conv_integer' within node 'live' has a weight that is not a constant
// STRICT-NEXT: the op 'requantize' within node 'after' is in one layer with the op 'conv_integer' within node 'live', which has a weight
// STRICT-NEXT: the op 'requantize' within node 'given' takes an i32 tensor from the host

// VTA: the op 'conv_integer' within node 'conv' has scales that are not powers of two
// VTA-NEXT: the op 'lookup' within node 'table' needs the vector op 'lookup', which the machine lacks
// VTA-NOT: 'pool'
// VTA: the op 'requantize' within node 'after' has scales that are not powers of two{{.*}}docs/npu/vta.md

// THREADS: the number of virtual threads must be 1 to 8
// CPU-NOT: npuc.

!x = tensor<1x4x6x6xui8>
!y = tensor<1x4x6x6xi8>
!sums = tensor<1x4x6x6xi32>
!w = tensor<4x4x3x3xi8>

func.func @main(%real: tensor<1x4x6x6xf32>, %live: !w, %given: !sums) -> (!sums, !y) {
  %scale = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant dense<0> : tensor<ui8>
  %w = arith.constant dense<2> : !w
  %three = arith.constant dense<3> : tensor<i32>
  %shift = arith.constant dense<4> : tensor<i8>
  %entries = arith.constant dense<5> : tensor<256xi8>
  %0 = graph.quantize %real, %scale, %zero : tensor<1x4x6x6xf32>, tensor<f32>, tensor<ui8> loc("in")
  %1 = graph.transpose %0 {perm = [0, 1, 3, 2]} : !x loc("turn")
  %2 = graph.conv_integer %1, %w {pads = [1, 1, 1, 1]} : !x, !w loc("conv")
  %3 = graph.requantize %2, %three, %three, %shift {to = i8}
      : !sums, tensor<i32>, tensor<i32>, tensor<i8> loc("conv")
  %4 = graph.lookup %3, %entries : !y, tensor<256xi8> loc("table")
  %5 = graph.max_pool %4 {kernel_shape = [3, 3], pads = [1, 1, 1, 1]} : !y loc("pool")
  %6 = graph.conv_integer %5, %w {pads = [1, 1, 1, 1]} : !y, !w loc("sums")
  %7 = graph.add %5, %5 : !y, !y loc("bytes")
  %8 = graph.slice %5 {starts = [5], ends = [0], axes = [2], steps = [-2]} : !y loc("stride")
  %9 = graph.pad %5 {pads = [0, 0, 1, 0, 0, 0, 1, 0], mode = "reflect"} : !y loc("mirror")
  %10 = graph.abs %5 : !y loc("abs")
  %11 = graph.conv_integer %5, %live {pads = [1, 1, 1, 1]} : !y, !w loc("live")
  %12 = graph.requantize %11, %three, %three, %shift {to = i8}
      : !sums, tensor<i32>, tensor<i32>, tensor<i8> loc("after")
  %13 = graph.requantize %given, %three, %three, %shift {to = i8}
      : !sums, tensor<i32>, tensor<i32>, tensor<i8> loc("given")
  return %6, %12 : !sums, !y
}
