// RUN: npu-opt %s --split-input-file --te-fold-constants --verify-diagnostics | FileCheck %s

// A chain leaves one constant, and its kernels go unless something still calls them.
// CHECK-NOT: @transpose
// CHECK: func.func private @double
// CHECK-LABEL: @chain
// CHECK-NEXT: %[[W:.*]] = arith.constant dense<{{\[}}[2, 8], [4, 10], [6, 12]]>
// CHECK-NEXT: %[[Y:.*]] = call @double(%arg0)
// CHECK-NEXT: return %[[W]], %[[Y]]
func.func private @transpose(%a: tensor<2x3xi32>) -> tensor<3x2xi32> {
  %t = te.compute "t" (%i < 3, %j < 2) -> i32 {
    %x = te.read %a[%j, %i] : tensor<2x3xi32>
    te.yield %x : i32
  }
  return %t : tensor<3x2xi32>
}
func.func private @double(%a: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %d = te.compute "d" (%i < 3, %j < 2) -> i32 {
    %x = te.read %a[%i, %j] : tensor<3x2xi32>
    %y = arith.addi %x, %x : i32
    te.yield %y : i32
  }
  return %d : tensor<3x2xi32>
}
func.func @chain(%x: tensor<3x2xi32>) -> (tensor<3x2xi32>, tensor<3x2xi32>) {
  %w = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %0 = call @transpose(%w) : (tensor<2x3xi32>) -> tensor<3x2xi32>
  %1 = call @double(%0) : (tensor<3x2xi32>) -> tensor<3x2xi32>
  %2 = call @double(%x) : (tensor<3x2xi32>) -> tensor<3x2xi32>
  return %1, %2 : tensor<3x2xi32>, tensor<3x2xi32>
}

// -----

// CHECK-LABEL: @reads
// CHECK-NEXT: dense<{{\[}}[1, 2, 3], [4, 5, -1]]>
// CHECK-NEXT: dense<[5, -1, 1, -1]>
// CHECK-NEXT: dense<[8, 9, 10, 11, 12]>
// CHECK-NEXT: return
func.func @reads() -> (tensor<2x3xi8>, tensor<4xi8>, tensor<5xi8>) {
  %a = arith.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi8>
  %at = arith.constant dense<[4, 5, 0, -9223372036854775808]> : tensor<4xi64>
  %splat = arith.constant dense<7> : tensor<5xi8>
  %none = arith.constant -1 : i8
  %padded = te.compute "padded" (%i < 2, %j < 3) -> i8 {
    %x = te.read %a[%i * 3 + %j] if %i * 3 + %j < 5 else %none : tensor<5xi8>
    te.yield %x : i8
  }
  %gathered = te.compute "gathered" (%i < 4) -> i8 {
    %wide = te.read %at[%i] : tensor<4xi64>
    %k = arith.index_cast %wide : i64 to index
    %x = te.read %a[%k] if %k >= 0, %k < 5 else %none : tensor<5xi8>
    te.yield %x : i8
  }
  %flat = te.compute "flat" (%i < 5) -> i8 {
    %x = te.read %padded[%i floordiv 3, %i mod 3] : tensor<2x3xi8>
    %y = te.read %splat[%i] : tensor<5xi8>
    %z = arith.addi %x, %y : i8
    te.yield %z : i8
  }
  return %padded, %gathered, %flat : tensor<2x3xi8>, tensor<4xi8>, tensor<5xi8>
}

// -----

// CHECK-LABEL: @reductions
// CHECK-NEXT: dense<[200, 200, 3]> : tensor<3xui8>
// CHECK-NEXT: dense<1.000000e+00> : tensor<f32>
// CHECK-NEXT: dense<1124250> : tensor<i64>
// CHECK-NEXT: return
func.func @reductions() -> (tensor<3xui8>, tensor<f32>, tensor<i64>) {
  %a = arith.constant dense<[200, 1, 3]> : tensor<3xui8>
  %window = te.compute "window" (%i < 3) reduce max (%k < 2) where %i + %k >= 1 -> ui8 {
    %x = te.read %a[%i + %k - 1] : tensor<3xui8>
    te.yield %x : i8
  }
  %empty = te.compute "empty" () reduce mul (%k < 0) -> f32 {
    %x = arith.constant 5.0 : f32
    te.yield %x : f32
  }
  // Several chunks, the last of them ragged.
  %count = te.compute "count" (%i < 2, %j < 250, %k < 3) -> i64 {
    %n = affine.apply affine_map<(i, j, k) -> (i * 750 + j * 3 + k)>(%i, %j, %k)
    %x = arith.index_cast %n : index to i64
    te.yield %x : i64
  }
  %sum = te.compute "sum" () reduce add (%i < 2, %j < 250, %k < 3) -> i64 {
    %x = te.read %count[%i, %j, %k] : tensor<2x250x3xi64>
    te.yield %x : i64
  }
  return %window, %empty, %sum : tensor<3xui8>, tensor<f32>, tensor<i64>
}

// -----

// CHECK-LABEL: @broadcast
// CHECK: te.compute "wide"
func.func @broadcast() -> tensor<1000000x2xf32> {
  %a = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %wide = te.compute "wide" (%i < 1000000, %j < 2) -> f32 {
    %x = te.read %a[%j] : tensor<2xf32>
    te.yield %x : f32
  }
  return %wide : tensor<1000000x2xf32>
}

// CHECK-LABEL: @fill_in_kernel
// CHECK: te.compute "zeros"
func.func private @fill_in_kernel() -> tensor<2xf32> {
  %zeros = te.compute "zeros" (%i < 2) -> f32 {
    %x = arith.constant 0.0 : f32
    te.yield %x : f32
  }
  return %zeros : tensor<2xf32>
}

// -----

func.func @lost_data() -> tensor<2xf32> {
  // expected-error @+1 {{the data of this constant is missing}}
  %a = arith.constant dense_resource<lost> : tensor<2xf32>
  %b = te.compute "b" (%i < 2) -> f32 {
    %x = te.read %a[%i] : tensor<2xf32>
    te.yield %x : f32
  }
  return %b : tensor<2xf32>
}

// -----

func.func @no_library() -> tensor<f32> {
  %y = te.compute "y" () -> f32 {
    %x = arith.constant 1.0 : f32
    // expected-error @+1 {{'math.erfc' op is not supported}}
    %tail = math.erfc %x : f32
    te.yield %tail : f32
  }
  return %y : tensor<f32>
}
