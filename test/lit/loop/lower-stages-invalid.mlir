// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-lower-stages

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %k < 4 {
    loop.for %i < 8 {
      %t = loop.alloc : memref<8xf32>
      // expected-error @below {{its buffer does not outlive loop 'k', over which it reduces}}
      loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) into %t : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %k < 4 {
    loop.for %i < 8 {
      // expected-error @below {{its 'if' excludes the first step of its reduction; use 'where' to skip terms}}
      loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) if %k >= 1 into %B : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %k < 4 {
    loop.for %i < 8 {
      // expected-error @below {{its 'if' excludes the first step of its reduction; use 'where' to skip terms}}
      loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) if %i + %k >= 1 into %B : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %k < 4 {
    loop.for %i < 8 {
      loop.if %i < 5 {
        // expected-error @below {{is under a 'loop.if' on loop 'i' within its reduction; put that condition in the stage's own 'if'}}
        loop.stage "B" (%vi < 8 = %i) reduce add (%vk < 4 = %k) into %B : memref<8xf32> {
          %a = arith.constant 0.0 : f32
          loop.yield %a : f32
        }
      }
    }
  }
  return
}
