// The weight of the triangles at each vertex of a graph: the diagonal of its matrix cubed.
func.func @main(%A: tensor<256x256xf32>) -> tensor<256xf32> {
  %T = te.compute "T" (%i < 256) reduce add (%j < 256, %k < 256) -> f32 {
    %a = te.read %A[%i, %j] : tensor<256x256xf32>
    %b = te.read %A[%j, %k] : tensor<256x256xf32>
    %c = te.read %A[%k, %i] : tensor<256x256xf32>
    %two = arith.mulf %a, %b : f32
    %three = arith.mulf %two, %c : f32
    te.yield %three : f32
  }
  return %T : tensor<256xf32>
}
