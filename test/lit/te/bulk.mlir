// RUN: npu-opt %s --split-input-file --verify-diagnostics --verify-roundtrip --convert-te-to-loop \
// RUN:   --loop-apply-schedule | FileCheck %s

// CHECK-LABEL: func.func @both
// CHECK:         loop.argsort %arg0 into %[[AT:.*]] {axis = 0 : i64} : memref<9xi32>, memref<2xi64>
// CHECK:         loop.scatter %arg1, %[[AT]], %arg2 into %arg3 {reduction = "max"}
func.func @both(%K: tensor<9xi32>, %D: tensor<9x4xf32>, %U: tensor<2x4xf32>) -> tensor<9x4xf32> {
  %at = te.argsort %K {axis = 0} : tensor<9xi32> -> tensor<2xi64>
  %y = te.scatter %D, %at, %U {reduction = "max"}
      : tensor<9x4xf32>, tensor<2xi64>, tensor<2x4xf32> -> tensor<9x4xf32>
  return %y : tensor<9x4xf32>
}

// -----

func.func @f(%D: tensor<9x4xf32>, %P: tensor<2xi64>, %U: tensor<2x3xf32>) -> tensor<9x4xf32> {
  // expected-error @+1 {{needs updates with the dimensions of the positions, 2, and then the last}}
  %y = te.scatter %D, %P, %U : tensor<9x4xf32>, tensor<2xi64>, tensor<2x3xf32> -> tensor<9x4xf32>
  return %y : tensor<9x4xf32>
}

// -----

func.func @f(%K: tensor<3xi32>) -> tensor<4xi64> {
  // expected-error @+1 {{its output must have the keys' shape, or be shorter along the axis}}
  %at = te.argsort %K {axis = 0} : tensor<3xi32> -> tensor<4xi64>
  return %at : tensor<4xi64>
}

// -----

func.func @f(%P: memref<2xi64>, %U: memref<2xf32>, %Y: memref<9xf32> {npuc.output}) {
  // expected-error @+1 {{reads the buffer that it writes}}
  loop.scatter %Y, %P, %U into %Y : memref<9xf32>, memref<2xi64>, memref<2xf32>, memref<9xf32>
  return
}

// -----

func.func @f(%K: tensor<4xi64>) -> tensor<4xi64> {
  %keys = te.compute "keys" (%i < 4) -> i64 {
    %k = te.read %K[3 - %i] : tensor<4xi64>
    te.yield %k : i64
  }
  %at = te.argsort %keys {axis = 0} : tensor<4xi64> -> tensor<4xi64>
  %sum = te.compute "sum" (%i < 4) -> i64 {
    %a = te.read %at[%i] : tensor<4xi64>
    %k = te.read %keys[%i] : tensor<4xi64>
    %s = arith.addi %a, %k : i64
    te.yield %s : i64
  }
  return %sum : tensor<4xi64>
}
schedule.script @f {
  %keys = schedule.stage "keys"
  %sum = schedule.stage "sum"
  %i = schedule.loops %sum
  // expected-error @+1 {{loop.argsort needs all of stage 'keys'}}
  schedule.compute_at %keys, %i
}

// -----

func.func @f(%K: tensor<4xi64>) -> tensor<4xi64> {
  %keys = te.compute "keys" (%i < 4) -> i64 {
    %k = te.read %K[3 - %i] : tensor<4xi64>
    te.yield %k : i64
  }
  %at = te.argsort %keys {axis = 0} : tensor<4xi64> -> tensor<4xi64>
  %sum = te.compute "sum" (%i < 4) -> i64 {
    %a = te.read %at[%i] : tensor<4xi64>
    %k = te.read %keys[%i] : tensor<4xi64>
    %s = arith.addi %a, %k : i64
    te.yield %s : i64
  }
  return %sum : tensor<4xi64>
}
schedule.script @f {
  %keys = schedule.stage "keys"
  %sum = schedule.stage "sum"
  %i = schedule.loops %keys
  // expected-error @+1 {{reads the result of a kernel, a scatter or a sort, which is not yet}}
  schedule.reverse_compute_at %sum, %i
}
