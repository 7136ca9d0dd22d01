// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule | FileCheck %s

// Two groups of three channels. The padding and the tails become zeros of the operands.
// CHECK-LABEL: func.func @grouped
// CHECK: loop.stage "rows" (%vb < 2 = {{.*}}, %vk < 8 = {{.*}}, %vi < 12 =
// CHECK: loop.load %{{.*}}[%vi + %vk floordiv 2 - 1, %vb * 2 + %vk mod 2] if %vk < 6, %vi < 10, %vi + %vk floordiv 2 >= 1, %vi + %vk floordiv 2 < 11 else
// CHECK-NOT: loop.load
// CHECK: loop.stage "columns" (%vb < 2 = {{.*}}, %vk < 8 = {{.*}}, %vj < 4 =
// CHECK: loop.load %{{.*}}[%vk floordiv 2, %vk mod 2, %vj + %vb * 3] if %vk < 6, %vj < 3 else
// CHECK: loop.stage "product" (%vb < 2 = {{.*}}, %vi < 12 = {{.*}}, %vj < 4 = {{.*}}) reduce add (%vk < 8 = %{{[a-z_0-9]*}}) into
// CHECK: loop.stage "Y"
// CHECK-NEXT: loop.load %product[%vo floordiv 3, %vh, %vo mod 3]
func.func @grouped(%X: tensor<10x4xf32>, %W: tensor<3x2x6xf32>) -> tensor<10x6xf32> {
  %Y = te.compute "Y" (%h < 10, %o < 6) reduce add (%r < 3, %c < 2) where %h + %r >= 1, %h + %r < 11 -> f32 {
    %w = te.read %W[%r, %c, %o] : tensor<3x2x6xf32>
    %x = te.read %X[%h + %r - 1, (%o floordiv 3) * 2 + %c] : tensor<10x4xf32>
    %product = arith.mulf %w, %x : f32
    te.yield %product : f32
  }
  return %Y : tensor<10x6xf32>
}
schedule.script @grouped {
  %Y = schedule.stage "Y"
  %rows, %columns, %product = schedule.as_matmul %Y [4, 4, 4]
}

// -----

func.func @maximum(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce max (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @maximum {
  %C = schedule.stage "C"
  // expected-error @below {{stage 'C' is not one sum of products}}
  schedule.as_matmul %C [1, 1, 1]
}

// -----

func.func @masked(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce add (%k < 4) where %k <= %i -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @masked {
  %C = schedule.stage "C"
  // expected-error @below {{stage 'C' skips terms that lie within its operands}}
  schedule.as_matmul %C [1, 1, 1]
}

// -----

func.func @triangle(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce add (%k < 4) where %j <= %i -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @triangle {
  %C = schedule.stage "C"
  // expected-error @below {{stage 'C' has a condition on both its rows and its columns}}
  schedule.as_matmul %C [1, 1, 1]
}

// -----

func.func @zero(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @zero {
  %C = schedule.stage "C"
  // expected-error @below {{a multiple for stage 'C' must be positive}}
  schedule.as_matmul %C [1, 0, 1]
}

// -----

func.func @huge(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @huge {
  %C = schedule.stage "C"
  // expected-error @below {{a matrix of stage 'C' would have more than 2^40 elements}}
  schedule.as_matmul %C [2000000, 2000000, 1]
}

// -----

func.func @short(%A: tensor<4x4xf32>, %B: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %C = te.compute "C" (%i < 4, %j < 4) reduce add (%k < 4) -> f32 {
    %a = te.read %A[%i, %k] : tensor<4x4xf32>
    %b = te.read %B[%k, %j] : tensor<4x4xf32>
    %term = arith.mulf %a, %b : f32
    te.yield %term : f32
  }
  return %C : tensor<4x4xf32>
}
schedule.script @short {
  %C = schedule.stage "C"
  // expected-error @below {{but has 2 numbers}}
  schedule.as_matmul %C [1, 1]
}
