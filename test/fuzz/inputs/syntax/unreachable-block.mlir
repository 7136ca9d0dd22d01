func.func  @f(%x: memref<8xf32>, %y: memref<8xf32> {npuc.output}, %c: i1)  {
return
^a:
%z = arith.select %c, %z, %x : memref<8xf32>
loop.for %i < 8 {
loop.stage "s" (%v < 8 = %i) into %y : memref<8xf32> {
%a = loop.load %z[%v] : memref<8xf32>
loop.yield %a : f32
}
}
return
}
