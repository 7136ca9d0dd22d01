// The Manhattan distance between each two rows of two matrices.
func.func @main(%A: tensor<384x96xf32>, %B: tensor<512x96xf32>) -> tensor<384x512xf32> {
  %D = te.compute "D" (%i < 384, %j < 512) reduce add (%k < 96) -> f32 {
    %a = te.read %A[%i, %k] : tensor<384x96xf32>
    %b = te.read %B[%j, %k] : tensor<512x96xf32>
    %difference = arith.subf %a, %b : f32
    %magnitude = math.absf %difference : f32
    te.yield %magnitude : f32
  }
  return %D : tensor<384x512xf32>
}
