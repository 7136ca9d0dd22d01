#loc = loc(unknown)
module attributes {npuc.format = "npuc-ir-1", npuc.target = "{\22version\22:1,\22name\22:\22x86-64-v2\22,\22kind\22:\22cpu\22,\22llvm\22:{\22triple\22:\22x86_64-unknown-linux-gnu\22,\22cpu\22:\22x86-64\22,\22tune\22:\22generic\22,\22features\22:\22\22},\22required_features\22:\22sse2\22,\22vector\22:{\22bytes\22:16,\22registers\22:16,\22fma_units\22:1,\22fma_latency\22:4,\22loads_per_cycle\22:2},\22cache\22:{\22line_bytes\22:64,\22l1_bytes\22:32768,\22l2_bytes\22:262144},\22layouts\22:[{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.winograd_conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(i, o, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(i, o, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(i, o, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, k, n)[lanes] -> (b, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, h, k, n)[lanes] -> (b, h, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul_integer\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null,\22if_constant\22:[1]}]}"} {
  func.func @main(%arg0: tensor<1x2x4x4xf32> {npuc.name = "image"} loc(unknown), %arg1: tensor<3xi64> {npuc.name = "index"} loc(unknown), %arg2: tensor<5xf32> {npuc.default = dense<[-0.094752632, -0.509615481, 0.301719576, -2.62628174, 0.210593447]> : tensor<5xf32>, npuc.name = "bias"} loc(unknown)) -> (tensor<1x3xf32> {npuc.name = "chosen"}, tensor<1x3xi64> {npuc.name = "places", npuc.sizes = ["", "size_0"]}, tensor<i64> {npuc.size = "size_0"}, tensor<ui64> {npuc.check = "node 'gather': its index must be from -5 to 4"}) {
    %cst = arith.constant dense_resource<filters> : tensor<4x2x3x3xf32> loc(#loc)
    %0 = graph.conv %arg0, %cst {pads = [1, 1, 1, 1]} : tensor<1x2x4x4xf32>, tensor<4x2x3x3xf32> -> tensor<1x4x4x4xf32> loc(#loc1)
    %1 = graph.relu %0 : tensor<1x4x4x4xf32> -> tensor<1x4x4x4xf32> loc(#loc2)
    %2 = graph.reduce_mean %1 {axes = [2, 3]} : tensor<1x4x4x4xf32> -> tensor<1x4x1x1xf32> loc(#loc3)
    %3 = graph.reshape %2 {shape = [1, 4]} : tensor<1x4x1x1xf32> -> tensor<1x4xf32> loc(#loc4)
    %cst_0 = arith.constant dense<[[0.104533672, -0.286262155, 0.0878630951, -0.207963511, 0.336173147], [0.0773135424, -0.176971018, 0.268684417, 0.149778411, 0.0707318187], [-0.0711780638, 0.180211723, 0.182563722, -0.208970129, 0.0766055435], [0.104824848, 0.231110483, 0.236516282, -0.479544163, 0.032398358]]> : tensor<4x5xf32> loc(#loc)
    %4 = graph.matmul %3, %cst_0 : tensor<1x4xf32>, tensor<4x5xf32> -> tensor<1x5xf32> loc(#loc5)
    %5 = graph.add %4, %arg2 : tensor<1x5xf32>, tensor<5xf32> -> tensor<1x5xf32> loc(#loc5)
    %6 = graph.softmax %5 {axis = 1 : i64} : tensor<1x5xf32> -> tensor<1x5xf32> loc(#loc6)
    %7 = graph.gather %6, %arg1 {axis = 1 : i64} : tensor<1x5xf32>, tensor<3xi64> -> tensor<1x3xf32> loc(#loc7)
    %8 = graph.check %arg1 {max = 4 : i64, min = -5 : i64} : tensor<3xi64> -> tensor<ui64> loc(#loc7)
    %9 = graph.cast %arg1 {to = i1} : tensor<3xi64> -> tensor<3xi1> loc(#loc8)
    %cst_1 = arith.constant dense<[0, 1, 2]> : tensor<3xi64> loc(#loc8)
    %10 = graph.cast %9 {to = i64} : tensor<3xi1> -> tensor<3xi64> loc(#loc8)
    %11 = graph.cumulative %10 {axis = 0 : i64, reduction = "add"} : tensor<3xi64> -> tensor<3xi64> loc(#loc8)
    %cst_2 = arith.constant dense<1> : tensor<i64> loc(#loc8)
    %12 = graph.sub %11, %cst_2 : tensor<3xi64>, tensor<i64> -> tensor<3xi64> loc(#loc8)
    %13 = graph.slice %12 {axes = [0], ends = [3], starts = [2]} : tensor<3xi64> -> tensor<1xi64> loc(#loc8)
    %14 = graph.reshape %13 {shape = []} : tensor<1xi64> -> tensor<i64> loc(#loc8)
    %cst_3 = arith.constant dense<-1> : tensor<i64> loc(#loc8)
    %15 = graph.where %9, %12, %cst_3 : tensor<3xi1>, tensor<3xi64>, tensor<i64> -> tensor<3xi64> loc(#loc8)
    %cst_4 = arith.constant dense<0> : tensor<i64> loc(#loc8)
    %16 = graph.broadcast %cst_4 {shape = [3]} : tensor<i64> -> tensor<3xi64> loc(#loc8)
    %17 = graph.scatter %16, %15, %cst_1 {reduction = "add"} : tensor<3xi64>, tensor<3xi64>, tensor<3xi64> -> tensor<3xi64> loc(#loc8)
    %cst_5 = arith.constant dense<1> : tensor<i64> loc(#loc8)
    %18 = graph.add %14, %cst_5 : tensor<i64>, tensor<i64> -> tensor<i64> loc(#loc8)
    %cst_6 = arith.constant dense<1> : tensor<1x1xi64> loc(#loc8)
    %19 = graph.div %17, %cst_6 : tensor<3xi64>, tensor<1x1xi64> -> tensor<1x3xi64> loc(#loc8)
    %cst_7 = arith.constant dense<3> : tensor<1x1xi64> loc(#loc8)
    %20 = graph.mod %19, %cst_7 : tensor<1x3xi64>, tensor<1x1xi64> -> tensor<1x3xi64> loc(#loc8)
    %21 = graph.reshape %20 {shape = [1, 3]} : tensor<1x3xi64> -> tensor<1x3xi64> loc(#loc8)
    return %7, %21, %18, %8 : tensor<1x3xf32>, tensor<1x3xi64>, tensor<i64>, tensor<ui64> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("conv")
#loc2 = loc("relu")
#loc3 = loc("pool")
#loc4 = loc("flatten")
#loc5 = loc("dense")
#loc6 = loc("softmax")
#loc7 = loc("gather")
#loc8 = loc("nonzero")

{-#
  dialect_resources: {
    builtin: {
      filters: "0x040000005D176ABF1EA5B0BF131D95BF5ED18B3E1041FC3E7B4D1CBFCE5EE83DE489CD3DBA29A7BF9D1ACF3F70B13EBF22B2BC3F529DFEBE02766D3D9321AFBE5E48BBBE7B2676BF045313BFDBCA84BEC24F853E5A6402BF8AF20340ADA789BF330288BE6F833F3FA574FEBE5F7ACBBE735ECEBF434F9F3F2BB19EBF4BB2DB3F4797C6BF3A87533F628615BFF031B2BE650440BF14DF3B3F268E623E7BA374BFA43DFA3F5BCBEE3E9A2ED23FF7CCAD3CF118A63E0843223FB8BA0B3FB6FBC93EE362FBBE727CC6BEE4054ABFB499973F905CB7BFB4D8CDBE7B3A2C407D2B87BF158F873F92FDAC3FB53496BF90F797BF25ABADBF82EC883E1BFBE6BECD39573F10FA4E3F9C86B5BFF18103BF2C504E3FA19DFD3D96DA46BF18FB89BF65E343BE56860F40"
    }
  }
#-}
