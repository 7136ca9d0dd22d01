// RUN: npu-opt %s | FileCheck %s
// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt | FileCheck %s
// RUN: npu-opt %s --emit-bytecode | npu-opt | FileCheck %s

func.func @forms(%A: memref<100xf32>, %O: memref<100xf32> {npuc.output}) {
  %z = arith.constant 0.0 : f32
  // CHECK: loop.constant dense<[1, 2]> : tensor<2xi32>
  %w = loop.constant dense<[1, 2]> : tensor<2xi32>
  // CHECK: loop.alloc in arena at 4096 : memref<100xf32>
  %t = loop.alloc in arena at 4096 : memref<100xf32>
  // CHECK: loop.launch @forms(%{{.*}}, %{{.*}}) on cpu : memref<100xf32>, memref<100xf32>
  loop.launch @forms(%A, %O) on cpu : memref<100xf32>, memref<100xf32>
  // CHECK: loop.launch @nothing() on cpu
  loop.launch @nothing() on cpu
  // CHECK: loop.view %{{.*}} : memref<100xf32>
  %row = loop.view %A : memref<100xf32>
  // CHECK: loop.for %io < 13 parallel
  loop.for %io < 13 parallel {
    // CHECK: loop.alloc "acc" in stack : memref<8xf32, "local">
    %acc = loop.alloc "acc" in stack : memref<8xf32, "local">
    // CHECK: loop.alloc in scratch at 64 {my.note} : memref<f32>
    %big = loop.alloc in scratch at 64 {my.note} : memref<f32>
    // CHECK: loop.for %k < 3 unrolled attributes {my.note}
    loop.for %k < 3 unrolled attributes {my.note} {
      // CHECK: loop.for %ii < 8 vectorized
      loop.for %ii < 8 vectorized {
        // CHECK: loop.stage "S" (%vi < 100 = %io * 8 + %ii) reduce add (%vk < 3 = %k) where %vi - %vk >= 0 if %io * 8 + %ii < 100 into %{{.*}} : memref<100xf32>
        loop.stage "S" (%vi < 100 = %io * 8 + %ii) reduce add (%vk < 3 = %k) where %vi - %vk >= 0 if %io * 8 + %ii < 100 into %O : memref<100xf32> {
          // CHECK: loop.load %{{.*}}[%vi - %vk] : memref<100xf32>
          %a = loop.load %A[%vi - %vk] : memref<100xf32>
          // CHECK: loop.yield %{{.*}} : f32
          loop.yield %a : f32
        }
      }
    }
    // CHECK: loop.if %io >= 1, %io < 12
    loop.if %io >= 1, %io < 12 {
      // CHECK: loop.load %{{.*}}[%io - 2] if %io >= 2 else %{{.*}} : memref<100xf32>
      %a = loop.load %A[%io - 2] if %io >= 2 else %z : memref<100xf32>
      // CHECK: loop.store %{{.*}}, %acc[%io mod 8] : memref<8xf32, "local">
      loop.store %a, %acc[%io mod 8] : memref<8xf32, "local">
      // CHECK: } else
    } else {
      // CHECK: loop.store %{{.*}}, %{{.*}}[] : memref<f32>
      loop.store %z, %big[] : memref<f32>
    }
    // CHECK: loop.if true
    loop.if true {
    }
  }
  return
}
