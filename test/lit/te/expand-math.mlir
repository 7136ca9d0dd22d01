// RUN: npu-opt %s --npuc-expand-math | FileCheck %s --implicit-check-not=math.exp \
// RUN:   --implicit-check-not=math.log --implicit-check-not=math.tanh \
// RUN:   --implicit-check-not=math.erf --implicit-check-not=math.powf \
// RUN:   --implicit-check-not=arith.remf

// CHECK-LABEL: @in_a_stage
// CHECK: te.compute "y"
// CHECK: arith.bitcast
// CHECK: te.yield
func.func @in_a_stage(%a: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute "y" (%i < 4) -> f32 {
    %x = te.read %a[%i] : tensor<4xf32>
    %0 = math.exp %x : f32
    %1 = math.log %0 : f32
    %2 = math.tanh %1 : f32
    %3 = math.erf %2 : f32
    te.yield %3 : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @on_vectors
// CHECK: arith.extf {{.*}} vector<8xf32> to vector<8xf64>
func.func @on_vectors(%x: vector<8xf32>, %y: vector<8xf32>) -> vector<8xf32> {
  %0 = math.powf %x, %y : vector<8xf32>
  %1 = arith.remf %0, %y : vector<8xf32>
  return %1 : vector<8xf32>
}

// CHECK-LABEL: @square
// CHECK: %[[Y:.*]] = arith.mulf %arg0, %arg0
// CHECK-NEXT: return %[[Y]]
func.func @square(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %y = math.powf %x, %two : f32
  return %y : f32
}

// CHECK-LABEL: @already_safe
// CHECK-NEXT: arith.constant 3
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: arith.shli
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: return
func.func @already_safe(%n: i32, %x: f64) -> (i32, f64) {
  %three = arith.constant 3 : i32
  %0 = arith.divsi %n, %three : i32
  %1 = arith.shli %0, %three : i32
  %2 = math.sqrt %x : f64
  return %1, %2 : i32, f64
}

// CHECK-LABEL: @unsafe_constants
// CHECK: %[[SAFE:.*]] = arith.select
// CHECK: arith.divsi %arg0, %[[SAFE]]
// CHECK: %[[AMOUNT:.*]] = arith.minui
// CHECK: arith.shrsi %{{.*}}, %[[AMOUNT]]
func.func @unsafe_constants(%n: i32) -> i32 {
  %minus_one = arith.constant -1 : i32
  %width = arith.constant 32 : i32
  %0 = arith.divsi %n, %minus_one : i32
  %1 = arith.shrsi %0, %width : i32
  return %1 : i32
}

// CHECK-LABEL: @on_tensors
// CHECK-NEXT: math.sin
func.func @on_tensors(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = math.sin %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
