func.func @main(%x: tensor<1x8x8x2xi8>) -> tensor<1x8x8x2xi8> {
  %w = "tosa.const"() <{values = dense<3> : tensor<2x3x3x2xi8>}> : () -> tensor<2x3x3x2xi8>
  %bias = "tosa.const"() <{values = dense<[100, -50]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %offset = "tosa.const"() <{values = dense<-5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %sum = tosa.conv2d %x, %w, %bias, %offset, %zero {pad = array<i64: 1, 1, 1, 1>,
      stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, acc_type = i32}
      : (tensor<1x8x8x2xi8>, tensor<2x3x3x2xi8>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>)
      -> tensor<1x8x8x2xi32> loc("conv")
  %multiplier = "tosa.const"() <{values = dense<[1518500250, 1234567891]> : tensor<2xi32>}>
      : () -> tensor<2xi32>
  %shift = "tosa.const"() <{values = dense<[35, 36]> : tensor<2xi8>}> : () -> tensor<2xi8>
  %none = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %scaled = tosa.rescale %sum, %multiplier, %shift, %none, %offset {scale32 = true,
      rounding_mode = DOUBLE_ROUND, per_channel = true, input_unsigned = false,
      output_unsigned = false}
      : (tensor<1x8x8x2xi32>, tensor<2xi32>, tensor<2xi8>, tensor<1xi32>, tensor<1xi8>)
      -> tensor<1x8x8x2xi8> loc("conv")
  %y = tosa.clamp %scaled {min_val = -5 : i8, max_val = 127 : i8}
      : (tensor<1x8x8x2xi8>) -> tensor<1x8x8x2xi8> loc("relu")
  return %y : tensor<1x8x8x2xi8>
}
