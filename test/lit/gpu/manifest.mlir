// RUN: npu-opt %s --convert-loop-to-manifest --split-input-file --verify-diagnostics | FileCheck %s

// The kernels and the code go into the manifest. A dispatch that is never reached is left out.
// CHECK: module attributes {npuc.target = "opencl"}
// CHECK-NEXT: @npuc_manifest("NPUC-ART
// CHECK-NOT: never
// CHECK-SAME: reached
// CHECK-NOT: never
// CHECK-SAME: the code
// CHECK-NOT: func.func
module attributes {npuc.target = "opencl", npuc.gpu_code = "the code"} {
  func.func private @k(%y: memref<8xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
    loop.for %t < 3 {
      loop.if %t >= 3 {
        loop.dispatch @never(%y) blocks [1, 1, 1] threads [8, 1, 1] : memref<8xf32>
      }
      loop.dispatch @reached(%y, %t) blocks [1, 1, 1] threads [8, 1, 1] : memref<8xf32>, index
    }
    return
  }
  func.func @main(%y: memref<8xf32> {npuc.output}) {
    loop.launch @k(%y) on gpu : memref<8xf32>
    return
  }
}

// -----

module attributes {npuc.target = "cuda", npuc.gpu_code = "code"} {
  func.func private @k(%y: memref<8xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
    // expected-error @+1 {{the host would run more than 4194304 iterations for @k, launching in each; reorder the loop 't' inside the block loops, or bind it}}
    loop.for %t < 4194305 {
      loop.dispatch @f(%y) blocks [1, 1, 1] threads [8, 1, 1] : memref<8xf32>
    }
    return
  }
  func.func @main() {
    return
  }
}

// -----

// expected-error @+1 {{the GPU's code is not encoded; run --gpu-encode first}}
module attributes {npuc.target = "cuda"} {
  func.func private @k(%y: memref<8xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
    loop.dispatch @f(%y) blocks [1, 1, 1] threads [8, 1, 1] : memref<8xf32>
    return
  }
  func.func @main() {
    return
  }
}

// -----

module attributes {npuc.target = "cuda"} {
  func.func private @k(%y: memref<8xf32> {npuc.output}) {
    %zero = arith.constant 0.0 : f32
    // expected-error @+1 {{cannot be run by the host of a GPU}}
    loop.store %zero, %y[0] : memref<8xf32>
    return
  }
  func.func @main() {
    return
  }
}

// -----

// expected-error @+1 {{the runtime cannot run Metal; use --emit source}}
module attributes {npuc.target = "metal"} {
  func.func @main() {
    return
  }
}
