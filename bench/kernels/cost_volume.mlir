// Optical flow's correlation of two images' features, at each of 9x9 displacements.
func.func @main(%A: tensor<32x48x64xf32>, %B: tensor<32x56x72xf32>) -> tensor<9x9x48x64xf32> {
  %V = te.compute "V" (%dy < 9, %dx < 9, %y < 48, %x < 64) reduce add (%c < 32) -> f32 {
    %a = te.read %A[%c, %y, %x] : tensor<32x48x64xf32>
    %b = te.read %B[%c, %y + %dy, %x + %dx] : tensor<32x56x72xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %V : tensor<9x9x48x64xf32>
}
