// y = max(x, 0), written in the npu dialect. See docs/npu/explicit.md.
!tile = memref<1024xi8, "activation">
!tensor = memref<2048xi8>

func.func @main(%x: !tensor, %y: !tensor {npuc.output}) attributes {npuc.stream} {
  npu.layer "relu"
  // With two buffers, the second half is loaded while the first is computed.
  %even = npu.alloc "even" : !tile
  %odd = npu.alloc "odd" : !tile
  npu.load %even[0], %x[0] width 1024 : !tile, !tensor
  npu.load %odd[0], %x[1024] width 1024 : !tile, !tensor
  npu.vector max i8 %even[0], i8 %even[0], 0 width 1024 : !tile, !tile
  npu.vector max i8 %odd[0], i8 %odd[0], 0 width 1024 : !tile, !tile
  npu.store %y[0], %even[0] width 1024 : !tensor, !tile
  npu.store %y[1024], %odd[0] width 1024 : !tensor, !tile
  return
}
