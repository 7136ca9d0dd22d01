// RUN: npu-opt %s --npu-allocate --split-input-file --verify-diagnostics

!big = memref<40000xi8, "accumulator">
module attributes {npuc.target = "npu"} {
  func.func private @f() attributes {npuc.stream} {
    // expected-error @below {{layer 'conv' does not fit in SRAM: there is no room for 'b' (40000 bytes) beside 'a' (40000), and the machine's sram.accumulator_bytes is 65536}}
    npu.layer "conv"
    %a = npu.alloc "a" : !big
    %b = npu.alloc "b" : !big
    npu.vector copy i8 %a[0], i8 %b[0] width 1 : !big, !big
    return
  }
}

// -----

!big = memref<40000xi8, "accumulator">
module attributes {npuc.target = "npu"} {
  // expected-error @below {{a stream with its own tokens reuses no address unasked}}
  func.func private @f() attributes {npuc.stream} {
    %a = npu.alloc "a" : !big
    %b = npu.alloc "b" : !big
    npu.vector fill i8 %a[0], 0 width 1 : !big
    npu.vector fill i8 %b[0], 0 width 1 : !big
    npu.push vector -> store
    return
  }
}

// -----

module attributes {npuc.target = "x86-64-v3"} {
  // expected-error @below {{is a stream, but the target 'x86-64-v3' is no NPU}}
  func.func private @f() attributes {npuc.stream} {
    return
  }
}
