// RUN: npu-opt %s | FileCheck %s
// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt | FileCheck %s
// RUN: npu-opt %s --emit-bytecode | npu-opt | FileCheck %s

func.func @forms(%A: tensor<8x8xf32>, %N: tensor<i64>) {
  %z = arith.constant 0.0 : f32
  // CHECK: te.compute "C" (%i < 8) reduce max (%k < 3, %l < 2) where %i + %k < 8, %k - %l >= 0 -> f32
  %C = te.compute "C" (%i < 8) reduce max (%k < 3, %l < 2) where %i + %k < 8, %k - %l >= 0 -> f32 {
    // CHECK: te.read %{{.*}}[%i + %k, %k - %l] : tensor<8x8xf32>
    %a = te.read %A[%i + %k, %k - %l] : tensor<8x8xf32>
    // CHECK: te.yield %{{.*}} : f32
    te.yield %a : f32
  }
  // CHECK: te.compute "a name, \22quoted\22" (%i < 64) -> f32 attributes {my.note = 1 : i64}
  %D = te.compute "a name, \22quoted\22" (%i < 64) -> f32 attributes {my.note = 1 : i64} {
    // CHECK: te.read %{{.*}}[%i floordiv 8, (%i + 3) mod 8] {my.note} : tensor<8x8xf32>
    %a = te.read %A[%i floordiv 8, (%i + 3) mod 8] {my.note} : tensor<8x8xf32>
    // CHECK: te.read %{{.*}}[-(%i floordiv 8) + 7, (%i mod 4) * 2] : tensor<8x8xf32>
    %b = te.read %A[-(%i floordiv 8) + 7, (%i mod 4) * 2] : tensor<8x8xf32>
    // CHECK: te.read %{{.*}}[] : tensor<i64>
    %n = te.read %N[] : tensor<i64>
    %x = arith.index_cast %n : i64 to index
    // CHECK: te.read %{{.*}}[%{{.*}}, 0] if %{{.*}} >= 0, %{{.*}} < 8 else %{{.*}} : tensor<8x8xf32>
    %p = te.read %A[%x, 0] if %x >= 0, %x < 8 else %z : tensor<8x8xf32>
    te.yield %p : f32
  }
  // CHECK: te.compute "E" () reduce mul (%k < 0) -> ui8
  %E = te.compute "E" () reduce mul (%k < 0) -> ui8 {
    %a = arith.constant 2 : i8
    te.yield %a : i8
  }
  return
}

// CHECK-LABEL: @normal_forms
func.func @normal_forms(%A: tensor<8xf32>) {
  %B = te.compute "B" (%i < 8) -> f32 {
    %z = arith.constant 0.0 : f32
    // CHECK: [%i] if %i < 6, %i >= 3 else
    %a = te.read %A[2 * (%i floordiv 2) + %i mod 2] if %i <= 5, 2 < %i else %z : tensor<8xf32>
    te.yield %a : f32
  }
  return
}
