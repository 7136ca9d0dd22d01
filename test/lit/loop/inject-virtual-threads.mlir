// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-inject-virtual-threads | FileCheck %s
// RUN: npu-opt %s --split-input-file --loop-inject-virtual-threads=devices=npu | FileCheck %s --check-prefix=OTHER
// RUN: not npu-opt %s --split-input-file --loop-inject-virtual-threads=devices=npu,tpu 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: option 'devices' takes cpu, npu and gpu, not 'tpu'

// The threads share the loop over k, each with its own buffer, and finish one after the other.
// CHECK-LABEL: func.func @shared_loop
// CHECK:       loop.for %k < 3 {
// CHECK-NEXT:    %[[FIRST:.*]] = loop.alloc "part" : memref<4xf32>
// CHECK:           loop.load %{{.*}}[0, %k, %i]
// CHECK:           loop.load %[[FIRST]][%i]
// CHECK:         %[[SECOND:.*]] = loop.alloc "part" : memref<4xf32>
// CHECK:           loop.load %{{.*}}[1, %k, %i]
// CHECK:           loop.load %[[SECOND]][%i]
// CHECK:       loop.store %{{.*}}[0]
// CHECK-NEXT:  loop.store %{{.*}}[1]
// CHECK-NOT:   vthread
// OTHER:       bound to vthread
func.func @shared_loop(%X: memref<2x3x4xf32>, %Y: memref<2x3x4xf32> {npuc.output}, %Z: memref<2xf32> {npuc.output}) {
  %one = arith.constant 1.0 : f32
  loop.for %t < 2 bound to vthread {
    loop.for %k < 3 {
      %part = loop.alloc "part" : memref<4xf32>
      loop.for %i < 4 {
        %x = loop.load %X[%t, %k, %i] : memref<2x3x4xf32>
        loop.store %x, %part[%i] : memref<4xf32>
      }
      loop.for %i < 4 {
        %x = loop.load %part[%i] : memref<4xf32>
        loop.store %x, %Y[%t, %k, %i] : memref<2x3x4xf32>
      }
    }
    loop.store %one, %Z[%t] : memref<2xf32>
  }
  return
}

// -----

// Stages are lowered, and a buffer shrinks before each thread gets one.
// CHECK-LABEL:   func.func @stages
// CHECK-COUNT-2: loop.alloc : memref<4xf32>
// CHECK-NOT:     loop.stage
func.func @stages(%X: memref<8xf32>, %Y: memref<8xf32> {npuc.output}) {
  loop.for %t < 2 bound to vthread {
    %copy = loop.alloc : memref<8xf32>
    loop.for %i < 4 {
      loop.stage "copy" (%v < 8 = %t * 4 + %i) into %copy : memref<8xf32> {
        %x = loop.load %X[%v] : memref<8xf32>
        loop.yield %x : f32
      }
    }
    loop.for %j < 4 {
      loop.stage "Y" (%v < 8 = %t * 4 + %j) into %Y : memref<8xf32> {
        %x = loop.load %copy[%v] : memref<8xf32>
        loop.yield %x : f32
      }
    }
  }
  return
}

// -----

func.func @too_many(%Y: memref<65xf32> {npuc.output}) {
  %one = arith.constant 1.0 : f32
  // expected-error @+1 {{'t' has 65 virtual threads, and at most 64 can be interleaved}}
  loop.for %t < 65 bound to vthread {
    loop.store %one, %Y[%t] : memref<65xf32>
  }
  return
}
