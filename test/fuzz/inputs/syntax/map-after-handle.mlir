func.func @f(%X: tensor<8x6xf32>) -> tensor<8xf32> {
  %P = te.compute "P" (%y < 8, %x < 6) -> f32 {
    %a = te.read %X[%y, %x] : tensor<8x6xf32>
    te.yield %a : f32
  }
  %S = te.compute "S" (%i < 8) reduce add (%k < 6) -> f32 {
    %a = te.read %P[%i, %k] : tensor<8x6xf32>
    te.yield %a : f32
  }
  return %S : tensor<8xf32>
}
schedule.script @f {
  %S = schedule.stage "S"
  schedule.transform_layout %S affine_map<(i) -> (i)>
}
