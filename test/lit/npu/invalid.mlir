// RUN: npu-opt %s --split-input-file --verify-diagnostics

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{its destination must be in SRAM, not in DRAM}}
    npu.load %y[0], %x[0] width 4 : !d, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    // expected-error @below {{its source must be in DRAM, not in weight}}
    npu.load %a[0], %w[0] width 4 : !a, !w
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    // expected-error @below {{its destination must be in DRAM, not in weight}}
    npu.store %w[0], %a[0] width 4 : !w, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{may write only an 'npu.alloc' or an argument marked}}
    npu.store %x[0], %a[0] width 4 : !d, !a
    return
  }
}

// -----

!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    // expected-error @below {{its activations must be in activation, not in weight}}
    npu.matmul %c[0], %w[0], %w[0] row_stride 16 : !c, !w, !w
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{its first source must be in SRAM, not in DRAM}}
    npu.vector copy i8 %a[0], i8 %x[0] width 4 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{needs 257 bytes for its source, but argument 0 has 256}}
    npu.load %a[0], %x[1] by [128] loops [2] width 128 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{needs 257 bytes for its destination, but 'a' has 256}}
    npu.load %a[0] by [128], %x[0] loops [1] width 128 pad [1, 0] [0, 1] with 0 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    // expected-error @below {{needs 496 bytes for its weights, but 'w' has 256}}
    npu.matmul %c[0], %a[0], %w[0] row_stride 32 : !c, !a, !w
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    // expected-error @below {{needs 260 bytes for its destination}}
    npu.vector fill i32 %c[0], 0 width 65 : !c
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    // expected-error @below {{needs 257 bytes for its second source}}
    npu.vector lookup i8 %a[0], i8 %a[0], i8 %w[1] width 4 : !a, !a, !w
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{needs 9223372036854775807 bytes}}
    npu.load %a[0] by [4611686018427387904], %x[0] loops [5] width 1 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{the offset and the strides of its source may not be negative}}
    npu.load %a[0], %x[8] by [-1] loops [2] width 1 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    // expected-error @below {{the offset and the strides of its accumulators must be multiples of 64}}
    npu.matmul %c[16], %a[0], %w[0] row_stride 16 : !c, !a, !w
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    // expected-error @below {{of its activations must be multiples of 16}}
    npu.matmul %c[0], %a[0] by [8], %w[0] loops [2] row_stride 16 : !c, !a, !w
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    %w = npu.alloc "w" : !w
    %c = npu.alloc "c" : !c
    // expected-error @below {{of its weights must be multiples of 16}}
    npu.matmul %c[0], %a[0], %w[0] row_stride 8 : !c, !a, !w
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    // expected-error @below {{of its destination must be multiples of 4}}
    npu.vector fill i32 %c[2], 0 width 1 : !c
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{its address must be a multiple of 64}}
    %b = npu.alloc at 32 : !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{its address must be between 0 and 2^40}}
    %b = npu.alloc at -64 : !a
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{needs 65728 bytes, but the machine's sram.accumulator_bytes is 65536}}
    %b = npu.alloc at 65472 : !c
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{has the scope 'local'}}
    %b = npu.alloc : memref<4xi8, "local">
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{takes a list of at most 2 loops}}
    npu.load %a[0], %x[0] loops [1, 1, 1] width 1 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{each loop must have between 1 and}}
    npu.store %y[0], %a[0] loops [0] width 1 : !d, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{its width must be between 1 and}}
    npu.store %y[0], %a[0] width 0 : !d, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{may pad each loop and the width}}
    npu.load %a[0], %x[0] width 1 pad [-1] [0] with 0 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{operand 0 has 2 strides for 1 loops}}
    npu.load %a[0] by [1, 1], %x[0] loops [2] width 1 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{padding has a count for each loop and one for the width}}
    npu.load %a[0], %x[0] loops [2] width 1 pad [1] [1] with 0 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{200 does not fit in 8 bits}}
    npu.load %a[0], %x[0] width 1 pad [1] [1] with 200 : !a, !d
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{there is no vector op 'divide'}}
    npu.vector divide i8 %a[0], 1, 2 width 1 : !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{the elements of a vector op are i8 or i32}}
    npu.vector fill f32 %a[0], 1 width 1 : !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{add takes 2 sources, but has 1}}
    npu.vector add i8 %a[0], 1 width 1 : !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{its destination must be a buffer, and not broadcast}}
    npu.vector fill broadcast i8 %a[0], 1 width 1 : !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{fill takes an immediate}}
    npu.vector fill i8 %a[0], i8 %a[0] width 1 : !a, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{the table of a lookup must be a buffer of i8}}
    npu.vector lookup i8 %a[0], i8 %a[0], 3 width 1 : !a, !a
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    // expected-error @below {{requantize must write i8 to activation}}
    npu.vector requantize i8 %c[0], 1, 2, 3, 4 width 1 zero_point 0 min 0 max 1 : !c
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %a = npu.alloc "a" : !a
    // expected-error @below {{a least and a greatest result in that order}}
    npu.vector requantize i8 %a[0], 1, 2, 3, 4 width 1 zero_point 0 min 2 max 1 : !a
    return
  }
}

// -----

!c = memref<256xi8, "accumulator">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    %c = npu.alloc "c" : !c
    // expected-error @below {{narrows its source, which only VTA does}}
    npu.store %y[0], i32 %c[0] width 16 : !d, !c
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{its 'places' do not describe its operands}}
    "npu.load"(%x, %x) {loops = array<i64>, places = array<i64: 1>, width = 1} : (!d, !d) -> ()
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{must join two of the engines}}
    npu.push load -> load
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "vta"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{uses a queue that VTA lacks}}
    npu.pop store -> load
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    // expected-error @below {{its multiply-adds must be between}}
    npu.layer "l" macs -1
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    npu.layer "l"
    // expected-error @below {{cannot be in a stream}}
    %zero = arith.constant 0 : i8
    return
  }
}

// -----

!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    npu.layer "l"
    // expected-error @below {{must be the whole body of its stream}}
    npu.encoded dense<1> : tensor<1xi8>
    return
  }
}

// -----

!a = memref<256xi8, "activation">
module attributes {npuc.target = "npu"} {
  // expected-error @below {{argument 0 of a stream is in DRAM, so it has no scope}}
  func.func private @f(%x: !a) attributes {npuc.stream} {
    npu.layer "l"
    return
  }
}

// -----

func.func private @f() {
  // expected-error @below {{must be directly inside a function marked}}
  npu.layer "l"
  return
}
