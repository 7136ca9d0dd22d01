// RUN: npu-opt %s --cse --canonicalize --symbol-dce | FileCheck %s
// RUN: npu-opt %s --cse --canonicalize --symbol-dce --lower-to-llvm=target=x86-64-v3 | mlir-translate --mlir-to-llvmir -o /dev/null

// CHECK-NOT: @unused
func.func private @unused() {
  return
}

// CHECK-LABEL: func.func {{.*}}@formulas(
// CHECK-NEXT: %[[ONE:.*]] = arith.constant
// CHECK-NEXT: %[[T:.*]] = te.compute
// CHECK-NEXT: te.yield %[[ONE]]
// CHECK-NEXT: }
// CHECK-NEXT: return %[[T]], %[[T]]
func.func @formulas() -> (tensor<8xf32>, tensor<8xf32>) {
  %first = te.compute "T" (%i < 8) -> f32 {
    %a = arith.constant 1.0 : f32
    te.yield %a : f32
  }
  %same = te.compute "T" (%i < 8) -> f32 {
    %a = arith.constant 1.0 : f32
    te.yield %a : f32
  }
  %dead = te.compute "T" (%i < 4) -> f32 {
    %a = arith.constant 1.0 : f32
    te.yield %a : f32
  }
  return %first, %same : tensor<8xf32>, tensor<8xf32>
}

// A launch keeps its kernel alive, and a load does not move past a store.
// CHECK-LABEL: func.func {{.*}}@launched(
// CHECK-NEXT: %[[A:.*]] = loop.load %arg1[0]
// CHECK-NEXT: loop.store %[[A]], %arg1[1]
// CHECK-NEXT: %[[B:.*]] = loop.load %arg1[0]
// CHECK-NEXT: loop.store %[[B]], %arg1[2]
// CHECK-NEXT: return
func.func private @launched(%A: memref<100xf32>, %B: memref<100xf32> {npuc.output}) {
  %dead = loop.load %A[0] : memref<100xf32>
  %a = loop.load %B[0] : memref<100xf32>
  loop.store %a, %B[1] : memref<100xf32>
  %b = loop.load %B[0] : memref<100xf32>
  loop.store %b, %B[2] : memref<100xf32>
  return
}

// CHECK-LABEL: func.func {{.*}}@buffers(
// CHECK-NEXT: loop.alloc
// CHECK-NEXT: loop.alloc
// CHECK-NEXT: loop.launch
func.func @buffers() {
  %t = loop.alloc : memref<100xf32>
  %u = loop.alloc : memref<100xf32>
  loop.launch @launched(%t, %u) on cpu : memref<100xf32>, memref<100xf32>

return
}
