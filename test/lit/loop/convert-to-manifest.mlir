// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 --convert-loop-to-manifest | FileCheck %s

// Equal constants share one place, and the kernel's name becomes a plain symbol.
// CHECK: npuc.weights = [{offset = 0 : i64, value = dense<1> : tensor<3xi8>}, {offset = 64 : i64, value = dense<2> : tensor<3xi8>}]
// CHECK: llvm.mlir.global external constant @npuc_manifest("NPUC{{.*}}x86-64-v3{{.*}}the input{{.*}}the node
// CHECK: func.func private @npuc_kernel_a_b(
// CHECK-NOT: func.func
func.func private @"a/b"(%A: memref<3xi8>) {
  return
}

func.func @main(%A: memref<3xi8> {npuc.name = "the input"}) {
  %one = loop.constant dense<1> : tensor<3xi8>
  %same = loop.constant dense<1> : tensor<3xi8>
  %two = loop.constant dense<2> : tensor<3xi8>
  loop.launch @"a/b"(%two) on cpu : memref<3xi8> loc("the node")
  return
}
