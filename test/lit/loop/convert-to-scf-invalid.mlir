// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-loop-to-scf

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  // expected-error @below {{is not ready for this conversion; --convert-loop-to-llvm runs the passes that must come first}}
  %a = loop.load %A[0] : memref<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{is not ready for this conversion}}
  %t = loop.alloc in scratch at 0 : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %c0 = arith.constant 0 : index
  // expected-error @below {{may use a buffer only through 'loop.view'}}
  %v = vector.load %A[%c0] : memref<8xf32>, vector<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %c0 = arith.constant 0 : index
  %row = loop.view %B : memref<8xf32>
  %v = vector.load %row[%c0] : memref<8xf32>, vector<2xf32>
  // expected-error @below {{is parallel, and cannot use a vector that was loaded outside it}}
  loop.for %i < 4 parallel {
    vector.store %v, %row[%i] : memref<8xf32>, vector<2xf32>
  }
  return
}
