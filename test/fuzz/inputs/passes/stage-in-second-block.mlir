// loop-default-schedule
func.func  @f(%x: memref<8xf32>, %y: memref<8xf32> {npuc.output})  {
cf.br ^a
^a:
loop.for %i < 8 {
loop.stage "s" (%v < 8 = %i) into %y : memref<8xf32> {
%a = loop.load %x[%v] : memref<8xf32>
loop.yield %a : f32
}
}
return
}
