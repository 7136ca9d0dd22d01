// RUN: npu-opt %s --npuc-set-target=target=opencl --loop-inject-virtual-threads --gpu-map-threads \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

// All eight threads fetch, though only five compute.
// CHECK-LABEL: @cooperative
// CHECK: loop.grid lockstep blocks (%b < 2, {{.*}}) threads (%f < 8,
// CHECK-NEXT: %[[S:.*]] = loop.alloc : memref<8xf32, "shared">
// CHECK-NEXT: loop.load %{{.*}}[%b * 8 + %f]
// CHECK-NEXT: loop.store %{{.*}}, %[[S]][%f]
// CHECK-NEXT: loop.if %f < 5 {
// CHECK-NEXT: loop.load %[[S]][%f + 3]
func.func private @cooperative(%X: memref<16xf32>, %Y: memref<2x5xf32> {npuc.output}) {
  loop.for %b < 2 bound to block.x {
    loop.for %t < 5 bound to thread.x {
      %s = loop.alloc : memref<8xf32, "shared">
      loop.for %f < 8 bound to thread.x {
        %x = loop.load %X[%b * 8 + %f] : memref<16xf32>
        loop.store %x, %s[%f] : memref<8xf32, "shared">
      }
      %y = loop.load %s[%t + 3] : memref<8xf32, "shared">
      loop.store %y, %Y[%b, %t] : memref<2x5xf32>
    }
  }
  return
}

// -----

// Each thread has another part, so it gets a slice and fills that alone.
// CHECK-LABEL: @slices
// CHECK: threads (%t < 4,
// CHECK: %[[S:.*]] = loop.alloc : memref<8xf32, "shared">
// CHECK-NEXT: loop.for %f < 2 {
// CHECK: loop.store %{{.*}}, %[[S]][%f + %t * 2]
func.func private @slices(%X: memref<8xf32>, %Y: memref<4xf32> {npuc.output}) {
  loop.for %t < 4 bound to thread.x {
    %s = loop.alloc : memref<2xf32, "shared">
    loop.for %f < 2 bound to thread.x {
      %x = loop.load %X[%t * 2 + %f] : memref<8xf32>
      loop.store %x, %s[%f] : memref<2xf32, "shared">
    }
    %y = loop.load %s[1] : memref<2xf32, "shared">
    loop.store %y, %Y[%t] : memref<4xf32>
  }
  return
}

// -----

// Threads keep to their own elements of one buffer, but not of the other. One of them stores the last value.
// CHECK-LABEL: @owners
// CHECK: loop.alloc "own" : memref<2xf32>
// CHECK: loop.alloc "common" : memref<4xf32, "shared">
// CHECK: loop.if %{{.*}} < 1 {
// CHECK-NEXT: loop.load
func.func private @owners(%X: memref<8xf32>, %Y: memref<3xf32> {npuc.output}) {
  loop.for %b < 3 bound to block.x {
    %own = loop.alloc "own" : memref<8xf32>
    %common = loop.alloc "common" : memref<4xf32>
    loop.for %t < 4 bound to thread.x {
      loop.for %i < 2 {
        %x = loop.load %X[%i * 4 + %t] : memref<8xf32>
        loop.store %x, %own[%i * 4 + %t] : memref<8xf32>
      }
    }
    loop.for %u < 4 bound to thread.x {
      %x = loop.load %own[%u + 4] : memref<8xf32>
      loop.store %x, %common[%u] : memref<4xf32>
    }
    %y = loop.load %common[%b] : memref<4xf32>
    loop.store %y, %Y[%b] : memref<3xf32>
  }
  return
}

// -----

// The host runs the steps, a parallel loop becomes blocks, and a buffer too large for a thread is global.
// CHECK-LABEL: @steps
// CHECK-NEXT: %[[BIG:.*]] = loop.alloc : memref<4000000xf32>
// CHECK-NEXT: loop.for %step < 3 {
// CHECK-NEXT: loop.grid lockstep blocks (%p < 4,
// CHECK: loop.store %{{.*}}, %[[BIG]][%step + %p * 1000000]
func.func private @steps(%Y: memref<4xf32> {npuc.output}) {
  loop.for %step < 3 {
    loop.for %p < 4 parallel {
      %big = loop.alloc : memref<1000000xf32>
      %x = loop.load %Y[%p] : memref<4xf32>
      loop.store %x, %big[%step] : memref<1000000xf32>
      %y = loop.load %big[%step] : memref<1000000xf32>
      loop.store %y, %Y[%p] : memref<4xf32>
    }
  }
  return
}

// -----

// What virtual threads have in common is loaded once.
// CHECK-LABEL: @strided
// CHECK: loop.for %k < 3 {
// CHECK-NEXT: %[[X:.*]] = loop.load
// CHECK-NEXT: loop.store %[[X]], %{{.*}}[%k, %t]
// CHECK-NEXT: loop.store %[[X]], %{{.*}}[%k, %t + 4]
func.func private @strided(%X: memref<3xf32>, %Y: memref<3x8xf32> {npuc.output}) {
  loop.for %v < 2 bound to vthread {
    loop.for %t < 4 bound to thread.x {
      loop.for %k < 3 {
        %x = loop.load %X[%k] : memref<3xf32>
        loop.store %x, %Y[%k, %v * 4 + %t] : memref<3x8xf32>
      }
    }
  }
  return
}

// -----

func.func private @many(%Y: memref<64x64xf32> {npuc.output}) {
  %zero = arith.constant 0.0 : f32
  loop.for %u < 64 bound to vthread {
    // expected-error @below {{'v' makes 4096 virtual threads with the loops around it, and at most 1024 can be interleaved}}
    loop.for %v < 64 bound to vthread {
      loop.store %zero, %Y[%u, %v] : memref<64x64xf32>
    }
  }
  return
}

// -----

func.func private @staged(%X: memref<4xf32>, %Y: memref<4xf32> {npuc.output}) {
  loop.for %i < 4 bound to thread.x {
    // expected-error @below {{must be lowered before threads are mapped; run --loop-lower-stages}}
    loop.stage "Y" (%vi < 4 = %i) into %Y : memref<4xf32> {
      %x = loop.load %X[%vi] : memref<4xf32>
      loop.yield %x : f32
    }
  }
  return
}

// -----

func.func private @viewed(%X: memref<4xf32>, %Y: memref<4xf32> {npuc.output}) {
  %row = loop.view %X : memref<4xf32>
  // expected-error @below {{is lowered for a CPU; a GPU needs loops, loads and stores}}
  %x = loop.load %row[0] : memref<4xf32>
  loop.store %x, %Y[0] : memref<4xf32>
  return
}
