// RUN: npu-opt %s --gpu-plan-memory | FileCheck %s
// RUN: npu-opt %s --gpu-plan-memory | npu-opt --gpu-plan-memory --loop-plan-memory | FileCheck %s --check-prefixes=CHECK,GLOBAL

// CHECK-LABEL: @dead_buffers
// CHECK: "first" in shared at 0 :
// CHECK: "small" in shared at 256 :
// CHECK: "second" in shared at 0 :
// CHECK: loop.alloc "own" :
func.func private @dead_buffers(%A: memref<f32>) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %first = loop.alloc "first" : memref<64xf32, "shared">
    %small = loop.alloc "small" : memref<3xf32, "shared">
    %second = loop.alloc "second" : memref<64xf32, "shared">
    %own = loop.alloc "own" : memref<4xf32, "local">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %small[0] : memref<3xf32, "shared">
    loop.store %a, %first[%tx] : memref<64xf32, "shared">
    %x = loop.load %first[0] : memref<64xf32, "shared">
    loop.store %x, %second[%tx] : memref<64xf32, "shared">
    %y = loop.load %small[0] : memref<3xf32, "shared">
  }
  return
}

// The next iteration reads "kept" again, but has a "fresh" of its own.
// CHECK-LABEL: @loops
// CHECK: "kept" in shared at 0 :
// CHECK: "fresh" in shared at 256 :
// CHECK: "later" in shared at 256 :
func.func private @loops(%A: memref<f32>) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %kept = loop.alloc "kept" : memref<64xf32, "shared">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %kept[%tx] : memref<64xf32, "shared">
    loop.for %k < 8 {
      %fresh = loop.alloc "fresh" : memref<64xf32, "shared">
      %later = loop.alloc "later" : memref<64xf32, "shared">
      %x = loop.load %kept[%k] : memref<64xf32, "shared">
      loop.store %x, %fresh[%tx] : memref<64xf32, "shared">
      loop.store %x, %later[%tx] : memref<64xf32, "shared">
    }
  }
  return
}

// CHECK-LABEL: @tiny
// CHECK: "first" in shared at 0 :
// CHECK: "second" in shared at 64 :
func.func private @tiny(%A: memref<f32>) {
  loop.grid lockstep blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 4, %ty < 1, %tz < 1) {
    %first = loop.alloc "first" : memref<4xf32, "shared">
    %second = loop.alloc "second" : memref<4xf32, "shared">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %first[%tx] : memref<4xf32, "shared">
    loop.store %a, %second[%tx] : memref<4xf32, "shared">
  }
  return
}

// It will get no barrier that could order a reuse.
// CHECK-LABEL: @own_barriers
// GLOBAL-SAME: (%{{.*}}: memref<f32>, %{{.*}}: memref<4xf32> {npuc.output})
// CHECK: "first" in shared at 0 :
// CHECK: "second" in shared at 256 :
func.func private @own_barriers(%A: memref<f32>) {
  %global = loop.alloc : memref<4xf32>
  loop.grid blocks (%bx < 4, %by < 1, %bz < 1) threads (%tx < 64, %ty < 1, %tz < 1) {
    %first = loop.alloc "first" : memref<64xf32, "shared">
    %second = loop.alloc "second" : memref<64xf32, "shared">
    %a = loop.load %A[] : memref<f32>
    loop.store %a, %first[%tx] : memref<64xf32, "shared">
    loop.store %a, %second[%tx] : memref<64xf32, "shared">
    %x = loop.load %global[%bx] : memref<4xf32>
  }
  return
}
