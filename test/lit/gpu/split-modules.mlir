// RUN: npu-opt %s --split-input-file --verify-diagnostics --npuc-set-target=target=opencl --gpu-split-modules > %t
// RUN: FileCheck %s < %t
// RUN: npu-opt %t --split-input-file --gpu-split-modules | FileCheck %s

// CHECK-LABEL: func.func private @"a step"(
// CHECK-SAME: %[[A:[a-z0-9]+]]: memref<64xf32>, %[[H:[a-z0-9]+]]: memref<64xf32> {npuc.output}, %[[C:[a-z0-9]+]]: memref<64xf32>
// CHECK-NEXT: loop.for %t < 35 {
// CHECK-NEXT: loop.dispatch @a_step_0(%[[A]], %[[H]], %t) blocks [2, 1, 1] threads [32, 1, 1] shared 192 :
// CHECK-NEXT: }
// CHECK-NEXT: loop.dispatch @a_step_1(%[[H]], %[[C]]) blocks [1, 1, 1] threads [64, 1, 1] :
// CHECK-NEXT: return
// CHECK: module @npuc_device
// CHECK-NEXT: func.func @a_step_0(%{{.*}}: memref<64xf32> {npuc.name = "x"}, %{{.*}}: memref<64xf32> {npuc.name = "state", npuc.output}, %[[T:.*]]: index {npuc.extent = 35 : i64, npuc.name = "t"})
// CHECK-DAG: loop.view
// CHECK-DAG: loop.view
// CHECK-DAG: arith.constant 2.0
// CHECK: loop.grid
// CHECK-NEXT: affine.apply {{.*}}%[[T]]
// The state is only read here.
// CHECK: func.func @a_step_1(%{{.*}}: memref<64xf32> {npuc.name = "state"}, %{{.*}}: memref<64xf32> {npuc.output})
// CHECK-NOT: func.func
func.func private @"a step"(%A: memref<64xf32>, %H: memref<64xf32> {npuc.output}, %C: memref<64xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  %a = loop.view %A : memref<64xf32>
  %h = loop.view %H : memref<64xf32>
  %c = loop.view %C : memref<64xf32>
  %two = arith.constant 2.0 : f32
  loop.for %t < 35 {
    %next = affine.apply affine_map<(t) -> (t + 1)>(%t)
    loop.grid blocks (%bx < 2, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
      %s = loop.alloc in shared at 64 : memref<32xf32, "shared">
      %x = loop.load %a[%next] : memref<64xf32>
      %y = arith.mulf %x, %two : f32
      loop.store %y, %h[%bx * 32 + %tx] : memref<64xf32>
    }
  }
  loop.grid blocks (%bx < 0, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    loop.store %two, %c[%tx] : memref<64xf32>
  }
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %x = loop.load %h[%tx] : memref<64xf32>
    loop.store %x, %c[%tx] : memref<64xf32>
  }
  return
}

func.func @main(%x: memref<64xf32> {npuc.name = "x"}, %y: memref<64xf32> {npuc.output}) {
  %h = loop.alloc "state" : memref<64xf32>
  loop.launch @"a step"(%x, %h, %y) on gpu : memref<64xf32>, memref<64xf32>, memref<64xf32>
  return
}

// -----

func.func private @k(%A: memref<4xf32>, %C: memref<4xf32> {npuc.output}) {
  %x = loop.load %A[0] : memref<4xf32>
  // expected-error @+1 {{uses a value of 'loop.load' outside it, which the host cannot pass to a GPU}}
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 4, %ty < 1, %tz < 1) {
    loop.store %x, %C[%tx] : memref<4xf32>
  }
  return
}

// -----

func.func private @k(%C: memref<4xf32> {npuc.output}) {
  // expected-error @+1 {{needs three positive numbers of threads}}
  loop.dispatch @k_0(%C) blocks [1, 1, 1] threads [4, 1] : memref<4xf32>
  return
}
