#all = affine_map<(n, c, h, w) -> (n, c, h, w)>
!x = tensor<1x8x6x6xf32>
!y = tensor<1x4x6x6xf32>
{-# dialect_resources: {builtin: {weight: "0x0100000001FF0380"}} #-}
func.func @layer(%x: !x, %w: tensor<4x8x3x3xf32>, %bias: tensor<4xf32>) -> !y {
  %zero = arith.constant 0.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : !x to tensor<1x8x8x8xf32>
  %e = tensor.empty() : !y
  %b = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%e : !y) dimensions = [0, R2, 3]
  %s = linalg.conv_2d_nchw_fchw ins(%p, %w : tensor<1x8x8x8xf32>, tensor<4x8x3x3xf32>)
      outs(%b : !y) -> !y
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%s : !y) outs(%e : !y) {
  ^bb0(%a: f32, %unused: f32):
    %r = arith.maximumf %a, %a : f32
    %l = math.log1p %r : f32
    linalg.yield %l : f32
  } -> !y
  return %y : !y
}
