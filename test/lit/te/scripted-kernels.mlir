// A kernel that a script names is neither merged nor folded.
// RUN: npu-opt %s --te-deduplicate-kernels --te-fold-constants | FileCheck %s

func.func private @plain(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %c = arith.constant 1.0 : f32
    %z = arith.addf %x, %c : f32
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

func.func private @scripted(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %c = arith.constant 1.0 : f32
    %z = arith.addf %x, %c : f32
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

schedule.script @scripted {
  %y = schedule.stage "y"
}

// CHECK-LABEL: @main
// CHECK-NEXT: %[[C:.*]] = arith.constant dense<3.000000e+00>
// CHECK-NEXT: call @scripted(%[[C]])
func.func @main() -> tensor<4xf32> {
  %x = arith.constant dense<2.0> : tensor<4xf32>
  %0 = call @plain(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = call @scripted(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
