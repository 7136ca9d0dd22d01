#loc = loc(unknown)
#loc1 = loc("conv")
#loc2 = loc("relu")
#loc3 = loc("pool")
#loc4 = loc("flatten")
#loc5 = loc("dense")
#loc6 = loc("softmax")
#loc7 = loc("gather")
#loc8 = loc("nonzero")
#loc9 = loc(fused[#loc1, #loc2])
#loc10 = loc(fused[#loc4, #loc5])
module attributes {npuc.format = "npuc-ir-1", npuc.target = "{\22version\22:1,\22name\22:\22x86-64-v2\22,\22kind\22:\22cpu\22,\22llvm\22:{\22triple\22:\22x86_64-unknown-linux-gnu\22,\22cpu\22:\22x86-64\22,\22tune\22:\22generic\22,\22features\22:\22\22},\22required_features\22:\22sse2\22,\22vector\22:{\22bytes\22:16,\22registers\22:16,\22fma_units\22:1,\22fma_latency\22:4,\22loads_per_cycle\22:2},\22cache\22:{\22line_bytes\22:64,\22l1_bytes\22:32768,\22l2_bytes\22:262144},\22layouts\22:[{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.winograd_conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(i, o, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(i, o, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(i, o, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, k, n)[lanes] -> (b, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, h, k, n)[lanes] -> (b, h, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul_integer\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null,\22if_constant\22:[1]}]}"} {
  func.func private @conv_relu(%arg0: memref<1x2x4x4xf32> loc(fused[#loc1, #loc2]), %arg1: memref<1x3x3x2x4xf32> loc(fused[#loc1, #loc2]), %arg2: memref<1x4x4x4xf32> {npuc.output} loc(fused[#loc1, #loc2])) attributes {npuc.scheduled} {
    loop.for %n_h < 4 {
      loop.for %w_o < 1 {
        %conv = loop.alloc "conv" : memref<1x4x4x4xf32> loc(#loc1)
        loop.for %kh < 3 {
          loop.for %kw < 3 {
            loop.for %ci < 2 unrolled {
              loop.for %w_i < 4 unrolled {
                loop.for %c < 4 vectorized {
                  loop.stage "conv" (%vn < 1 = 0, %vh < 4 = %n_h, %vw < 4 = %w_o * 4 + %w_i, %vc < 4 = %c) reduce add (%vkh < 3 = %kh, %vkw < 3 = %kw, %vci < 2 = %ci) where %vh + %vkh >= 1, %vh + %vkh < 5, %vw + %vkw >= 1, %vw + %vkw < 5 into %conv : memref<1x4x4x4xf32> {
                    %0 = loop.load %arg0[%vn, %vci, %vh + %vkh - 1, %vw + %vkw - 1] : memref<1x2x4x4xf32> loc(#loc1)
                    %1 = loop.load %arg1[0, %vkh, %vkw, %vci, %vc] : memref<1x3x3x2x4xf32> loc(#loc1)
                    %2 = arith.mulf %0, %1 : f32 loc(#loc1)
                    loop.yield %2 : f32 loc(#loc1)
                  } loc(#loc1)
                } loc(#loc1)
              } loc(#loc1)
            } loc(#loc1)
          } loc(#loc1)
        } loc(#loc1)
        loop.for %w_i_1 < 4 unrolled {
          loop.for %c_2 < 4 vectorized {
            loop.stage "relu" (%vn < 1 = 0, %vh < 4 = %n_h, %vw < 4 = %w_o * 4 + %w_i_1, %vc < 4 = %c_2) into %arg2 : memref<1x4x4x4xf32> {
              %0 = loop.load %conv[%vn, %vh, %vw, %vc] : memref<1x4x4x4xf32> loc(#loc2)
              %cst = arith.constant 0.000000e+00 : f32 loc(#loc2)
              %1 = arith.cmpf ogt, %cst, %0 : f32 loc(#loc2)
              %2 = arith.select %1, %cst, %0 : f32 loc(#loc2)
              loop.yield %2 : f32 loc(#loc2)
            } loc(#loc2)
          } loc(#loc2)
        } loc(#loc2)
      } loc(#loc1)
    } loc(#loc1)
    return loc(#loc9)
  } loc(#loc9)
  func.func private @reduce_mean(%arg0: memref<1x4x4x4xf32> loc("pool"), %arg1: memref<1x4x1x1xf32> {npuc.output} loc("pool")) attributes {npuc.scheduled} {
    loop.for %n_h_w < 1 {
      %reduce_mean_sum = loop.alloc "reduce_mean_sum" : memref<1x4x1x1xf32> loc(#loc3)
      loop.for %rh < 4 {
        loop.for %rw < 4 unrolled {
          loop.for %c < 4 vectorized {
            loop.stage "reduce_mean_sum" (%vn < 1 = %n_h_w, %vc < 4 = %c, %vh < 1 = 0, %vw < 1 = 0) reduce add (%vrh < 4 = %rh, %vrw < 4 = %rw) into %reduce_mean_sum : memref<1x4x1x1xf32> {
              %0 = loop.load %arg0[%vn, %vrh, %vrw, %vc] : memref<1x4x4x4xf32> loc(#loc3)
              loop.yield %0 : f32 loc(#loc3)
            } loc(#loc3)
          } loc(#loc3)
        } loc(#loc3)
      } loc(#loc3)
      loop.for %c_2 < 4 vectorized {
        loop.stage "reduce_mean" (%vn < 1 = %n_h_w, %vc < 4 = %c_2, %vh < 1 = 0, %vw < 1 = 0) into %arg1 : memref<1x4x1x1xf32> {
          %0 = loop.load %reduce_mean_sum[%vn, %vc, %vh, %vw] : memref<1x4x1x1xf32> loc(#loc3)
          %cst = arith.constant 1.600000e+01 : f32 loc(#loc3)
          %1 = arith.divf %0, %cst : f32 loc(#loc3)
          loop.yield %1 : f32 loc(#loc3)
        } loc(#loc3)
      } loc(#loc3)
    } loc(#loc3)
    return loc(#loc3)
  } loc(#loc3)
  func.func private @reshape_matmul_add(%arg0: memref<1x4x1x1xf32> loc(fused[#loc4, #loc5]), %arg1: memref<2x4x4xf32> loc(fused[#loc4, #loc5]), %arg2: memref<5xf32> loc(fused[#loc4, #loc5]), %arg3: memref<1x5xf32> {npuc.output} loc(fused[#loc4, #loc5])) attributes {npuc.scheduled} {
    loop.for %m_n_o < 1 {
      %matmul = loop.alloc "matmul" : memref<1x5xf32> loc(#loc5)
      loop.for %k < 4 unrolled {
        loop.for %n_m < 2 unrolled {
          loop.for %n_i < 4 vectorized {
            loop.stage "matmul" (%vm < 1 = %m_n_o, %vn < 5 = %n_m * 4 + %n_i) reduce add (%vk < 4 = %k) if %n_m * 4 + %n_i < 5 into %matmul : memref<1x5xf32> {
              %0 = loop.load %arg0[0, %vk, 0, 0] : memref<1x4x1x1xf32> loc(#loc4)
              %1 = loop.load %arg1[%vn floordiv 4, %vk, %vn mod 4] : memref<2x4x4xf32> loc(#loc5)
              %2 = arith.mulf %0, %1 : f32 loc(#loc5)
              loop.yield %2 : f32 loc(#loc5)
            } loc(#loc5)
          } loc(#loc5)
        } loc(#loc5)
      } loc(#loc5)
      loop.for %n_m_1 < 2 unrolled {
        loop.for %n_i_1 < 4 vectorized {
          loop.stage "add" (%vi0 < 1 = %m_n_o, %vi1 < 5 = %n_m_1 * 4 + %n_i_1) if %n_m_1 * 4 + %n_i_1 < 5 into %arg3 : memref<1x5xf32> {
            %0 = loop.load %matmul[%vi0, %vi1] : memref<1x5xf32> loc(#loc5)
            %1 = loop.load %arg2[%vi1] : memref<5xf32> loc(#loc5)
            %2 = arith.addf %0, %1 : f32 loc(#loc5)
            loop.yield %2 : f32 loc(#loc5)
          } loc(#loc5)
        } loc(#loc5)
      } loc(#loc5)
    } loc(#loc5)
    return loc(#loc10)
  } loc(#loc10)
  func.func private @softmax(%arg0: memref<1x5xf32> loc("softmax"), %arg1: memref<1x5xf32> {npuc.output} loc("softmax")) attributes {npuc.scheduled} {
    %softmax_max = loop.alloc "softmax_max" : memref<1x1xf32> loc(#loc6)
    %softmax_exp = loop.alloc "softmax_exp" : memref<1x5xf32> loc(#loc6)
    %softmax_sum = loop.alloc "softmax_sum" : memref<1x1xf32> loc(#loc6)
    loop.for %i0 < 1 {
      loop.for %i1 < 1 {
        loop.for %ri1 < 5 {
          loop.stage "softmax_max" (%vi0 < 1 = %i0, %vi1 < 1 = %i1) reduce max (%vri1 < 5 = %ri1) into %softmax_max : memref<1x1xf32> {
            %0 = loop.load %arg0[%vi0, %vri1] : memref<1x5xf32> loc(#loc6)
            loop.yield %0 : f32 loc(#loc6)
          } loc(#loc6)
        } loc(#loc6)
      } loc(#loc6)
    } loc(#loc6)
    loop.for %i0_1 < 1 {
      loop.for %i1_1 < 5 vectorized {
        loop.stage "softmax_exp" (%vi0 < 1 = %i0_1, %vi1 < 5 = %i1_1) into %softmax_exp : memref<1x5xf32> {
          %0 = loop.load %arg0[%vi0, %vi1] : memref<1x5xf32> loc(#loc6)
          %1 = loop.load %softmax_max[%vi0, 0] : memref<1x1xf32> loc(#loc6)
          %2 = arith.subf %0, %1 : f32 loc(#loc6)
          %3 = math.exp %2 fastmath<afn> : f32 loc(#loc6)
          loop.yield %3 : f32 loc(#loc6)
        } loc(#loc6)
      } loc(#loc6)
    } loc(#loc6)
    loop.for %i0_2 < 1 {
      loop.for %i1_2 < 1 {
        loop.for %ri1_1 < 5 {
          loop.stage "softmax_sum" (%vi0 < 1 = %i0_2, %vi1 < 1 = %i1_2) reduce add (%vri1 < 5 = %ri1_1) into %softmax_sum : memref<1x1xf32> {
            %0 = loop.load %softmax_exp[%vi0, %vri1] : memref<1x5xf32> loc(#loc6)
            loop.yield %0 : f32 loc(#loc6)
          } loc(#loc6)
        } loc(#loc6)
      } loc(#loc6)
    } loc(#loc6)
    loop.for %i0_3 < 1 {
      loop.for %i1_3_o < 2 {
        loop.for %i1_3_i < 4 vectorized {
          loop.stage "softmax" (%vi0 < 1 = %i0_3, %vi1 < 5 = %i1_3_o * 4 + %i1_3_i) if %i1_3_o * 4 + %i1_3_i < 5 into %arg1 : memref<1x5xf32> {
            %0 = loop.load %softmax_exp[%vi0, %vi1] : memref<1x5xf32> loc(#loc6)
            %1 = loop.load %softmax_sum[%vi0, 0] : memref<1x1xf32> loc(#loc6)
            %cst = arith.constant 1.000000e+00 : f32 loc(#loc6)
            %2 = arith.divf %cst, %1 : f32 loc(#loc6)
            %3 = arith.mulf %0, %2 : f32 loc(#loc6)
            loop.yield %3 : f32 loc(#loc6)
          } loc(#loc6)
        } loc(#loc6)
      } loc(#loc6)
    } loc(#loc6)
    return loc(#loc6)
  } loc(#loc6)
  func.func private @gather(%arg0: memref<1x5xf32> loc("gather"), %arg1: memref<3xi64> loc("gather"), %arg2: memref<1x3xf32> {npuc.output} loc("gather")) attributes {npuc.scheduled} {
    loop.for %i0 < 1 {
      loop.for %i1_o < 2 {
        loop.for %i1_i < 2 vectorized {
          loop.stage "gather" (%vi0 < 1 = %i0, %vi1 < 3 = %i1_o * 2 + %i1_i) if %i1_o * 2 + %i1_i < 3 into %arg2 : memref<1x3xf32> {
            %0 = loop.load %arg1[%vi1] : memref<3xi64> loc(#loc7)
            %1 = arith.index_cast %0 : i64 to index loc(#loc7)
            %c0 = arith.constant 0 : index loc(#loc7)
            %2 = arith.cmpi slt, %1, %c0 : index loc(#loc7)
            %c5 = arith.constant 5 : index loc(#loc7)
            %3 = arith.addi %1, %c5 : index loc(#loc7)
            %4 = arith.select %2, %3, %1 : index loc(#loc7)
            %cst = arith.constant 0.000000e+00 : f32 loc(#loc7)
            %5 = loop.load %arg0[%vi0, %4] if %4 >= 0, %4 < 5 else %cst : memref<1x5xf32> loc(#loc7)
            loop.yield %5 : f32 loc(#loc7)
          } loc(#loc7)
        } loc(#loc7)
      } loc(#loc7)
    } loc(#loc7)
    return loc(#loc7)
  } loc(#loc7)
  func.func private @check(%arg0: memref<3xi64> loc("gather"), %arg1: memref<ui64> {npuc.output} loc("gather")) attributes {npuc.scheduled} {
    loop.for %ri0 < 3 {
      loop.stage "check" () reduce max (%vri0 < 3 = %ri0) into %arg1 : memref<ui64> {
        %0 = loop.load %arg0[%vri0] : memref<3xi64> loc(#loc7)
        %c-5_i64 = arith.constant -5 : i64 loc(#loc7)
        %c4_i64 = arith.constant 4 : i64 loc(#loc7)
        %c0_i64 = arith.constant 0 : i64 loc(#loc7)
        %1 = arith.cmpi slt, %0, %c-5_i64 : i64 loc(#loc7)
        %2 = arith.cmpi sgt, %0, %c4_i64 : i64 loc(#loc7)
        %3 = arith.ori %1, %2 : i1 loc(#loc7)
        %4 = arith.cmpi eq, %0, %c0_i64 : i64 loc(#loc7)
        %c-9223372036854775806_i64 = arith.constant -9223372036854775806 : i64 loc(#loc7)
        %5 = arith.select %4, %c-9223372036854775806_i64, %0 : i64 loc(#loc7)
        %6 = arith.select %3, %5, %c0_i64 : i64 loc(#loc7)
        loop.yield %6 : i64 loc(#loc7)
      } loc(#loc7)
    } loc(#loc7)
    return loc(#loc7)
  } loc(#loc7)
  func.func private @cast_cast(%arg0: memref<3xi64> loc("nonzero"), %arg1: memref<3xi1> {npuc.output} loc("nonzero"), %arg2: memref<3xi64> {npuc.output} loc("nonzero")) attributes {npuc.scheduled} {
    loop.for %i0_o < 2 {
      loop.for %i0_i < 2 vectorized {
        loop.stage "cast" (%vi0 < 3 = %i0_o * 2 + %i0_i) if %i0_o * 2 + %i0_i < 3 into %arg1 : memref<3xi1> {
          %0 = loop.load %arg0[%vi0] : memref<3xi64> loc(#loc8)
          %c0_i64 = arith.constant 0 : i64 loc(#loc8)
          %1 = arith.cmpi ne, %0, %c0_i64 : i64 loc(#loc8)
          loop.yield %1 : i1 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    loop.for %i0_1_o < 2 {
      loop.for %i0_1_i < 2 vectorized {
        loop.stage "cast_1" (%vi0 < 3 = %i0_1_o * 2 + %i0_1_i) if %i0_1_o * 2 + %i0_1_i < 3 into %arg2 : memref<3xi64> {
          %0 = loop.load %arg1[%vi0] : memref<3xi1> loc(#loc8)
          %1 = arith.extui %0 : i1 to i64 loc(#loc8)
          loop.yield %1 : i64 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    return loc(#loc8)
  } loc(#loc8)
  func.func private @cumulative(%arg0: memref<3xi64> loc("nonzero"), %arg1: memref<3xi64> {npuc.output} loc("nonzero")) attributes {npuc.scheduled} {
    loop.for %i0_o < 2 {
      loop.for %i0_i < 2 vectorized {
        loop.stage "cumulative" (%vi0 < 3 = %i0_o * 2 + %i0_i) if %i0_o * 2 + %i0_i < 3 into %arg1 : memref<3xi64> {
          %c0_i64 = arith.constant 0 : i64 loc(#loc8)
          %0 = loop.load %arg0[%vi0 - 2] if %vi0 >= 2 else %c0_i64 : memref<3xi64> loc(#loc8)
          %1 = loop.load %arg0[%vi0 - 1] if %vi0 >= 1 else %c0_i64 : memref<3xi64> loc(#loc8)
          %2 = arith.addi %0, %1 : i64 loc(#loc8)
          %3 = loop.load %arg0[%vi0] : memref<3xi64> loc(#loc8)
          %4 = arith.addi %2, %3 : i64 loc(#loc8)
          loop.yield %4 : i64 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    return loc(#loc8)
  } loc(#loc8)
  func.func private @sub_slice_reshape_where_add(%arg0: memref<3xi64> loc("nonzero"), %arg1: memref<3xi1> loc("nonzero"), %arg2: memref<3xi64> {npuc.output} loc("nonzero"), %arg3: memref<i64> {npuc.output} loc("nonzero")) attributes {npuc.scheduled} {
    %sub = loop.alloc "sub" : memref<3xi64> loc(#loc8)
    loop.for %i0_o < 2 {
      loop.for %i0_i < 2 vectorized {
        loop.stage "sub" (%vi0 < 3 = %i0_o * 2 + %i0_i) if %i0_o * 2 + %i0_i < 3 into %sub : memref<3xi64> {
          %0 = loop.load %arg0[%vi0] : memref<3xi64> loc(#loc8)
          %c1_i64 = arith.constant 1 : i64 loc(#loc8)
          %1 = arith.subi %0, %c1_i64 : i64 loc(#loc8)
          loop.yield %1 : i64 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    loop.for %i0_2_o < 2 {
      loop.for %i0_2_i < 2 vectorized {
        loop.stage "where" (%vi0 < 3 = %i0_2_o * 2 + %i0_2_i) if %i0_2_o * 2 + %i0_2_i < 3 into %arg2 : memref<3xi64> {
          %0 = loop.load %arg1[%vi0] : memref<3xi1> loc(#loc8)
          %1 = loop.load %sub[%vi0] : memref<3xi64> loc(#loc8)
          %c-1_i64 = arith.constant -1 : i64 loc(#loc8)
          %2 = arith.select %0, %1, %c-1_i64 : i64 loc(#loc8)
          loop.yield %2 : i64 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    loop.stage "add" () into %arg3 : memref<i64> {
      %0 = loop.load %sub[2] : memref<3xi64> loc(#loc8)
      %c1_i64 = arith.constant 1 : i64 loc(#loc8)
      %1 = arith.addi %0, %c1_i64 : i64 loc(#loc8)
      loop.yield %1 : i64 loc(#loc8)
    } loc(#loc8)
    return loc(#loc8)
  } loc(#loc8)
  func.func private @scatter(%arg0: memref<3xi64> loc("nonzero"), %arg1: memref<3xi64> loc("nonzero"), %arg2: memref<3xi64> {npuc.output} loc("nonzero")) attributes {npuc.scheduled} {
    %scatter_operand = loop.alloc "scatter_operand" : memref<3xi64> loc(#loc8)
    loop.for %i0_o < 2 {
      loop.for %i0_i < 2 vectorized {
        loop.stage "scatter_operand" (%vi0 < 3 = %i0_o * 2 + %i0_i) if %i0_o * 2 + %i0_i < 3 into %scatter_operand : memref<3xi64> {
          %c0_i64 = arith.constant 0 : i64 loc(#loc8)
          loop.yield %c0_i64 : i64 loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    loop.scatter %scatter_operand, %arg0, %arg1 into %arg2 {reduction = "add"} : memref<3xi64>, memref<3xi64>, memref<3xi64>, memref<3xi64> loc(#loc8)
    return loc(#loc8)
  } loc(#loc8)
  func.func private @div_mod(%arg0: memref<3xi64> loc("nonzero"), %arg1: memref<1x3xi64> {npuc.output} loc("nonzero")) attributes {npuc.scheduled} {
    loop.for %i0_1 < 1 {
      loop.for %i1_1_o < 2 {
        loop.for %i1_1_i < 2 vectorized {
          loop.stage "mod" (%vi0 < 1 = %i0_1, %vi1 < 3 = %i1_1_o * 2 + %i1_1_i) if %i1_1_o * 2 + %i1_1_i < 3 into %arg1 : memref<1x3xi64> {
            %0 = loop.load %arg0[%vi1] : memref<3xi64> loc(#loc8)
            %c1_i64 = arith.constant 1 : i64 loc(#loc8)
            %1 = arith.divsi %0, %c1_i64 : i64 loc(#loc8)
            %c3_i64 = arith.constant 3 : i64 loc(#loc8)
            %2 = arith.remsi %1, %c3_i64 : i64 loc(#loc8)
            %3 = arith.xori %2, %c3_i64 : i64 loc(#loc8)
            %c0_i64 = arith.constant 0 : i64 loc(#loc8)
            %4 = arith.cmpi slt, %3, %c0_i64 : i64 loc(#loc8)
            %c0_i64_0 = arith.constant 0 : i64 loc(#loc8)
            %5 = arith.cmpi ne, %2, %c0_i64_0 : i64 loc(#loc8)
            %6 = arith.andi %4, %5 : i1 loc(#loc8)
            %7 = arith.addi %2, %c3_i64 : i64 loc(#loc8)
            %8 = arith.select %6, %7, %2 : i64 loc(#loc8)
            loop.yield %8 : i64 loc(#loc8)
          } loc(#loc8)
        } loc(#loc8)
      } loc(#loc8)
    } loc(#loc8)
    return loc(#loc8)
  } loc(#loc8)
  func.func @main(%arg0: memref<1x2x4x4xf32> {npuc.name = "image"} loc(unknown), %arg1: memref<3xi64> {npuc.name = "index"} loc(unknown), %arg2: memref<5xf32> {npuc.default = dense<[-0.094752632, -0.509615481, 0.301719576, -2.62628174, 0.210593447]> : tensor<5xf32>, npuc.name = "bias"} loc(unknown), %arg3: memref<1x3xf32> {npuc.name = "chosen", npuc.output} loc(unknown), %arg4: memref<1x3xi64> {npuc.name = "places", npuc.output, npuc.sizes = ["", "size_0"]} loc(unknown), %arg5: memref<i64> {npuc.output, npuc.size = "size_0"} loc(unknown), %arg6: memref<ui64> {npuc.check = "node 'gather': its index must be from -5 to 4", npuc.output} loc(unknown)) {
    %weight = loop.constant dense_resource<folded_0> : tensor<1x3x3x2x4xf32> loc(#loc1)
    %0 = loop.alloc : memref<1x4x4x4xf32> loc(#loc9)
    loop.launch @conv_relu(%arg0, %weight, %0) on cpu : memref<1x2x4x4xf32>, memref<1x3x3x2x4xf32>, memref<1x4x4x4xf32> loc(#loc9)
    %1 = loop.alloc : memref<1x4x1x1xf32> loc(#loc3)
    loop.launch @reduce_mean(%0, %1) on cpu : memref<1x4x4x4xf32>, memref<1x4x1x1xf32> loc(#loc3)
    %weight_0 = loop.constant dense<[[[0.104533672, -0.286262155, 0.0878630951, -0.207963511], [0.0773135424, -0.176971018, 0.268684417, 0.149778411], [-0.0711780638, 0.180211723, 0.182563722, -0.208970129], [0.104824848, 0.231110483, 0.236516282, -0.479544163]], [[0.336173147, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.0707318187, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.0766055435, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.032398358, 0.000000e+00, 0.000000e+00, 0.000000e+00]]]> : tensor<2x4x4xf32> loc(#loc5)
    %2 = loop.alloc : memref<1x5xf32> loc(#loc10)
    loop.launch @reshape_matmul_add(%1, %weight_0, %arg2, %2) on cpu : memref<1x4x1x1xf32>, memref<2x4x4xf32>, memref<5xf32>, memref<1x5xf32> loc(#loc10)
    %3 = loop.alloc : memref<1x5xf32> loc(#loc6)
    loop.launch @softmax(%2, %3) on cpu : memref<1x5xf32>, memref<1x5xf32> loc(#loc6)
    loop.launch @gather(%3, %arg1, %arg3) on cpu : memref<1x5xf32>, memref<3xi64>, memref<1x3xf32> loc(#loc7)
    loop.launch @check(%arg1, %arg6) on cpu : memref<3xi64>, memref<ui64> loc(#loc7)
    %weight_1 = loop.constant dense<[0, 1, 2]> : tensor<3xi64> loc(#loc8)
    %4 = loop.alloc : memref<3xi1> loc(#loc8)
    %5 = loop.alloc : memref<3xi64> loc(#loc8)
    loop.launch @cast_cast(%arg1, %4, %5) on cpu : memref<3xi64>, memref<3xi1>, memref<3xi64> loc(#loc8)
    %6 = loop.alloc : memref<3xi64> loc(#loc8)
    loop.launch @cumulative(%5, %6) on cpu : memref<3xi64>, memref<3xi64> loc(#loc8)
    %7 = loop.alloc : memref<3xi64> loc(#loc8)
    loop.launch @sub_slice_reshape_where_add(%6, %4, %7, %arg5) on cpu : memref<3xi64>, memref<3xi1>, memref<3xi64>, memref<i64> loc(#loc8)
    %8 = loop.alloc : memref<3xi64> loc(#loc8)
    loop.launch @scatter(%7, %weight_1, %8) on cpu : memref<3xi64>, memref<3xi64>, memref<3xi64> loc(#loc8)
    loop.launch @div_mod(%8, %arg4) on cpu : memref<3xi64>, memref<1x3xi64> loc(#loc8)
    return loc(#loc)
  } loc(#loc)
} loc(#loc)

{-#
  dialect_resources: {
    builtin: {
      folded_0: "0x040000005D176ABFDBCA84BE14DF3B3F7D2B87BF9D1ACF3F735ECEBFB8BA0B3F10FA4E3F1EA5B0BFC24F853E268E623E158F873F70B13EBF434F9F3FB6FBC93E9C86B5BF131D95BF5A6402BF7BA374BF92FDAC3F22B2BC3F2BB19EBFE362FBBEF18103BF5ED18B3E8AF20340A43DFA3FB53496BF529DFEBE4BB2DB3F727CC6BE2C504E3F1041FC3EADA789BF5BCBEE3E90F797BF02766D3D4797C6BFE4054ABFA19DFD3D7B4D1CBF330288BE9A2ED23F25ABADBF9321AFBE3A87533FB499973F96DA46BFCE5EE83D6F833F3FF7CCAD3C82EC883E5E48BBBE628615BF905CB7BF18FB89BFE489CD3DA574FEBEF118A63E1BFBE6BE7B2676BFF031B2BEB4D8CDBE65E343BEBA29A7BF5F7ACBBE0843223FCD39573F045313BF650440BF7B3A2C4056860F40"
    }
  }
#-}
