// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%y < 8, %x < 8) reduce add (%k < 8) -> f32 {
    %a = te.read %A[%y, %k] : tensor<8x8xf32>
    %b = te.read %A[%k, %x] : tensor<8x8xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %C = te.compute "C" (%i < 8, %j < 8) -> f32 {
    %p = te.read %P[%i, %j] : tensor<8x8xf32>
    te.yield %p : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %y, %x, %k = schedule.loops %P
  %i, %j = schedule.loops %C
  schedule.bind %x "thread.x"
  // expected-error @below {{would lose the binding of loop 'x'; bind the stage's own loops after this step}}
  schedule.compute_at %P, %i
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%y < 8, %x < 8) reduce add (%k < 8) -> f32 {
    %a = te.read %A[%y, %k] : tensor<8x8xf32>
    %b = te.read %A[%k, %x] : tensor<8x8xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %C = te.compute "C" (%i < 8, %j < 8) -> f32 {
    %p = te.read %P[%i, %j] : tensor<8x8xf32>
    te.yield %p : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %y, %x, %k = schedule.loops %P
  %i, %j = schedule.loops %C
  schedule.bind %j "thread.x"
  // expected-error @below {{would lose the binding of loop 'j'; bind the stage's own loops after this step}}
  schedule.reverse_compute_at %C, %y
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%y < 8, %x < 8) reduce add (%k < 8) -> f32 {
    %a = te.read %A[%y, %k] : tensor<8x8xf32>
    %b = te.read %A[%k, %x] : tensor<8x8xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %C = te.compute "C" (%i < 8, %j < 8) -> f32 {
    %p = te.read %P[%i, %j] : tensor<8x8xf32>
    te.yield %p : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %y, %x, %k = schedule.loops %P
  %i, %j = schedule.loops %C
  schedule.bind %x "thread.x"
  // expected-error @below {{would lose the binding of loop 'x'; bind the stage's own loops after this step}}
  %rows, %columns, %sum = schedule.as_matmul %P [4, 4, 4]
}

// -----

func.func @f(%A: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %P = te.compute "P" (%y < 8, %x < 8) reduce add (%k < 8) -> f32 {
    %a = te.read %A[%y, %k] : tensor<8x8xf32>
    %b = te.read %A[%k, %x] : tensor<8x8xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  %C = te.compute "C" (%i < 8, %j < 8) -> f32 {
    %p = te.read %P[%i, %j] : tensor<8x8xf32>
    te.yield %p : f32
  }
  return %C : tensor<8x8xf32>
}
schedule.script @f {
  %P = schedule.stage "P"
  %C = schedule.stage "C"
  %y, %x, %k = schedule.loops %P
  %i, %j = schedule.loops %C
  schedule.bind %x "thread.x"
  // expected-error @below {{would lose the binding of loop 'x'; bind the stage's own loops after this step}}
  schedule.transform_layout %P affine_map<(y, x) -> (x, y)>
}
