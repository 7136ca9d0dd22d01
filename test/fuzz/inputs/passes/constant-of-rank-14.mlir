// lower-to-llvm
func.func private @k(%a: f32, %b: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>) -> f32 {
return %a : f32
}
func.func  @f(%x: tensor<8xf32>) -> tensor<8xf32> {
%c = arith.constant 1.0 : f32
%d = arith.constant dense<1> : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>
%e = call @k(%c, %d) : (f32, tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>) -> f32
%y = graph.neg %x : tensor<8xf32>
return %y : tensor<8xf32>
}
