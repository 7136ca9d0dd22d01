// RUN: npu-opt %s --split-input-file --verify-diagnostics --npu-legalize

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot multiply by 3: it needs scales that are powers of two}}
    npu.vector multiply i32 %c[0], i32 %c[0], 3 width 16 : !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    %y = npu.alloc : !c
    // expected-error @+1 {{VTA cannot multiply by 1500: it needs scales that are powers of two}}
    npu.vector requantize i8 %y[0], i32 %c[0], 0, 1500, 20
        width 16 zero_point 0 min -128 max 127 : !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    %y = npu.alloc : !c
    // expected-error @+1 {{VTA cannot requantize by a multiplier or a shift that is not a constant}}
    npu.vector requantize i8 %y[0], i32 %c[0], 0, 1, i32 %c[64]
        width 16 zero_point 0 min -128 max 127 : !c, !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    %y = npu.alloc : !c
    // expected-error @+1 {{VTA cannot subtract with a tensor as its second operand}}
    npu.vector subtract i32 %c[0], i32 %c[0], i32 %y[0] width 16 : !c, !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    %y = npu.alloc : !c
    // expected-error @+1 {{VTA cannot do the vector op 'lookup'}}
    npu.vector lookup i8 %y[0], i8 %y[0], i8 %c[0] width 16 : !c, !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot compute on rows of 5 elements}}
    npu.vector fill i32 %c[0], 1 width 5 : !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    %y = npu.alloc : !c
    // expected-error @+1 {{VTA cannot address less than a whole row}}
    npu.vector add i32 %c[0], i32 %c[0], broadcast i32 %y[0] width 16 : !c, !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot compute a result that overlaps a source}}
    npu.vector copy i32 %c[64], i32 %c[0] width 32 : !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot reduce with 'shift'}}
    npu.vector shift i32 %c[0], i32 %c[0], 20 loops [2] width 16 : !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f() attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot treat 32-bit accumulators as bytes}}
    npu.vector copy i32 %c[0], i8 %c[64] width 16 : !c, !c
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
module attributes {npuc.target = "vta"} {
  func.func private @f(%Y: memref<16xi8> {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc : !c
    // expected-error @+1 {{VTA cannot move these bytes, only whole tiles of 16}}
    npu.store %Y[0], %c[0] width 8 : memref<16xi8>, !c
    return
  }
}
