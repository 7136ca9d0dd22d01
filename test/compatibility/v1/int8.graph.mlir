#loc = loc(unknown)
module attributes {npuc.format = "npuc-ir-1", npuc.no_fallback, npuc.target = "{\22version\22:1,\22name\22:\22npu\22,\22kind\22:\22npu\22,\22isa\22:\22npu\22,\22queues\22:{\22instructions\22:32,\22tokens\22:16},\22matrix\22:{\22size\22:16,\22rows\22:1,\22fill_cycles\22:16},\22vector\22:{\22lanes\22:16,\22cycles_per_op\22:1,\22fill_cycles\22:8,\22ops\22:[\22fill\22,\22copy\22,\22add\22,\22subtract\22,\22multiply\22,\22mac\22,\22min\22,\22max\22,\22shift\22,\22lookup\22,\22requantize\22]},\22sram\22:{\22activation_bytes\22:131072,\22weight_bytes\22:131072,\22accumulator_bytes\22:65536,\22micro_op_bytes\22:0},\22dma\22:{\22pad_bytes_per_cycle\22:16},\22dram\22:{\22bytes_per_cycle\22:16,\22burst_bytes\22:64,\22latency_cycles\22:100},\22layouts\22:[{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w)[lanes] -> (n, c floordiv lanes, h, w, c mod lanes)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, i floordiv lanes, h, w, o mod lanes, i mod lanes)\22],\22result\22:\22(n, c, h, w)[lanes] -> (n, c floordiv lanes, h, w, c mod lanes)\22}],\22host\22:{\22version\22:1,\22name\22:\22x86-64-v2\22,\22kind\22:\22cpu\22,\22llvm\22:{\22triple\22:\22x86_64-unknown-linux-gnu\22,\22cpu\22:\22x86-64\22,\22tune\22:\22generic\22,\22features\22:\22\22},\22required_features\22:\22sse2\22,\22vector\22:{\22bytes\22:16,\22registers\22:16,\22fma_units\22:1,\22fma_latency\22:4,\22loads_per_cycle\22:2},\22cache\22:{\22line_bytes\22:64,\22l1_bytes\22:32768,\22l2_bytes\22:262144},\22layouts\22:[{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.winograd_conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(i, o, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(i, o, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(i, o, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, k, n)[lanes] -> (b, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, h, k, n)[lanes] -> (b, h, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul_integer\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null,\22if_constant\22:[1]}]}}"} {
  func.func @main(%arg0: tensor<1x4x6x6xi8> {npuc.name = "q1"} loc(unknown)) -> (tensor<1x8x3x3xi8> {npuc.name = "q16"}) {
    %cst = arith.constant dense<3.125000e-02> : tensor<f32> loc(#loc)
    %cst_0 = arith.constant dense<0> : tensor<i8> loc(#loc)
    %0 = graph.dequantize %arg0, %cst, %cst_0 : tensor<1x4x6x6xi8>, tensor<f32>, tensor<i8> -> tensor<1x4x6x6xf32> loc(#loc1)
    %cst_1 = arith.constant dense_resource<q2> : tensor<8x4x3x3xi8> loc(#loc)
    %cst_2 = arith.constant dense<0.001953125> : tensor<f32> loc(#loc)
    %cst_3 = arith.constant dense<0> : tensor<i8> loc(#loc)
    %1 = graph.dequantize %cst_1, %cst_2, %cst_3 : tensor<8x4x3x3xi8>, tensor<f32>, tensor<i8> -> tensor<8x4x3x3xf32> loc(#loc2)
    %cst_4 = arith.constant dense<[-2222, 6431, -82, -6379, -9862, 34850, -879, -22922]> : tensor<8xi32> loc(#loc)
    %cst_5 = arith.constant dense<6.10351563E-5> : tensor<f32> loc(#loc)
    %cst_6 = arith.constant dense<0> : tensor<i32> loc(#loc)
    %2 = graph.dequantize %cst_4, %cst_5, %cst_6 : tensor<8xi32>, tensor<f32>, tensor<i32> -> tensor<8xf32> loc(#loc3)
    %3 = graph.conv %0, %1 {pads = [1, 1, 1, 1]} : tensor<1x4x6x6xf32>, tensor<8x4x3x3xf32> -> tensor<1x8x6x6xf32> loc(#loc4)
    %4 = graph.reshape %2 {shape = [1, 8, 1, 1]} : tensor<8xf32> -> tensor<1x8x1x1xf32> loc(#loc4)
    %5 = graph.add %3, %4 : tensor<1x8x6x6xf32>, tensor<1x8x1x1xf32> -> tensor<1x8x6x6xf32> loc(#loc4)
    %6 = graph.relu %5 : tensor<1x8x6x6xf32> -> tensor<1x8x6x6xf32> loc(#loc5)
    %cst_7 = arith.constant dense<6.250000e-02> : tensor<f32> loc(#loc)
    %cst_8 = arith.constant dense<0> : tensor<i8> loc(#loc)
    %7 = graph.quantize %6, %cst_7, %cst_8 : tensor<1x8x6x6xf32>, tensor<f32>, tensor<i8> -> tensor<1x8x6x6xi8> loc(#loc6)
    %8 = graph.dequantize %7, %cst_7, %cst_8 : tensor<1x8x6x6xi8>, tensor<f32>, tensor<i8> -> tensor<1x8x6x6xf32> loc(#loc7)
    %9 = graph.max_pool %8 {kernel_shape = [2, 2], strides = [2, 2]} : tensor<1x8x6x6xf32> -> tensor<1x8x3x3xf32> loc(#loc8)
    %cst_9 = arith.constant dense<6.250000e-02> : tensor<f32> loc(#loc)
    %cst_10 = arith.constant dense<0> : tensor<i8> loc(#loc)
    %10 = graph.quantize %9, %cst_9, %cst_10 : tensor<1x8x3x3xf32>, tensor<f32>, tensor<i8> -> tensor<1x8x3x3xi8> loc(#loc9)
    return %10 : tensor<1x8x3x3xi8> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("dequantizelinear6")
#loc2 = loc("dequantizelinear8")
#loc3 = loc("dequantizelinear10")
#loc4 = loc("conv12")
#loc5 = loc("relu14")
#loc6 = loc("quantizelinear15")
#loc7 = loc("dequantizelinear18")
#loc8 = loc("maxpool20")
#loc9 = loc("quantizelinear21")

{-#
  dialect_resources: {
    builtin: {
      q2: "0x01000000B2FF8CEC721ED97E1A7284F55541E8FFEB07BA4993EAC83C3F366C6EAF9DA13A786D2B775F839E5D957B5375DCA60478DE63E252BAFAD3BB644DA36C78C4ED0928F1A66E318A503BAE1D00876D38CF849742A603666DC490FE571F9126D8B9EE5F77A40F42C2C5BDB563B7B9A09F47C94D165B0D434F8F0FF4C9F3E9FD515320357523DE950DBB18865971A551E88A68708B17524AEA5C549D829ADD9C94C22706C67333227149A0895DE88FFAE1EEEED0FDFD79314682CF7BC5025C2361AA0222D8127E3CD090AEC561C54FC62A0675106C763F205C7FBF10A49A2B8C3652AA2EE56469130F35143EB148064005CE96067B8912F2810B453D7A071777D14CB0DC2C14B128136B1A6276969200FF0E3ED0AD2EE36E903539C596D1E57A5FBBF8"
    }
  }
#-}
