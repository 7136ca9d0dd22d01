// RUN: npu-opt %s --split-input-file --verify-diagnostics --verify-roundtrip --convert-te-to-loop \
// RUN:   --loop-apply-schedule | FileCheck %s

// CHECK:      loop.scan %t < 3 {
// CHECK:        loop.stage "s" (%vi0 < 4 = %i0) into %s
// CHECK-NEXT:     %[[FIRST:.*]] = loop.load %start[%vi0]
// CHECK-NEXT:     loop.load %arg1[%t - 1, %vi0] if %t >= 1 else %[[FIRST]]
// CHECK:        loop.stage "s_store" (%vi0 < 3 = %t + %i0_1, %vi1 < 4 = %i1) into %arg1
func.func @f(%X: tensor<4xf32>) -> tensor<3x4xf32> {
  %start = te.compute "start" (%i < 4) -> f32 {
    %x = te.read %X[%i] : tensor<4xf32>
    te.yield %x : f32
  }
  %all = te.scan %t < 3 state (%s = %start) : tensor<4xf32> {
    te.next %s : tensor<4xf32>
  }
  return %all : tensor<3x4xf32>
}

// -----

func.func @f(%X: tensor<4xf32>) -> tensor<3x4xf32> {
  %start = te.compute "start" (%i < 4) -> f32 {
    %x = te.read %X[%i] : tensor<4xf32>
    te.yield %x : f32
  }
  %all = te.scan %t < 3 state (%s = %start) : tensor<4xf32> {
    te.next %s : tensor<4xf32>
  }
  return %all : tensor<3x4xf32>
}
schedule.script @f {
  %start = schedule.stage "start"
  %s = schedule.stage "s"
  %store = schedule.stage "s_store"
  %i = schedule.loops %s
  // expected-error @below {{stage 'start' cannot move into or out of a scan to reach loop 'i0'}}
  schedule.compute_at %start, %i
}

// -----

func.func @f(%X: tensor<4xf32>) -> tensor<3x4xf32> {
  %start = te.compute "start" (%i < 4) -> f32 {
    %x = te.read %X[%i] : tensor<4xf32>
    te.yield %x : f32
  }
  %all = te.scan %t < 3 state (%s = %start) : tensor<4xf32> {
    te.next %s : tensor<4xf32>
  }
  return %all : tensor<3x4xf32>
}
schedule.script @f {
  %start = schedule.stage "start"
  %s = schedule.stage "s"
  %store = schedule.stage "s_store"
  %i = schedule.loops %s
  // expected-error @below {{stage 's_store' writes what outlives one step of its scan}}
  schedule.cache_write %store "local"
}

// -----

func.func @f(%X: tensor<4xf32>) -> tensor<3x4xf32> {
  %start = te.compute "start" (%i < 4) -> f32 {
    %x = te.read %X[%i] : tensor<4xf32>
    te.yield %x : f32
  }
  %all = te.scan %t < 3 state (%s = %start) : tensor<4xf32> {
    te.next %s : tensor<4xf32>
  }
  return %all : tensor<3x4xf32>
}
schedule.script @f {
  %start = schedule.stage "start"
  %s = schedule.stage "s"
  %store = schedule.stage "s_store"
  %i = schedule.loops %s
  // expected-error @below {{stage 's' reads what its scan is still writing}}
  schedule.cache_read %s [1] "local"
}

// -----

func.func @f(%X: tensor<4xf32>) -> tensor<3x4xf32> {
  %start = te.compute "start" (%i < 4) -> f32 {
    %x = te.read %X[%i] : tensor<4xf32>
    te.yield %x : f32
  }
  %all = te.scan %t < 3 state (%s = %start) : tensor<4xf32> {
    te.next %s : tensor<4xf32>
  }
  return %all : tensor<3x4xf32>
}
schedule.script @f {
  %start = schedule.stage "start"
  %s = schedule.stage "s"
  %store = schedule.stage "s_store"
  %i = schedule.loops %s
  // expected-error @below {{stage 's_store' would read its own output through stage 's'}}
  schedule.compute_inline %s
}

// -----

func.func @f(%S: memref<4xf32> {npuc.output}) {
  loop.scan %t < 3 {
    %old = loop.alloc : memref<4xf32>
    loop.for %i < 4 {
      loop.stage "old" (%vi < 4 = %i) into %old : memref<4xf32> {
        %x = loop.load %S[%vi] : memref<4xf32>
        loop.yield %x : f32
      }
    }
    loop.for %j < 4 {
      loop.stage "new" (%vj < 4 = %j) into %S : memref<4xf32> {
        %x = loop.load %old[3 - %vj] : memref<4xf32>
        loop.yield %x : f32
      }
    }
  }
  return
}
schedule.script @f {
  %old = schedule.stage "old"
  %new = schedule.stage "new"
  %j = schedule.loops %new
  // expected-error @below {{stage 'old' reads a state that stage 'new' overwrites in each step}}
  schedule.compute_at %old, %j
}

// -----

func.func @f(%X: tensor<4xf32>, %Y: tensor<5xf32>) {
  %all = te.scan %t < 3 state (%s = %X) : tensor<4xf32> {
    // expected-error @below {{state 0 must stay tensor<4xf32>}}
    te.next %Y : tensor<5xf32>
  }
  return
}

// -----

func.func @f(%X: tensor<4xf32>) {
  %all = te.scan %t < 3 state (%s = %X) : tensor<4xf32> {
    // expected-error @below {{gives 2 states, but its scan has 1}}
    te.next %s, %s : tensor<4xf32>, tensor<4xf32>
  }
  return
}

// -----

func.func @f(%X: tensor<4xf32>) {
  %all = te.scan %t < 5 state (%s = %X) : tensor<4xf32> {
    %y = te.compute "y" (%i < 4) -> f32 {
      // expected-error @below {{index 0 runs from 0 to 4, outside [0, 4)}}
      %x = te.read %X[%t] : tensor<4xf32>
      te.yield %x : f32
    }
    te.next %y : tensor<4xf32>
  }
  return
}

// -----

func.func @f(%X: tensor<4xf32>) {
  %all = te.scan %t < 3 state (%s = %X) : tensor<4xf32> {
    // expected-error @below {{cannot be part of a scan}}
    %y = arith.addf %s, %s : tensor<4xf32>
    te.next %y : tensor<4xf32>
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{a state must be a tensor of fewer than 12 dimensions}}
  %all = te.scan %t < 3 state (%s = %x) : f32 {
  }
}

// -----

func.func @f() {
  loop.for %i < 2 {
    // expected-error @below {{must be directly inside 'func.func' or 'loop.scan'}}
    loop.scan %t < 3 {
    }
  }
  return
}

// -----

func.func @f(%S: memref<f32> {npuc.output}) {
  loop.scan %t < 3 {
    // expected-error @below {{cannot reduce over the steps of a scan}}
    loop.stage "S" () reduce add (%k < 3 = %t) into %S : memref<f32> {
      %one = arith.constant 1.0 : f32
      loop.yield %one : f32
    }
  }
  return
}
