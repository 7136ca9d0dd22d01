#each = affine_map<(i, j) -> (i, j)>

func.func @main(%x: tensor<?x3xf32> {npuc.name = "x", npuc.dims = ["rows"]})
    -> tensor<?x2xf32> {
  %w = arith.constant dense<[[1.0, -1.0], [2.0, 0.5], [-3.0, 4.0]]> : tensor<3x2xf32>
  %zero = arith.constant 0.0 : f32
  %first = arith.constant 0 : index
  %rows = tensor.dim %x, %first : tensor<?x3xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x3xf32>, tensor<3x2xf32>)
      outs(%zeros : tensor<?x2xf32>) -> tensor<?x2xf32> loc("dense")
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%product : tensor<?x2xf32>) outs(%empty : tensor<?x2xf32>) {
  ^bb0(%element: f32, %unused: f32):
    %positive = arith.maximumf %element, %zero : f32
    linalg.yield %positive : f32
  } -> tensor<?x2xf32> loc("activation")
  return %y : tensor<?x2xf32>
}
