#loc = loc(unknown)
#loc1 = loc("conv12")
#loc2 = loc("relu14")
#loc3 = loc("quantizelinear15")
#loc4 = loc("maxpool20")
#loc29 = loc(fused[#loc1, #loc2, #loc3])
module attributes {npuc.format = "npuc-ir-1", npuc.legalized, npuc.no_fallback, npuc.placement = [{device = "npu", kind = "conv_integer", macs = 10368 : i64, nodes = "conv12"}, {device = "npu", kind = "requantize", nodes = "conv12, relu14, quantizelinear15"}, {device = "npu", kind = "max_pool", nodes = "maxpool20"}], npuc.target = "{\22version\22:1,\22name\22:\22npu\22,\22kind\22:\22npu\22,\22isa\22:\22npu\22,\22queues\22:{\22instructions\22:32,\22tokens\22:16},\22matrix\22:{\22size\22:16,\22rows\22:1,\22fill_cycles\22:16},\22vector\22:{\22lanes\22:16,\22cycles_per_op\22:1,\22fill_cycles\22:8,\22ops\22:[\22fill\22,\22copy\22,\22add\22,\22subtract\22,\22multiply\22,\22mac\22,\22min\22,\22max\22,\22shift\22,\22lookup\22,\22requantize\22]},\22sram\22:{\22activation_bytes\22:131072,\22weight_bytes\22:131072,\22accumulator_bytes\22:65536,\22micro_op_bytes\22:0},\22dma\22:{\22pad_bytes_per_cycle\22:16},\22dram\22:{\22bytes_per_cycle\22:16,\22burst_bytes\22:64,\22latency_cycles\22:100},\22layouts\22:[{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w)[lanes] -> (n, c floordiv lanes, h, w, c mod lanes)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, i floordiv lanes, h, w, o mod lanes, i mod lanes)\22],\22result\22:\22(n, c, h, w)[lanes] -> (n, c floordiv lanes, h, w, c mod lanes)\22}],\22host\22:{\22version\22:1,\22name\22:\22x86-64-v2\22,\22kind\22:\22cpu\22,\22llvm\22:{\22triple\22:\22x86_64-unknown-linux-gnu\22,\22cpu\22:\22x86-64\22,\22tune\22:\22generic\22,\22features\22:\22\22},\22required_features\22:\22sse2\22,\22vector\22:{\22bytes\22:16,\22registers\22:16,\22fma_units\22:1,\22fma_latency\22:4,\22loads_per_cycle\22:2},\22cache\22:{\22line_bytes\22:64,\22l1_bytes\22:32768,\22l2_bytes\22:262144},\22layouts\22:[{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(o, i, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(o, i, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_integer\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(o, i, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_widening\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.winograd_conv\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, w) -> (n, w, c)\22,\22(i, o, w)[lanes] -> (o floordiv lanes, w, i, o mod lanes)\22],\22result\22:\22(n, c, w) -> (n, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, h, w) -> (n, h, w, c)\22,\22(i, o, h, w)[lanes] -> (o floordiv lanes, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, h, w) -> (n, h, w, c)\22},{\22op\22:\22graph.conv_transpose\22,\22operands\22:[\22(n, c, d, h, w) -> (n, d, h, w, c)\22,\22(i, o, d, h, w)[lanes] -> (o floordiv lanes, d, h, w, i, o mod lanes)\22],\22result\22:\22(n, c, d, h, w) -> (n, d, h, w, c)\22},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, k, n)[lanes] -> (b, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul\22,\22operands\22:[null,\22(b, h, k, n)[lanes] -> (b, h, n floordiv lanes, k, n mod lanes)\22],\22result\22:null},{\22op\22:\22graph.matmul_integer\22,\22operands\22:[null,\22(k, n)[lanes] -> (n floordiv lanes, k, n mod lanes)\22],\22result\22:null,\22if_constant\22:[1]}]}}"} {
  func.func private @pad_reshape_transpose_reshape_relayout(%arg0: memref<1x4x6x6xi8> loc("conv12"), %arg1: memref<1x1x4x4x16xi8> {npuc.output} loc("conv12")) attributes {npuc.scheduled} {
    loop.for %n_2_c0_h_2_w_2 < 16 {
      loop.for %c1_o < 8 unrolled {
        loop.for %c1_i < 2 vectorized {
          loop.stage "relayout" (%vn < 1 = 0, %vc0 < 1 = 0, %vh < 4 = %n_2_c0_h_2_w_2 floordiv 4, %vw < 4 = %n_2_c0_h_2_w_2 mod 4, %vc1 < 16 = %c1_o * 2 + %c1_i) into %arg1 : memref<1x1x4x4x16xi8> {
            %c0_i8 = arith.constant 0 : i8 loc(#loc1)
            %0 = loop.load %arg0[0, %vc0 * 4 + %vc1 floordiv 4, %vh * 2 + %vc1 floordiv 2 mod 2 - 1, %vw * 2 + %vc1 mod 2 - 1] if %vh * 2 + %vc1 floordiv 2 mod 2 >= 1, %vh * 2 + %vc1 floordiv 2 mod 2 < 7, %vw * 2 + %vc1 mod 2 >= 1, %vw * 2 + %vc1 mod 2 < 7 else %c0_i8 : memref<1x4x6x6xi8> loc(#loc1)
            loop.yield %0 : i8 loc(#loc1)
          } loc(#loc1)
        } loc(#loc1)
      } loc(#loc1)
    } loc(#loc1)
    return loc(#loc1)
  } loc(#loc1)
  func.func private @conv_integer_requantize_interleave(%arg0: memref<1x1x4x4x16xi8> loc(fused[#loc1, #loc2, #loc3]), %arg1: memref<4x1x2x2x16x16xi8> loc(fused[#loc1, #loc2, #loc3]), %arg2: memref<1x4x1x1x16xi32> loc(fused[#loc1, #loc2, #loc3]), %arg3: memref<1x1x6x6x16xi8> {npuc.output} loc(fused[#loc1, #loc2, #loc3])) attributes {npuc.device = "npu", npuc.scheduled} {
    %requantize_in1 = loop.alloc "requantize_in1" : memref<1x4x1x1x16xi32, "weight"> loc(#loc29)
    loop.for %i0_2 < 1 {
      loop.for %i1_2 < 4 {
        loop.for %i2_2 < 1 {
          loop.for %i3_2 < 1 {
            loop.for %i4_2 < 16 {
              loop.stage "requantize_in1" (%vi0 < 1 = %i0_2, %vi1 < 4 = %i1_2, %vi2 < 1 = %i2_2, %vi3 < 1 = %i3_2, %vi4 < 16 = %i4_2) into %requantize_in1 : memref<1x4x1x1x16xi32, "weight"> {
                %0 = loop.load %arg2[%vi0, %vi1, %vi2, %vi3, %vi4] : memref<1x4x1x1x16xi32> loc(#loc29)
                loop.yield %0 : i32 loc(#loc29)
              } loc(#loc29)
            } loc(#loc29)
          } loc(#loc29)
        } loc(#loc29)
      } loc(#loc29)
    } loc(#loc29)
    loop.for %n_3_o < 1 {
      %interleave_activation = loop.alloc "interleave_activation" : memref<1x1x6x6x16xi8, "activation"> loc(#loc29)
      %requantize = loop.alloc "requantize" : memref<1x4x3x3x16xi8, "activation"> loc(#loc29)
      %conv_integer = loop.alloc "conv_integer" : memref<1x4x3x3x16xi32, "accumulator"> loc(#loc1)
      %conv_integer_in0 = loop.alloc "conv_integer_in0" : memref<1x1x4x4x16xi8, "activation"> loc(#loc29)
      loop.for %i0_3 < 1 {
        loop.for %i1_3 < 1 {
          loop.for %i2_3 < 4 {
            loop.for %i3_3 < 4 {
              loop.for %i4_3 < 16 {
                loop.stage "conv_integer_in0" (%vi0 < 1 = %i0_3, %vi1 < 1 = %i1_3, %vi2 < 4 = %i2_3, %vi3 < 4 = %i3_3, %vi4 < 16 = %i4_3) into %conv_integer_in0 : memref<1x1x4x4x16xi8, "activation"> {
                  %0 = loop.load %arg0[%vi0, %vi1, %vi2, %vi3, %vi4] : memref<1x1x4x4x16xi8> loc(#loc1)
                  loop.yield %0 : i8 loc(#loc1)
                } loc(#loc1)
              } loc(#loc1)
            } loc(#loc1)
          } loc(#loc1)
        } loc(#loc1)
      } loc(#loc1)
      %conv_integer_in1 = loop.alloc "conv_integer_in1" : memref<4x1x2x2x16x16xi8, "weight"> loc(#loc29)
      loop.for %i0_4 < 4 {
        loop.for %i1_4 < 1 {
          loop.for %i2_4 < 2 {
            loop.for %i3_4 < 2 {
              loop.for %i4_4 < 16 {
                loop.for %i5_1 < 16 {
                  loop.stage "conv_integer_in1" (%vi0 < 4 = %i0_4, %vi1 < 1 = %i1_4, %vi2 < 2 = %i2_4, %vi3 < 2 = %i3_4, %vi4 < 16 = %i4_4, %vi5 < 16 = %i5_1) into %conv_integer_in1 : memref<4x1x2x2x16x16xi8, "weight"> {
                    %0 = loop.load %arg1[%vi0, %vi1, %vi2, %vi3, %vi4, %vi5] : memref<4x1x2x2x16x16xi8> loc(#loc1)
                    loop.yield %0 : i8 loc(#loc1)
                  } loc(#loc1)
                } loc(#loc1)
              } loc(#loc1)
            } loc(#loc1)
          } loc(#loc1)
        } loc(#loc1)
      } loc(#loc1)
      loop.for %kh_1 < 2 {
        loop.for %kw_1 < 2 {
          loop.for %ci_1_o < 1 {
            loop.for %n_6 < 1 {
              loop.for %c0_6 < 4 {
                loop.for %h_6 < 3 {
                  loop.for %w_6 < 3 {
                    loop.for %c1_6 < 16 tensorized @npu_matrix {
                      loop.for %ci_1_i < 16 {
                        loop.stage "conv_integer" (%vn < 1 = %n_6, %vc0 < 4 = %c0_6, %vh < 3 = %h_6, %vw < 3 = %w_6, %vc1 < 16 = %c1_6) reduce add (%vkh < 2 = %kh_1, %vkw < 2 = %kw_1, %vci < 16 = %ci_1_o * 16 + %ci_1_i) into %conv_integer : memref<1x4x3x3x16xi32, "accumulator"> {
                          %0 = loop.load %conv_integer_in0[%vn, 0, %vh + %vkh, %vw + %vkw, %vci] : memref<1x1x4x4x16xi8, "activation"> loc(#loc1)
                          %1 = arith.extsi %0 : i8 to i32 loc(#loc1)
                          %2 = loop.load %conv_integer_in1[%vc0, 0, %vkh, %vkw, %vc1, %vci] : memref<4x1x2x2x16x16xi8, "weight"> loc(#loc1)
                          %3 = arith.extsi %2 : i8 to i32 loc(#loc1)
                          %4 = arith.muli %1, %3 : i32 loc(#loc1)
                          loop.yield %4 : i32 loc(#loc1)
                        } loc(#loc1)
                      } loc(#loc1)
                    } loc(#loc1)
                  } loc(#loc1)
                } loc(#loc1)
              } loc(#loc1)
            } loc(#loc1)
          } loc(#loc1)
        } loc(#loc1)
      } loc(#loc1)
      loop.for %n_5 < 1 {
        loop.for %c0_5 < 4 {
          loop.for %h_5 < 3 {
            loop.for %w_5 < 3 {
              loop.for %c1_5 < 16 vectorized {
                loop.stage "requantize" (%vn < 1 = %n_5, %vc0 < 4 = %c0_5, %vh < 3 = %h_5, %vw < 3 = %w_5, %vc1 < 16 = %c1_5) into %requantize : memref<1x4x3x3x16xi8, "activation"> {
                  %0 = loop.load %conv_integer[%vn, %vc0, %vh, %vw, %vc1] : memref<1x4x3x3x16xi32, "accumulator"> loc(#loc29)
                  %1 = loop.load %requantize_in1[%vn, %vc0, 0, 0, %vc1] : memref<1x4x1x1x16xi32, "weight"> loc(#loc29)
                  %c1_i32 = arith.constant 1 : i32 loc(#loc29)
                  %c10_i8 = arith.constant 10 : i8 loc(#loc29)
                  %2 = te.requantize %0, %1, %c1_i32, %c10_i8 {max = 127 : i64, min = 0 : i64, zero_point = 0 : i64} loc(#loc29)
                  loop.yield %2 : i8 loc(#loc29)
                } loc(#loc29)
              } loc(#loc29)
            } loc(#loc29)
          } loc(#loc29)
        } loc(#loc29)
      } loc(#loc29)
      loop.for %n_4 < 1 {
        loop.for %c0_4 < 1 {
          loop.for %h_4 < 6 {
            loop.for %w_4 < 6 {
              loop.for %c1_4 < 16 vectorized {
                loop.stage "interleave" (%vn < 1 = %n_4, %vc0 < 1 = %c0_4, %vh < 6 = %h_4, %vw < 6 = %w_4, %vc1 < 16 = %c1_4) into %interleave_activation : memref<1x1x6x6x16xi8, "activation"> {
                  %0 = loop.load %requantize[%vn, %vc0 * 4 + (%vh mod 2) * 2 + %vw mod 2, %vh floordiv 2, %vw floordiv 2, %vc1] : memref<1x4x3x3x16xi8, "activation"> loc(#loc29)
                  loop.yield %0 : i8 loc(#loc29)
                } loc(#loc29)
              } loc(#loc29)
            } loc(#loc29)
          } loc(#loc29)
        } loc(#loc29)
      } loc(#loc29)
      loop.for %n_3_i < 1 {
        loop.for %c0_3 < 1 {
          loop.for %h_3 < 6 {
            loop.for %w_3 < 6 {
              loop.for %c1_3 < 16 {
                loop.stage "interleave_out" (%vn < 1 = %n_3_o + %n_3_i, %vc0 < 1 = %c0_3, %vh < 6 = %h_3, %vw < 6 = %w_3, %vc1 < 16 = %c1_3) into %arg3 : memref<1x1x6x6x16xi8> {
                  %0 = loop.load %interleave_activation[%vn, %vc0, %vh, %vw, %vc1] : memref<1x1x6x6x16xi8, "activation"> loc(#loc29)
                  loop.yield %0 : i8 loc(#loc29)
                } loc(#loc29)
              } loc(#loc29)
            } loc(#loc29)
          } loc(#loc29)
        } loc(#loc29)
      } loc(#loc29)
    } loc(#loc29)
    return loc(#loc29)
  } loc(#loc29)
  func.func private @max_pool(%arg0: memref<1x1x6x6x16xi8> loc("maxpool20"), %arg1: memref<1x1x3x3x16xi8> {npuc.output} loc("maxpool20")) attributes {npuc.device = "npu", npuc.scheduled} {
    loop.for %n_1_o < 1 {
      %max_pool_activation = loop.alloc "max_pool_activation" : memref<1x1x3x3x16xi8, "activation"> loc(#loc4)
      %max_pool_in0 = loop.alloc "max_pool_in0" : memref<1x1x6x6x16xi8, "activation"> loc(#loc4)
      loop.for %i0_1 < 1 {
        loop.for %i1_1 < 1 {
          loop.for %i2_1 < 6 {
            loop.for %i3_1 < 6 {
              loop.for %i4_1 < 16 {
                loop.stage "max_pool_in0" (%vi0 < 1 = %i0_1, %vi1 < 1 = %i1_1, %vi2 < 6 = %i2_1, %vi3 < 6 = %i3_1, %vi4 < 16 = %i4_1) into %max_pool_in0 : memref<1x1x6x6x16xi8, "activation"> {
                  %0 = loop.load %arg0[%vi0, %vi1, %vi2, %vi3, %vi4] : memref<1x1x6x6x16xi8> loc(#loc4)
                  loop.yield %0 : i8 loc(#loc4)
                } loc(#loc4)
              } loc(#loc4)
            } loc(#loc4)
          } loc(#loc4)
        } loc(#loc4)
      } loc(#loc4)
      loop.for %kh_1 < 2 {
        loop.for %kw_1 < 2 {
          loop.for %n_2 < 1 {
            loop.for %c0_2 < 1 {
              loop.for %h_2 < 3 {
                loop.for %w_2 < 3 {
                  loop.for %c1_2 < 16 vectorized {
                    loop.stage "max_pool" (%vn < 1 = %n_2, %vc0 < 1 = %c0_2, %vh < 3 = %h_2, %vw < 3 = %w_2, %vc1 < 16 = %c1_2) reduce max (%vkh < 2 = %kh_1, %vkw < 2 = %kw_1) into %max_pool_activation : memref<1x1x3x3x16xi8, "activation"> {
                      %0 = loop.load %max_pool_in0[%vn, %vc0, %vh * 2 + %vkh, %vw * 2 + %vkw, %vc1] : memref<1x1x6x6x16xi8, "activation"> loc(#loc4)
                      loop.yield %0 : i8 loc(#loc4)
                    } loc(#loc4)
                  } loc(#loc4)
                } loc(#loc4)
              } loc(#loc4)
            } loc(#loc4)
          } loc(#loc4)
        } loc(#loc4)
      } loc(#loc4)
      loop.for %n_1_i < 1 {
        loop.for %c0_1 < 1 {
          loop.for %h_1 < 3 {
            loop.for %w_1 < 3 {
              loop.for %c1_1 < 16 {
                loop.stage "max_pool_out" (%vn < 1 = %n_1_o + %n_1_i, %vc0 < 1 = %c0_1, %vh < 3 = %h_1, %vw < 3 = %w_1, %vc1 < 16 = %c1_1) into %arg1 : memref<1x1x3x3x16xi8> {
                  %0 = loop.load %max_pool_activation[%vn, %vc0, %vh, %vw, %vc1] : memref<1x1x3x3x16xi8, "activation"> loc(#loc4)
                  loop.yield %0 : i8 loc(#loc4)
                } loc(#loc4)
              } loc(#loc4)
            } loc(#loc4)
          } loc(#loc4)
        } loc(#loc4)
      } loc(#loc4)
    } loc(#loc4)
    return loc(#loc4)
  } loc(#loc4)
  func.func private @relayout_slice(%arg0: memref<1x1x3x3x16xi8> loc("maxpool20"), %arg1: memref<1x8x3x3xi8> {npuc.output} loc("maxpool20")) attributes {npuc.scheduled} {
    loop.for %n_1_c_1 < 8 {
      loop.for %h_1_w_1 < 9 vectorized {
        loop.stage "slice" (%vn < 1 = 0, %vc < 8 = %n_1_c_1, %vh < 3 = %h_1_w_1 floordiv 3, %vw < 3 = %h_1_w_1 mod 3) into %arg1 : memref<1x8x3x3xi8> {
          %0 = loop.load %arg0[%vn, 0, %vh, %vw, %vc] : memref<1x1x3x3x16xi8> loc(#loc4)
          loop.yield %0 : i8 loc(#loc4)
        } loc(#loc4)
      } loc(#loc4)
    } loc(#loc4)
    return loc(#loc4)
  } loc(#loc4)
  func.func @main(%arg0: memref<1x4x6x6xi8> {npuc.name = "q1", npuc.scale = 3.125000e-02 : f64, npuc.zero_point = 0 : i64} loc(unknown), %arg1: memref<1x8x3x3xi8> {npuc.name = "q16", npuc.output, npuc.scale = 6.250000e-02 : f64, npuc.zero_point = 0 : i64} loc(unknown)) {
    %0 = loop.alloc : memref<1x1x4x4x16xi8> loc(#loc1)
    loop.launch @pad_reshape_transpose_reshape_relayout(%arg0, %0) on cpu : memref<1x4x6x6xi8>, memref<1x1x4x4x16xi8> loc(#loc1)
    %weight = loop.constant dense_resource<folded_0> : tensor<4x1x2x2x16x16xi8> loc(#loc1)
    %weight_0 = loop.constant dense<[[[[[-2222, 6431, -82, -6379, -9862, 34850, -879, -22922, -2222, -2222, -2222, -2222, -2222, -2222, -2222, -2222]]], [[[-2222, 6431, -82, -6379, -9862, 34850, -879, -22922, -2222, -2222, -2222, -2222, -2222, -2222, -2222, -2222]]], [[[-2222, 6431, -82, -6379, -9862, 34850, -879, -22922, -2222, -2222, -2222, -2222, -2222, -2222, -2222, -2222]]], [[[-2222, 6431, -82, -6379, -9862, 34850, -879, -22922, -2222, -2222, -2222, -2222, -2222, -2222, -2222, -2222]]]]]> : tensor<1x4x1x1x16xi32> loc(#loc29)
    %1 = loop.alloc : memref<1x1x6x6x16xi8> loc(#loc29)
    loop.launch @conv_integer_requantize_interleave(%0, %weight, %weight_0, %1) on npu {npuc.macs = 10368 : i64} : memref<1x1x4x4x16xi8>, memref<4x1x2x2x16x16xi8>, memref<1x4x1x1x16xi32>, memref<1x1x6x6x16xi8> loc(#loc29)
    %2 = loop.alloc : memref<1x1x3x3x16xi8> loc(#loc4)
    loop.launch @max_pool(%1, %2) on npu : memref<1x1x6x6x16xi8>, memref<1x1x3x3x16xi8> loc(#loc4)
    loop.launch @relayout_slice(%2, %arg1) on cpu : memref<1x1x3x3x16xi8>, memref<1x8x3x3xi8> loc(#loc4)
    return loc(#loc)
  } loc(#loc)
  te.intrinsic @npu_matrix
      parameters (%lane_stride, %depth_stride)
      axes (%lane < 16) reduce add (%depth < 16)
      writes (%C[%c + %lane] : i32 in "accumulator")
      reads (%A[%a + %depth] : i8 in "activation", %W[%w + %lane * %lane_stride + %depth * %depth_stride] : i8 in "weight")
  formula (%0, %1) {
    %2 = arith.extsi %0 : i8 to i32 loc(#loc6)
    %3 = arith.extsi %1 : i8 to i32 loc(#loc7)
    %4 = arith.muli %2, %3 : i32 loc(#loc8)
    te.yield %4 : i32 loc(#loc9)
  } update {
    %c0 = arith.constant 0 : index loc(#loc10)
    %c1 = arith.constant 1 : index loc(#loc11)
    %c16 = arith.constant 16 : index loc(#loc12)
    scf.for %arg0 = %c0 to %c16 step %c1 {
      %0 = arith.addi %c, %arg0 : index loc(#loc14)
      %1 = arith.muli %arg0, %lane_stride : index loc(#loc15)
      %2 = arith.addi %w, %1 : index loc(#loc16)
      scf.for %arg1 = %c0 to %c16 step %c1 {
        %3 = arith.addi %a, %arg1 : index loc(#loc18)
        %4 = arith.muli %arg1, %depth_stride : index loc(#loc19)
        %5 = arith.addi %2, %4 : index loc(#loc20)
        %6 = memref.load %A[%3] : memref<?xi8> loc(#loc21)
        %7 = memref.load %W[%5] : memref<?xi8> loc(#loc22)
        %8 = arith.extsi %6 : i8 to i32 loc(#loc23)
        %9 = arith.extsi %7 : i8 to i32 loc(#loc24)
        %10 = arith.muli %8, %9 : i32 loc(#loc25)
        %11 = memref.load %C[%0] : memref<?xi32> loc(#loc26)
        %12 = arith.addi %11, %10 : i32 loc(#loc27)
        memref.store %12, %C[%0] : memref<?xi32> loc(#loc28)
      } loc(#loc17)
    } loc(#loc13)
  } loc(#loc5)
} loc(#loc)
#loc5 = loc("npu_matrix":1:1)
#loc6 = loc("npu_matrix":7:13)
#loc7 = loc("npu_matrix":8:13)
#loc8 = loc("npu_matrix":9:14)
#loc9 = loc("npu_matrix":10:3)
#loc10 = loc("npu_matrix":12:11)
#loc11 = loc("npu_matrix":13:10)
#loc12 = loc("npu_matrix":14:11)
#loc13 = loc("npu_matrix":15:3)
#loc14 = loc("npu_matrix":16:15)
#loc15 = loc("npu_matrix":17:15)
#loc16 = loc("npu_matrix":18:18)
#loc17 = loc("npu_matrix":19:5)
#loc18 = loc("npu_matrix":20:15)
#loc19 = loc("npu_matrix":21:14)
#loc20 = loc("npu_matrix":22:15)
#loc21 = loc("npu_matrix":23:12)
#loc22 = loc("npu_matrix":24:12)
#loc23 = loc("npu_matrix":25:17)
#loc24 = loc("npu_matrix":26:17)
#loc25 = loc("npu_matrix":27:18)
#loc26 = loc("npu_matrix":28:17)
#loc27 = loc("npu_matrix":29:16)
#loc28 = loc("npu_matrix":30:7)

{-#
  dialect_resources: {
    builtin: {
      folded_0: "0x01000000B2FFEC7272845541BA49EAC86EAFA13A5F835D95A604DE63D3BB4DA30928A66EAE1D876D42A6666D1F91D8B90F42C5BDA09FC94D4F8FF4C953207523188671A5708B524A829A9C94733371498FFAEEEE3146CF7B61AA22D890AE61C57510763F10A42B8CE564130F480605CE12F20B4577D1B0DC136B62760E3EAD2E39C5D1E500000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000008C001E00F500E80093003C009D0078009E007B007800E20064006C00F1003100000038000300C4002600EE00C200B500470016000F00F3003500DE00590051001700EA00DD00C2002200A000E100D0008200C50002001200C5004F006C0020009A003600690035004000960081003D004C002C001A009600D000E30096007A000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000D97E0000FFEB00003F3600006D2B00005375000052BA000078C400008A500000CF84000090FE00005F77000063B700005B0D0000E9FD0000950D0000E88A00005C54000027060000895D0000FDFD0000025C00007E3C0000C62A00005C7F000052AA0000143E0000067B00007A07000014B10000920000006E9000005FBB000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001A000000070000006C00000077000000DC000000FA000000ED0000003B0000009700000057000000A4000000B90000004300000051000000BB000000680000009D000000C6000000E80000007900000023000000D000000006000000BF0000002E000000B1000000890000001700000028000000FF00000035000000F8000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000B200EC0072005500BA00EA006E00A1005F005D00A600DE00D3004D000900A600AE008700420066001F00D8000F00C500A000C9004F00F40053007500180071007000520082009C00730071008F00EE003100CF0061002200900061007500760010002B00E50013004800050012000B007700B000130062000E00AD003900D10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000FF8C721E84F541E84993C83CAF9D3A78839E957B047863E2BB64A36C28F16E311D006D38A6036DC49126B9EE42C2BDB59F474D168F0FC9F3203523DE8659A5518B174AEA9ADD94C2332249A0FAE1EED046827BC5AA02D812AEC5C54F106C3F20A49A8C3664690F350640CE96F281453DD14CDC2C6B1A76963ED02EE3C596E57A000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000D9000000FF0000003F0000006D0000005300000052000000780000008A000000CF000000900000005F000000630000005B000000E900000095000000E80000005C0000002700000089000000FD000000020000007E000000C60000005C0000005200000014000000060000007A00000014000000920000006E0000005F000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000007E1A0000EB070000366C00002B77000075DC0000BAFA0000C4ED0000503B000084970000FE57000077A40000B7B900000D430000FD5100000DBB00008A680000549D000006C600005DE80000FD7900005C2300003CD000002A0600007FBF0000AA2E00003EB100007B89000007170000B128000000FF000090350000BBF8000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000B2FF000072840000BA4900006EAF00005F830000A6040000D3BB000009280000AE1D000042A600001F9100000F420000A09F00004F8F00005320000018860000708B0000829A0000733300008FFA00003146000061AA000090AE00007510000010A40000E56400004806000012F2000077D10000136B00000E3E000039C5000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000008C000000F5000000930000009D0000009E0000007800000064000000F1000000000000000300000026000000C2000000470000000F000000350000005900000017000000DD00000022000000E10000008200000002000000C50000006C0000009A0000006900000040000000810000004C0000001A000000D000000096000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000EC72D97E5541FFEBEAC83F36A13A6D2B5D955375DE6352BA4DA378C4A66E8A50876DCF84666D90FED8B95F77C5BD63B7C94D5B0DF4C9E9FD7523950D71A5E88A524A5C549C9427067149895DEEEEFDFDCF7B025C22D87E3C61C5C62A763F5C7F2B8C52AA130F143E05CE067B0B457A07B0DC14B162769200AD2E6E90D1E55FBB00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001E001A00E80007003C006C00780077007B00DC00E200FA006C00ED0031003B0038009700C4005700EE00A400B500B90016004300F3005100DE00BB0051006800EA009D00C200C600A000E800D0007900C50023001200D0004F0006002000BF0036002E003500B100960089003D0017002C0028009600FF00E30035007A00F8000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000B200000072000000BA0000006E0000005F000000A6000000D300000009000000AE000000420000001F0000000F000000A00000004F00000053000000180000007000000082000000730000008F0000003100000061000000900000007500000010000000E5000000480000001200000077000000130000000E0000003900000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000FF8C000084F5000049930000AF9D0000839E000004780000BB64000028F100001D000000A60300009126000042C200009F4700008F0F000020350000865900008B1700009ADD000033220000FAE1000046820000AA020000AEC50000106C0000A49A00006469000006400000F2810000D14C00006B1A00003ED00000C596000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000EC00D9005500FF00EA003F00A1006D005D005300DE0052004D007800A6008A008700CF0066009000D8005F00C5006300C9005B00F400E900750095007100E80052005C009C00270071008900EE00FD00CF00020022007E006100C60076005C002B00520013001400050006000B007A00B000140062009200AD006E00D1005F0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000721E7E1A41E8EB07C83C366C3A782B77957B75DC63E2BAFAA36CC4ED6E31503B6D3884976DC4FE57B9EE77A4BDB5B7B94D160D43C9F3FD5123DE0DBBA5518A684AEA549D94C206C649A05DE8EED0FD797BC55C23D8123CD0C54F2A063F207FBF8C36AA2E0F353EB1CE967B89453D0717DC2CB128769600FF2EE39035E57ABBF80000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
#-}
