// RUN: npu-opt %s --split-input-file --verify-diagnostics --npuc-set-target=target=x86-64-v3 --convert-loop-to-manifest

// expected-error @below {{is not on buffers; run --convert-te-to-loop first}}
func.func @f(%A: tensor<8xf32>) {
  return
}

// -----

// expected-error @below {{has an open dimension}}
func.func @f(%A: memref<?xf32>) {
  return
}

// -----

// expected-error @below {{there is nothing to compile: an entry point is a public func.func}}
module {
  func.func private @g() {
    return
  }
}

// -----

func.func @f() {
  // expected-error @below {{cannot be part of a host program; run --loop-outline-kernels and --loop-plan-memory first}}
  %t = loop.alloc : memref<8xf32>
  return
}

// -----

// expected-error @below {{has two inputs called 'x'}}
func.func @f(%A: memref<8xf32> {npuc.name = "x"}, %B: memref<8xf32> {npuc.name = "x"}) {
  return
}

// -----

// expected-error @below {{argument 0 may have npuc.default only as an input, and of type tensor<8xf32>}}
func.func @f(%A: memref<8xf32> {npuc.default = dense<1.0> : tensor<4xf32>}) {
  return
}

// -----

// expected-error @below {{argument 0: npuc.scale must be a float and npuc.zero_point an integer}}
func.func @f(%A: memref<8xf32> {npuc.scale = 1}) {
  return
}
