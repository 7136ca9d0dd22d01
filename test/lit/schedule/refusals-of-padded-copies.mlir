// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-te-to-loop --loop-apply-schedule

func.func @f(%x: tensor<5xf32>) -> tensor<5xf32> {
  %A = te.compute "A" (%i < 5) -> f32 {
    %a = te.read %x[%i] : tensor<5xf32>
    te.yield %a : f32
  }
  %B = te.compute "B" (%i < 5) -> f32 {
    %a = te.read %A[%i] : tensor<5xf32>
    te.yield %a : f32
  }
  return %B : tensor<5xf32>
}
schedule.script @f {
  %A = schedule.stage "A"
  %B = schedule.stage "B"
  schedule.transform_layout %A affine_map<(i) -> (i floordiv 4, i mod 4)>
  // expected-error @+1 {{the layout of stage 'A' has padding that nothing writes, so it cannot be copied whole; transform the layout last}}
  schedule.cache_write %A "local"
}

// -----

func.func @f(%x: tensor<5xf32>) -> tensor<5xf32> {
  %A = te.compute "A" (%i < 5) -> f32 {
    %a = te.read %x[%i] : tensor<5xf32>
    te.yield %a : f32
  }
  %B = te.compute "B" (%i < 5) -> f32 {
    %a = te.read %A[%i] : tensor<5xf32>
    te.yield %a : f32
  }
  return %B : tensor<5xf32>
}
schedule.script @f {
  %A = schedule.stage "A"
  %B = schedule.stage "B"
  schedule.transform_layout %A affine_map<(i) -> (i floordiv 4, i mod 4)>
  // expected-error @+1 {{the layout of stage 'A' has padding that nothing writes, so it cannot be copied whole; transform the layout last}}
  schedule.cache_read %B [0] "local"
}
