// C = A B on the NPU, with every copy spelled out. See docs/npu/explicit.md.
func.func @main(%A: memref<64x64xi8>,                 // buffer 0
                %B: memref<64x64xi8>,                 // buffer 1
                %C: memref<64x64xi32> {npuc.output})  // buffer 2
    attributes {npuc.stream} {
  %a = npu.alloc "a" : memref<64x64xi8, "activation">    // buffer 3
  %b = npu.alloc "b" : memref<64x64xi8, "weight">        // buffer 4
  %c = npu.alloc "c" : memref<64x64xi32, "accumulator">  // buffer 5
  return
}

schedule.script @main {
  schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 3, bytes = 4096}
  schedule.npu_copy {direction = "dram_to_sram", source = 1, destination = 4, bytes = 4096}
  schedule.npu_matmul {a = 3, b = 4, c = 5, m = 64, n = 64, k = 64}
  schedule.npu_copy {direction = "sram_to_dram", source = 5, destination = 2, bytes = 16384}
}
