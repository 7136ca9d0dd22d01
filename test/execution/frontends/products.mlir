// Each function becomes a matmul, a convolution or a pool.

func.func private @matmul_onto(%a: tensor<5x7xf32>, %b: tensor<7x3xf32>, %c: tensor<5x3xf32>)
    -> tensor<5x3xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x3xf32>)
      outs(%c : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

func.func private @contract(%a: tensor<3x2x4x2x5xf32>, %b: tensor<5x3x2x2x4xf32>,
    %c: tensor<2x3x3x2xf32>) -> tensor<2x3x3x2xf32> {
  %y = linalg.contract indexing_maps = [affine_map<(b, m, n, o, k, l) -> (m, b, k, o, l)>,
      affine_map<(b, m, n, o, k, l) -> (l, n, b, o, k)>,
      affine_map<(b, m, n, o, k, l) -> (b, n, m, o)>]
      ins(%a, %b : tensor<3x2x4x2x5xf32>, tensor<5x3x2x2x4xf32>)
      outs(%c : tensor<2x3x3x2xf32>) -> tensor<2x3x3x2xf32>
  return %y : tensor<2x3x3x2xf32>
}

func.func private @vectors(%a: tensor<4x6xf16>, %v: tensor<6xf16>, %c: tensor<4xf32>,
    %u: tensor<4xf32>, %b: tensor<4x3xf32>, %d: tensor<3xf32>) -> (tensor<4xf32>, tensor<3xf32>) {
  %y = linalg.matvec ins(%a, %v : tensor<4x6xf16>, tensor<6xf16>)
      outs(%c : tensor<4xf32>) -> tensor<4xf32>
  %z = linalg.vecmat ins(%u, %b : tensor<4xf32>, tensor<4x3xf32>)
      outs(%d : tensor<3xf32>) -> tensor<3xf32>
  return %y, %z : tensor<4xf32>, tensor<3xf32>
}

func.func private @shared_weight(%a: tensor<2x3x4xf32>, %w: tensor<4x5xf32>,
    %c: tensor<2x3x5xf32>) -> tensor<2x3x5xf32> {
  %e = tensor.empty() : tensor<2x4x5xf32>
  %b = linalg.broadcast ins(%w : tensor<4x5xf32>) outs(%e : tensor<2x4x5xf32>) dimensions = [0]
  %y = linalg.batch_matmul ins(%a, %b : tensor<2x3x4xf32>, tensor<2x4x5xf32>)
      outs(%c : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  return %y : tensor<2x3x5xf32>
}

func.func private @bytes(%a: tensor<3x5xi8>, %b: tensor<5x4xi8>, %c: tensor<3x4xi32>)
    -> (tensor<3x4xi32>, tensor<3x4xi32>, tensor<3x4xi32>) {
  %za = arith.constant -7 : i32
  %zb = arith.constant 300 : i32
  %u = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<3x5xi8>, tensor<5x4xi8>) outs(%c : tensor<3x4xi32>) -> tensor<3x4xi32>
  %q = linalg.quantized_matmul ins(%a, %b, %za, %za : tensor<3x5xi8>, tensor<5x4xi8>, i32, i32)
      outs(%c : tensor<3x4xi32>) -> tensor<3x4xi32>
  %far = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<3x5xi8>, tensor<5x4xi8>, i32, i32)
      outs(%c : tensor<3x4xi32>) -> tensor<3x4xi32>
  return %u, %q, %far : tensor<3x4xi32>, tensor<3x4xi32>, tensor<3x4xi32>
}

// The second pad is not zero, and so stays.
func.func private @padded(%x: tensor<1x3x6x7xf32>, %w: tensor<4x3x3x2xf32>,
    %c: tensor<1x4x3x6xf32>) -> (tensor<1x4x3x6xf32>, tensor<1x4x3x6xf32>) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %p = tensor.pad %x low[0, 0, 1, 0] high[0, 0, 2, 1] {
  ^bb0(%n: index, %k: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x3x6x7xf32> to tensor<1x3x9x8xf32>
  %ones = tensor.splat %one : tensor<1x3x9x8xf32>
  %q = tensor.insert_slice %x into %ones[0, 0, 1, 0] [1, 3, 6, 7] [1, 1, 1, 1]
      : tensor<1x3x6x7xf32> into tensor<1x3x9x8xf32>
  %y = linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : tensor<2xi64>,
      dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%p, %w : tensor<1x3x9x8xf32>, tensor<4x3x3x2xf32>)
      outs(%c : tensor<1x4x3x6xf32>) -> tensor<1x4x3x6xf32>
  %z = linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : tensor<2xi64>,
      dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%q, %w : tensor<1x3x9x8xf32>, tensor<4x3x3x2xf32>)
      outs(%c : tensor<1x4x3x6xf32>) -> tensor<1x4x3x6xf32>
  return %y, %z : tensor<1x4x3x6xf32>, tensor<1x4x3x6xf32>
}

