// convert-loop-to-scf
func.func  @f(%x: memref<8xf32>, %y: memref<8xf32> {npuc.output})  {
cf.br ^a
^a:
return
}
