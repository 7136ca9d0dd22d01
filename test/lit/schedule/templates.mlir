// RUN: npu-opt %s | npu-opt | FileCheck %s --check-prefix=SYNTAX
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt --convert-te-to-loop --loop-apply-schedule | FileCheck %s
// RUN: npu-opt %s --convert-te-to-loop --loop-sample-schedule=seed=1 | FileCheck %s --check-prefix=DRAWN --implicit-check-not=schedule.sample --implicit-check-not=schedule.choose
// RUN: npu-opt %s --npuc-set-target=target=x86-64-v3 --convert-te-to-loop --loop-default-schedule=points=true | FileCheck %s --check-prefix=POINTS

func.func @main(%x: tensor<60x48xf32>) -> tensor<60x48xf32> {
  %y = te.compute "y" (%i < 60, %j < 48) -> f32 {
    %v = te.read %x[%i, %j] : tensor<60x48xf32>
    te.yield %v : f32
  }
  return %y : tensor<60x48xf32>
}

// SYNTAX: %rows = schedule.sample "rows" [6, 4]
// SYNTAX: %steps, %lanes = schedule.sample_tile %j "j" [3, 8] {most = [4, 16]}
// SYNTAX: %outer = schedule.choose "order" {
// SYNTAX-NEXT: schedule.case {
// SYNTAX-NEXT: schedule.reorder %jo, %io
// SYNTAX-NEXT: schedule.yield %jo

// Without a tuner, every point has its first value.
// CHECK: loop.for %jo < 2 parallel
// CHECK-NEXT: loop.for %ii < 6
// CHECK-NEXT: loop.for %io < 10
// CHECK-NEXT: loop.for %jm < 3
// CHECK-NEXT: loop.for %ji < 8

// DRAWN: schedule.script @main
// DRAWN: schedule.split %i [{{6|4}}]
// DRAWN: schedule.split %j [{{[1-4]}}, {{[0-9]+}}]
// DRAWN: schedule.parallel
schedule.script @main {
  %y = schedule.stage "y"
  %i, %j = schedule.loops %y
  %rows = schedule.sample "rows" [6, 4]
  %steps, %lanes = schedule.sample_tile %j "j" [3, 8] {most = [4, 16]}
  %io, %ii = schedule.split %i [%rows]
  %jo, %jm, %ji = schedule.split %j [%steps, %lanes]
  %outer = schedule.choose "order" {
    schedule.case {
      schedule.reorder %jo, %io
      schedule.yield %jo
    }
    schedule.case {
      schedule.yield %io
    }
  }
  schedule.parallel %outer
}

// POINTS: schedule.script @transpose attributes {npuc.key = "{{[0-9a-f]+}}"}
// POINTS-NEXT: schedule.sample "t.tiled" [0, 1]
// POINTS: schedule.sample "t.interleave" [1, 2, 4, 8]
func.func @transpose(%x: tensor<60x48xf32>) -> tensor<48x60xf32> {
  %t = te.compute "t" (%i < 48, %j < 60) -> f32 {
    %v = te.read %x[%j, %i] : tensor<60x48xf32>
    te.yield %v : f32
  }
  return %t : tensor<48x60xf32>
}