func.func private @quantized_conv(%x: tensor<2x4x4x3xi8>, %w: tensor<3x3x3x5xi8>,
    %c: tensor<2x4x4x5xi32>) -> tensor<2x4x4x5xi32> {
  %border = arith.constant -9 : i8
  %zx = arith.constant -9 : i32
  %zw = arith.constant 4 : i32
  %p = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %border : i8
  } : tensor<2x4x4x3xi8> to tensor<2x6x6x3xi8>
  %y = linalg.conv_2d_nhwc_hwcf_q ins(%p, %w, %zx, %zw : tensor<2x6x6x3xi8>, tensor<3x3x3x5xi8>,
      i32, i32) outs(%c : tensor<2x4x4x5xi32>) -> tensor<2x4x4x5xi32>
  return %y : tensor<2x4x4x5xi32>
}

func.func private @groups(%x: tensor<1x2x3x4x4xf32>, %w: tensor<4x2x3x2x2xf32>,
    %c: tensor<1x2x4x3x3xf32>, %u: tensor<1x5x3xf32>, %d: tensor<2x3x2xf32>,
    %e: tensor<1x4x3x2xf32>) -> (tensor<1x2x4x3x3xf32>, tensor<1x4x3x2xf32>) {
  %y = linalg.conv_2d_ngchw_fgchw ins(%x, %w : tensor<1x2x3x4x4xf32>, tensor<4x2x3x2x2xf32>)
      outs(%c : tensor<1x2x4x3x3xf32>) -> tensor<1x2x4x3x3xf32>
  %z = linalg.depthwise_conv_1d_nwc_wcm ins(%u, %d : tensor<1x5x3xf32>, tensor<2x3x2xf32>)
      outs(%e : tensor<1x4x3x2xf32>) -> tensor<1x4x3x2xf32>
  return %y, %z : tensor<1x2x4x3x3xf32>, tensor<1x4x3x2xf32>
}

// The weight comes first, there is no batch, and one window has a stride but no taps.
func.func private @generic_conv(%w: tensor<3x4x2xf32>, %x: tensor<7x2x5xf32>,
    %c: tensor<3x4x5xf32>) -> tensor<3x4x5xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(k, f, i, j, c) -> (k, f, c)>,
      affine_map<(k, f, i, j, c) -> (k + i, c, j * 2)>, affine_map<(k, f, i, j, c) -> (j, f, i)>],
      iterator_types = ["reduction", "parallel", "parallel", "parallel", "reduction"]}
      ins(%w, %x : tensor<3x4x2xf32>, tensor<7x2x5xf32>) outs(%c : tensor<3x4x5xf32>) {
  ^bb0(%a: f32, %b: f32, %total: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %p, %total : f32
    linalg.yield %s : f32
  } -> tensor<3x4x5xf32>
  return %y : tensor<3x4x5xf32>
}

func.func private @pools(%x: tensor<1x4x5x3xf32>, %c: tensor<1x3x3x3xf32>, %b: tensor<1x5x2xi8>,
    %d: tensor<1x4x2xi8>)
    -> (tensor<1x3x3x3xf32>, tensor<1x3x3x3xf32>, tensor<1x4x2xi8>, tensor<1x4x2xi8>) {
  %lowest = arith.constant 0xFF800000 : f32
  %p = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 0, 0] {
  ^bb0(%n: index, %i: index, %j: index, %k: index):
    tensor.yield %lowest : f32
  } : tensor<1x4x5x3xf32> to tensor<1x6x6x3xf32>
  %square = tensor.empty() : tensor<2x2xf32>
  %wide = tensor.empty() : tensor<2x3xf32>
  %line = tensor.empty() : tensor<2xi8>
  %max = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%p, %square : tensor<1x6x6x3xf32>, tensor<2x2xf32>)
      outs(%c : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  %sum = linalg.pooling_nhwc_sum ins(%x, %wide : tensor<1x4x5x3xf32>, tensor<2x3xf32>)
      outs(%c : tensor<1x3x3x3xf32>) -> tensor<1x3x3x3xf32>
  %unsigned = linalg.pooling_nwc_max_unsigned ins(%b, %line : tensor<1x5x2xi8>, tensor<2xi8>)
      outs(%d : tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
  %wrapped = linalg.pooling_nwc_sum ins(%b, %line : tensor<1x5x2xi8>, tensor<2xi8>)
      outs(%d : tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
  return %max, %sum, %unsigned, %wrapped
      : tensor<1x3x3x3xf32>, tensor<1x3x3x3xf32>, tensor<1x4x2xi8>, tensor<1x4x2xi8>
}
