// RUN: split-file %s %t
// RUN: npu-opt %t/window.mlir --verify-roundtrip | FileCheck %s --check-prefix=OPEN
// RUN: npu-opt %t/window.mlir --te-fix-dims=dims=n=10,taps=3 | FileCheck %s
// RUN: not npu-opt %t/window.mlir --te-fix-dims=dims=n=10 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not npu-opt %t/window.mlir --te-fix-dims=dims=n=0,taps=3 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not npu-opt %t/window.mlir --te-fix-dims=dims=n=x 2>&1 | FileCheck %s --check-prefix=NUMBER
// RUN: not npu-opt %t/window.mlir --te-fix-dims=dims=n=1,n=2 2>&1 | FileCheck %s --check-prefix=TWICE
// RUN: not npu-opt %t/window.mlir --te-fold-constants --convert-te-to-loop 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not npu-opt %t/short.mlir --te-fix-dims=dims=n=4 2>&1 | FileCheck %s --check-prefix=BOUNDS
// RUN: not npu-opt %t/unnamed.mlir --te-fix-dims 2>&1 | FileCheck %s --check-prefix=UNNAMED

// OPEN:  te.compute "B" (%i < %n - 1) reduce add (%k < %taps) where %i + %k - %n < 0 -> f32
// CHECK: func.func @f(%arg0: tensor<10xf32>) -> tensor<9xf32>
// CHECK: te.compute "B" (%i < 9) reduce add (%k < 3) where %i + %k < 10 -> f32
// MISSING:  some extents are open; give their values with --dim taps=SIZE
// NEGATIVE: extent 0 comes to -1
// NUMBER:   expected NAME=N
// TWICE:    'n' has a value already
// EARLY:    has an open dimension; run --te-fix-dims first
// BOUNDS:   index 0 runs from 0 to 7, outside [0, 4)
// UNNAMED:  argument 0, tensor<?xf32>, needs one name for each open dimension

//--- window.mlir
func.func @f(%A: tensor<?xf32> {npuc.dims = ["n"]}) -> tensor<?xf32> {
  %n = te.dim "n"
  %taps = te.dim "taps"
  %B = te.compute "B" (%i < %n - 1) reduce add (%k < %taps) where %i + %k < %n -> f32 {
    %a = te.read %A[%i + %k] : tensor<?xf32>
    te.yield %a : f32
  }
  return %B : tensor<?xf32>
}

//--- short.mlir
func.func @f(%A: tensor<?xf32> {npuc.dims = ["n"]}) -> tensor<8xf32> {
  %B = te.compute "B" (%i < 8) -> f32 {
    %a = te.read %A[%i] : tensor<?xf32>
    te.yield %a : f32
  }
  return %B : tensor<8xf32>
}

//--- unnamed.mlir
func.func @f(%A: tensor<?xf32>) {
  return
}
