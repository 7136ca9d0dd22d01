// RUN: npu-opt %s --split-input-file --verify-diagnostics --verify-roundtrip --te-check-reducers \
// RUN:   --convert-te-to-loop --loop-apply-schedule | FileCheck %s

// CHECK: te.reducer @extent (%[[LOW:.*]], %[[HIGH:.*]], %{{.*}}, %{{.*}}) identity [127 : i8, -32768 : i16]
// CHECK: loop.stage "e" () reduce @extent (%vk < 8 = %k) into %arg1, %arg2 : memref<i8>, memref<i16>
// CHECK: loop.yield %{{.*}}, %{{.*}} : i8, i16
te.reducer @extent (%low, %high, %x, %y) identity [127 : i8, -32768 : i16] {
  %0 = arith.minsi %low, %x : i8
  %1 = arith.maxsi %high, %y : i16
  te.yield %0, %1 : i8, i16
}
func.func @f(%A: tensor<8xi8>) -> (tensor<i8>, tensor<i16>) {
  %e:2 = te.compute "e" () reduce @extent (%k < 8) -> i8, i16 {
    %a = te.read %A[%k] : tensor<8xi8>
    %wide = arith.extsi %a : i8 to i16
    te.yield %a, %wide : i8, i16
  }
  return %e#0, %e#1 : tensor<i8>, tensor<i16>
}

// -----

// expected-error @below {{@first_best is not commutative: combining a with b differs from b with a, for a = (}}
te.reducer @first_best (%best, %at, %x, %k) identity [0.0 : f32, 0 : i32] {
  %wins = arith.cmpf ogt, %x, %best : f32
  %0 = arith.select %wins, %x, %best : f32
  %1 = arith.select %wins, %k, %at : i32
  te.yield %0, %1 : f32, i32
}

// -----

// expected-error @below {{@midpoint is not associative}}
te.reducer @midpoint (%a, %b) identity [0.0 : f32] {
  %half = arith.constant 0.5 : f32
  %sum = arith.addf %a, %b : f32
  %0 = arith.mulf %sum, %half : f32
  te.yield %0 : f32
}

// -----

// expected-error @below {{@from_five has an identity that changes a total}}
te.reducer @from_five (%a, %b) identity [5 : i32] {
  %0 = arith.addi %a, %b : i32
  te.yield %0 : i32
}

// -----

// expected-error @below {{needs an identity that lists one signless number for each component}}
te.reducer @r (%a, %b) identity [0 : i32, 0 : i32] {
  te.yield %a : i32
}

// -----

te.reducer @r (%a, %b) identity [0 : i32] {
  // expected-error @below {{must give a new total of each component's type}}
  te.yield %a, %b : i32, i32
}

// -----

te.reducer @r (%a, %b) identity [0 : i32] {
  // expected-error @below {{cannot be part of a reducer}}
  %0 = arith.constant dense<0> : tensor<2xi32>
  te.yield %a : i32
}

// -----

func.func @f() {
  // expected-error @below {{reduces with @r, which is no te.reducer of this module}}
  %e = te.compute "e" () reduce @r (%k < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

te.reducer @r ordered (%a, %b) identity [0 : i32] {
  te.yield %b : i32
}
func.func @f() {
  // expected-error @below {{its outputs' types are not those that @r combines}}
  %e = te.compute "e" () reduce @r (%k < 8) -> f32 {
    %a = arith.constant 0.0 : f32
    te.yield %a : f32
  }
  return
}

// -----

func.func @f() {
  %e:2 = te.compute "e" () -> f32, f32 {
    %a = arith.constant 0.0 : f32
    // expected-error @below {{gives 1 values for 2 outputs}}
    te.yield %a : f32
  }
  return
}

// -----

te.reducer @last ordered (%a, %b) identity [0 : i32] {
  te.yield %b : i32
}
func.func @f(%A: tensor<4x4xi32>) -> tensor<i32> {
  %e = te.compute "e" () reduce @last (%y < 4, %x < 4) -> i32 {
    %a = te.read %A[%y, %x] : tensor<4x4xi32>
    te.yield %a : i32
  }
  return %e : tensor<i32>
}
schedule.script @f {
  %e = schedule.stage "e"
  %y, %x = schedule.loops %e
  // expected-error @below {{loop 'y' cannot be tiled: the reducer of stage 'e' depends on the order of its terms}}
  schedule.tile %y, %x [2, 2]
}

// -----

// expected-error @below {{@saturating is not associative}}
te.reducer @saturating (%a, %b) identity [0 : i8] {
  %low = arith.constant -128 : i16
  %high = arith.constant 127 : i16
  %0 = arith.extsi %a : i8 to i16
  %1 = arith.extsi %b : i8 to i16
  %2 = arith.addi %0, %1 : i16
  %3 = arith.maxsi %2, %low : i16
  %4 = arith.minsi %3, %high : i16
  %5 = arith.trunci %4 : i16 to i8
  te.yield %5 : i8
}

// -----

// expected-error @below {{or 'trusted' if such terms cannot occur}}
te.reducer @farthest (%a, %b) identity [0.0 : f32] {
  %0 = math.absf %a : f32
  %1 = math.absf %b : f32
  %wins = arith.cmpf ogt, %1, %0 : f32
  %2 = arith.select %wins, %b, %a : f32
  te.yield %2 : f32
}

// -----

// CHECK: te.reducer @farthest trusted (
te.reducer @farthest trusted (%a, %b) identity [0.0 : f32] {
  %0 = math.absf %a : f32
  %1 = math.absf %b : f32
  %wins = arith.cmpf ogt, %1, %0 : f32
  %2 = arith.select %wins, %b, %a : f32
  te.yield %2 : f32
}

// -----

func.func @f() {
  // expected-error @below {{an extent cannot use the axis %i; give the largest extent}}
  %e = te.compute "e" (%i < 4) reduce add (%k < %i + 1) -> f32 {
  }
}

// -----

// expected-error @below {{'trusted' takes no value}}
te.reducer @doubted (%a, %b) identity [0.0 : f32] attributes {trusted = false} {
  te.yield %a : f32
}
