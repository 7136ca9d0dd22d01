// The step of a CP decomposition: a tensor times the Khatri-Rao product of two factors.
func.func @main(%X: tensor<128x64x64xf32>, %B: tensor<64x24xf32>, %C: tensor<64x24xf32>)
    -> tensor<128x24xf32> {
  %M = te.compute "M" (%i < 128, %r < 24) reduce add (%j < 64, %k < 64) -> f32 {
    %x = te.read %X[%i, %j, %k] : tensor<128x64x64xf32>
    %b = te.read %B[%j, %r] : tensor<64x24xf32>
    %c = te.read %C[%k, %r] : tensor<64x24xf32>
    %factor = arith.mulf %b, %c : f32
    %term = arith.mulf %x, %factor : f32
    te.yield %term : f32
  }
  return %M : tensor<128x24xf32>
}
