// RUN: npu-opt %s --te-load-intrinsics=file=%S/Inputs/dot.mlir --convert-te-to-loop -o %t
// RUN: npu-opt %t --loop-tensorize='stage=C intrinsic=dot' -o %t.marked
// RUN: npu-opt %t.marked --mlir-print-op-generic | npu-opt | FileCheck %s
// RUN: npu-opt %t.marked --lower-to-loop | FileCheck %s
// RUN: npu-opt %t.marked --loop-lower-stages --loop-flatten-buffers | npu-opt --loop-lower-intrinsics | npu-opt | FileCheck %s --check-prefix=LOWERED
// RUN: npu-opt %t.marked --lower-to-llvm | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM

// RUN: not npu-opt %t --loop-tensorize='stage=C intrinsic=dot loop=k' 2>&1 | FileCheck %s --check-prefix=INNER
// RUN: not npu-opt %t --loop-tensorize='stage=C intrinsic=dot loop=x' 2>&1 | FileCheck %s --check-prefix=LOOP
// RUN: not npu-opt %t --loop-tensorize='stage=D intrinsic=dot' 2>&1 | FileCheck %s --check-prefix=STAGE
// RUN: not npu-opt %t --loop-tensorize 2>&1 | FileCheck %s --check-prefix=OPTIONS
// RUN: not npu-opt %t --te-load-intrinsics 2>&1 | FileCheck %s --check-prefix=FILE
// RUN: npu-opt %t --te-load-intrinsics=file=%S/Inputs/dot.mlir | cmp - %t
// RUN: not npu-opt %t --te-load-intrinsics=file=%S/Inputs/other-dot.mlir 2>&1 | FileCheck %s --check-prefix=TWICE

// CHECK:      loop.for %i < 6 {
// CHECK-NEXT:   loop.for %j_o < 3 {
// CHECK-NEXT:     loop.for %j_i < 3 tensorized @dot {
// CHECK-NEXT:       loop.for %k < 4 {
// CHECK-NEXT:         loop.stage "C" {{.*}} if
// CHECK:      te.intrinsic @dot
// CHECK-NEXT:   parameters (%n in [2, 3])
// CHECK-NEXT:   axes (%i < %n) reduce add (%k < 4)
// CHECK-NEXT:   writes (%C[%c + %i] : f32)
// CHECK-NEXT:   reads (%A[%a + %k] : f32, %B[%b + %i + %k * 8] : f32)
// CHECK:        loop.call "clear"(%C[%c], %n) : memref<?xf32>, index

// LOWERED:      loop.if {{.*}}%j_o{{.*}} {
// LOWERED-NEXT:   loop.invoke @dot reset (%{{.*}}[%i * 8 + %j_o * 3]) with [3]
// LOWERED:        %[[LEFT:.*]] = arith.minsi
// LOWERED:        loop.invoke @dot reset ({{.*}}) with [%[[LEFT]]]
// LOWERED:        loop.invoke @dot(%{{.*}}[%i * 8 + %j_o * 3], %{{.*}}[%i * 4], %{{.*}}[%j_o * 3]) with [3]

// LLVM: declare void @dot(ptr, ptr, ptr, i64)

// INNER: loop-tensorize: loop 'k' does not match @dot: no spatial loop is left for axis %i
// LOOP: loop-tensorize: stage 'C' is in no loop called 'x'
// STAGE: loop-tensorize: no loop.stage is called 'D'
// OPTIONS: loop-tensorize: needs a stage and an intrinsic
// FILE: te-load-intrinsics: needs a file
// TWICE: @dot is already defined, and differently
func.func @f(%A: tensor<6x4xf32>, %B: tensor<4x8xf32>) -> tensor<6x8xf32> {
  %C = te.compute "C" (%i < 6, %j < 8) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<6x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x8xf32>
    %p = arith.mulf %b, %a : f32
    te.yield %p : f32
  }
  return %C : tensor<6x8xf32>
}
