// RUN: cat %s | npu-opt --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir | FileCheck %s
// RUN: npu-opt %s --lower-to-te=target=x86-64-v3 | npu-opt --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir | FileCheck %s
// RUN: npu-opt %s --lower-to-loop=target=x86-64-v3 | npu-opt --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir | FileCheck %s
// RUN: npu-opt %s --lower-to-llvm=target=x86-64-v3 | npu-opt --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir | FileCheck %s
// RUN: npu-opt %s --lower-to-loop=target=x86-64-v3 | npu-opt --convert-loop-to-llvm | mlir-translate --mlir-to-llvmir | FileCheck %s

// CHECK: @npuc_manifest = constant {{.*}}x86-64-v3
// CHECK-DAG: fmul contract <{{[0-9]+}} x float>
// CHECK-DAG: define void @npuc_kernel_{{.*}}(ptr %0, ptr %1)
func.func @main(%A: tensor<16x32xf32>, %B: tensor<32x64xf32>) -> tensor<16x64xf32> {
  %C = "graph.matmul"(%A, %B) : (tensor<16x32xf32>, tensor<32x64xf32>) -> tensor<16x64xf32>
  return %C : tensor<16x64xf32>
}
