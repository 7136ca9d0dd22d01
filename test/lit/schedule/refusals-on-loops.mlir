// RUN: npu-opt %s --split-input-file --verify-diagnostics --loop-apply-schedule

// expected-error @below {{names @f, which is no function of this module}}
schedule.script @f {
}

// -----

func.func @f(%A: tensor<8xf32>) {
  return
}
// expected-error @below {{names @f, which has no loops yet; run --convert-te-to-loop first}}
schedule.script @f {
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %a = loop.load %A[0] : memref<8xf32>
  return
}
// expected-error @below {{only loops and stages can be scheduled, but @f has a 'loop.load'}}
schedule.script @f {
  %s = schedule.stage "B"
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %t : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}
// expected-error @below {{two stages of @f are called 'B'}}
schedule.script @f {
  %s = schedule.stage "B"
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  loop.for %i < 8 {
    loop.stage "P" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}
// expected-error @below {{stages 'P' and 'B' write the same buffer}}
schedule.script @f {
  %s = schedule.stage "B"
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
schedule.script @f {
  // expected-error @below {{@f has no stage 'B'; it has none}}
  %s = schedule.stage "B"
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "P" (%v < 8 = %i) into %t : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  loop.launch @g(%t, %B) on cpu : memref<8xf32>, memref<8xf32>
  %u = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "B" (%v < 8 = %i) into %u : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}
schedule.script @f {
  %P = schedule.stage "P"
  %B = schedule.stage "B"
  %i = schedule.loops %B
  // expected-error @below {{stage 'P' is passed to another kernel}}
  schedule.compute_at %P, %i
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "P" (%v < 8 = %i) into %t : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  loop.for %j < 8 {
    loop.stage "B" (%v < 8 = %j) into %B : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  return
}
schedule.script @f {
  %P = schedule.stage "P"
  %B = schedule.stage "B"
  %j = schedule.loops %B
  // expected-error @below {{nothing in loop 'j' reads stage 'P'}}
  schedule.compute_at %P, %j
}

// -----

func.func private @g(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  return
}
func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  %u = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "P" (%v < 8 = %i) into %u : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
  }
  loop.launch @g(%u, %t) on cpu : memref<8xf32>, memref<8xf32>
  loop.for %j < 8 {
    loop.stage "B" (%v < 8 = %j) into %B : memref<8xf32> {
      %a = loop.load %t[%v] : memref<8xf32>
      loop.yield %a : f32
    }
  }
  return
}
schedule.script @f {
  %P = schedule.stage "P"
  %B = schedule.stage "B"
  %i = schedule.loops %P
  // expected-error @below {{'B' reads the result of a kernel, a scatter or a sort, which is not yet}}
  schedule.reverse_compute_at %B, %i
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  loop.for %i < 8 {
    loop.stage "P" (%v < 8 = %i) into %t : memref<8xf32> {
      %a = arith.constant 0.0 : f32
      loop.yield %a : f32
    }
    loop.stage "B" (%v < 8 = %i) into %B : memref<8xf32> {
      %a = loop.load %t[%v floordiv 2] : memref<8xf32>
      loop.yield %a : f32
    }
  }
  return
}
schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{stage 'B' reads what stage 'P' may have written in another iteration of loop 'i'}}
  schedule.parallel %i
}

// -----

func.func @f(%A: memref<8xf32>, %B: memref<8xf32> {npuc.output}) {
  %t = loop.alloc : memref<8xf32>
  %u = loop.alloc : memref<8xf32>
  loop.for %i < 4 {
    loop.for %j < 2 {
      loop.stage "P" (%v < 8 = %i * 2 + %j) into %t : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
    loop.for %j < 2 {
      loop.stage "Q" (%v < 8 = %j * 4 + %i) into %u : memref<8xf32> {
        %a = arith.constant 0.0 : f32
        loop.yield %a : f32
      }
    }
  }
  loop.for %n < 8 {
    loop.stage "B" (%v < 8 = %n) into %B : memref<8xf32> {
      %p = loop.load %t[%v] : memref<8xf32>
      %q = loop.load %u[%v] : memref<8xf32>
      %a = arith.addf %p, %q : f32
      loop.yield %a : f32
    }
  }
  return
}
schedule.script @f {
  %P = schedule.stage "P"
  %B = schedule.stage "B"
  %i, %j = schedule.loops %P
  // expected-error @below {{stages 'P' and 'Q' compute different parts in loop 'i'}}
  schedule.reverse_compute_at %B, %i
}
