// A matrix plus its transpose, whose rows are a power of two apart.
func.func @main(%A: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %S = te.compute "S" (%i < 1024, %j < 1024) -> f32 {
    %a = te.read %A[%i, %j] : tensor<1024x1024xf32>
    %b = te.read %A[%j, %i] : tensor<1024x1024xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %S : tensor<1024x1024xf32>
}
