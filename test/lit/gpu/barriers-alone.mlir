// RUN: npu-opt %s --loop-insert-barriers | FileCheck %s -DTARGET=opencl
// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 --loop-insert-barriers \
// RUN:   | FileCheck %s -DTARGET=opencl
// RUN: npu-opt %s --npuc-set-target=target=cuda --loop-insert-barriers | FileCheck %s -DTARGET=cuda
// RUN: npu-opt %s --loop-insert-barriers=map-threads=false | FileCheck %s --check-prefix=KEPT
// RUN: not npu-opt %s --loop-insert-barriers=map-threads=no 2>&1 | FileCheck %s --check-prefix=BAD

// KEPT: bound to thread.x
// BAD: option 'map-threads' takes true or false, not 'no'

// CHECK: npuc.target = "[[TARGET]]"
// CHECK-LABEL: @reverse
// CHECK:      loop.grid blocks
// CHECK:      loop.alloc in shared at 0
// CHECK:      loop.barrier
// CHECK-NEXT: loop.store
// CHECK-NEXT: loop.barrier
// CHECK-NEXT: loop.load
func.func @reverse(%A: memref<3x8xf32>, %B: memref<3x8xf32> {npuc.output}) {
  %s = loop.alloc : memref<8xf32, "shared">
  loop.for %k < 3 {
    loop.for %t < 8 bound to thread.x {
      %a = loop.load %A[%k, %t] : memref<3x8xf32>
      loop.store %a, %s[%t] : memref<8xf32, "shared">
    }
    loop.for %t < 8 bound to thread.x {
      %a = loop.load %s[7 - %t] : memref<8xf32, "shared">
      loop.store %a, %B[%k, %t] : memref<3x8xf32>
    }
  }
  return
}

// CHECK-LABEL: @sum
// CHECK: loop.grid blocks (%i < 4, {{.*}} threads (%k < 64,
// CHECK: loop.barrier
func.func @sum(%A: memref<4x64xf32>, %S: memref<4xf32> {npuc.output}) {
  loop.for %i < 4 bound to block.x {
    loop.for %k < 64 bound to thread.x {
      loop.stage "S" (%vi < 4 = %i) reduce add (%vk < 64 = %k) into %S : memref<4xf32> {
        %a = loop.load %A[%vi, %vk] : memref<4x64xf32>
        loop.yield %a : f32
      }
    }
  }
  return
}
