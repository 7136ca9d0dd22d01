// RUN: npu-opt %s --te-deduplicate-kernels | FileCheck %s --implicit-check-not=@renamed

// CHECK: func.func private @first
func.func private @first(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %c = arith.constant 0.0 : f32
    %z = arith.addf %x, %c : f32
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

func.func private @renamed(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%j < 4) -> f32 {
    %x = te.read %a[%j] : tensor<4xf32>
    %c = arith.constant 0.0 : f32
    %z = arith.addf %x, %c : f32 loc("node")
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

// CHECK: func.func private @other_constant
func.func private @other_constant(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %c = arith.constant -0.0 : f32
    %z = arith.addf %x, %c : f32
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

// CHECK: func.func @entry_point
func.func @entry_point(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %c = arith.constant 0.0 : f32
    %z = arith.addf %x, %c : f32
    te.yield %z : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @main
// CHECK-NEXT: call @first
// CHECK-NEXT: call @first
// CHECK-NEXT: call @other_constant
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @first(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = call @renamed(%0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = call @other_constant(%1) : (tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
