// RUN: npu-opt %s --convert-loop-to-scf | FileCheck %s
// RUN: npu-opt %s --convert-loop-to-scf | not grep 'loop\.'

// CHECK-LABEL: func.func private @k.task.body(%arg0: index, %arg1: index, %arg2: !llvm.ptr {llvm.noalias}
// CHECK: scf.for %{{.*}} = %arg0 to %arg1
// CHECK: scf.if {{.*}} -> (f32)
// CHECK-NEXT: memref.load
// CHECK: memref.store
// CHECK-LABEL: func.func private @k.body(
// CHECK: constant @k.task
// CHECK: call_indirect
// CHECK-LABEL: func.func @k(%arg0: !llvm.ptr, %arg1: !llvm.ptr)
// CHECK: call @k.body
func.func private @k(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %z = arith.constant 0.0 : f32
  %a_row = loop.view %A : memref<100xf32>
  %b_row = loop.view %B : memref<100xf32>
  loop.for %i < 100 parallel {
    %a = loop.load %a_row[%i - 1] if %i >= 1 else %z : memref<100xf32>
    loop.store %a, %b_row[%i] : memref<100xf32>
  }
  return
}
