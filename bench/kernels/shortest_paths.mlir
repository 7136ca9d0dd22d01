// One squaring of a matrix of distances, with a minimum for the sum and a sum for the product. Its
// rows are a power of two apart, so a column falls into few of a cache's sets.
func.func @main(%D: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %E = te.compute "E" (%i < 512, %j < 512) reduce min (%k < 512) -> f32 {
    %first = te.read %D[%i, %k] : tensor<512x512xf32>
    %second = te.read %D[%k, %j] : tensor<512x512xf32>
    %both = arith.addf %first, %second : f32
    te.yield %both : f32
  }
  return %E : tensor<512x512xf32>
}
