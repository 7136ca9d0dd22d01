// RUN: npu-opt %s --loop-apply-schedule --split-input-file --verify-diagnostics

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{there is no direction 'up'}}
    schedule.npu_copy {direction = "up", source = 0, destination = 2, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{destination: there is no buffer 5; @f has 5, numbered from 0}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 5, bytes = 2}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{source: there is no buffer -1}}
    schedule.npu_copy {direction = "dram_to_sram", source = -1, destination = 2, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{source: buffer 2 is in activation, but must be in dram}}
    schedule.npu_copy {direction = "dram_to_sram", source = 2, destination = 3, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    return
  }
  schedule.script @f {
    // expected-error @below {{source: buffer 0 is in dram, but must be in SRAM}}
    schedule.npu_copy {direction = "sram_to_dram", source = 0, destination = 1, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{source: needs 129 bytes, but buffer 0 has 128}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 2, bytes = 129}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{destination: needs 257 bytes, but buffer 2 has 256}}
    schedule.npu_copy {direction = "dram_to_sram", source = 1, destination = 2, bytes = 257}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{bytes is 0, but must be between 1 and}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 2, bytes = 0}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{destination: buffer 0 is an argument that is not marked}}
    schedule.npu_copy {direction = "sram_to_dram", source = 2, destination = 0, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    return
  }
  schedule.script @f {
    // expected-error @below {{needs the attribute 'bytes'}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{a: buffer 3 is in weight, but must be in activation}}
    schedule.npu_matmul {a = 3, b = 3, c = 4, m = 1, n = 16, k = 16}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{b: buffer 0 is in dram, but must be in weight}}
    schedule.npu_matmul {a = 2, b = 0, c = 4, m = 1, n = 16, k = 16}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{b: needs 512 bytes, but buffer 3 has 256}}
    schedule.npu_matmul {a = 2, b = 3, c = 4, m = 1, n = 16, k = 32}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{c: needs 320 bytes, but buffer 4 has 256}}
    schedule.npu_matmul {a = 2, b = 3, c = 4, m = 5, n = 16, k = 16}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{m is -1, but must be between}}
    schedule.npu_matmul {a = 2, b = 3, c = 4, m = -1, n = 16, k = 16}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{n and k must be multiples of the machine's matrix.size, 16, but are 16 and 10}}
    schedule.npu_matmul {a = 2, b = 3, c = 4, m = 1, n = 16, k = 10}
  }
}

// -----

module attributes {npuc.target = "vta"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{cannot run on VTA}}
    schedule.npu_matmul {a = 2, b = 3, c = 4, m = 1, n = 16, k = 16}
  }
}

// -----

module attributes {npuc.target = "host"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    return
  }
  schedule.script @f {
    // expected-error @below {{needs a target that is an NPU}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 2, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) {
    return
  }
  schedule.script @f {
    // expected-error @below {{adds to a stream, but @f is not marked}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 1, bytes = 1}
  }
}

// -----

module attributes {npuc.target = "npu"} {
  func.func @f(%x: memref<128xi8>, %y: memref<512xi8> {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc : memref<256xi8, "activation">
    %b = npu.alloc : memref<256xi8, "weight">
    %c = npu.alloc : memref<256xi8, "accumulator">
    npu.push load -> matrix
    return
  }
  schedule.script @f {
    // expected-error @below {{whose tokens are already placed}}
    schedule.npu_copy {direction = "dram_to_sram", source = 0, destination = 2, bytes = 1}
  }
}
