"""A small program with hand-written streams, whose counts do not depend on the compiler's choices.

The stream multiplies 8x16 by 16x16 in its first layer, and sums 16 such products in its second. The
second needs no result of the first, so the two overlap.
"""

import numpy as np

HOSTILE_NAME = "<script>alert('&\"')</script>"
WEIGHTS = (np.arange(256).reshape(16, 16) % 23 - 11).astype(np.int8)
INPUT = (np.arange(128).reshape(8, 16) * 5 - 100).astype(np.int8)
PRODUCT = INPUT.astype(np.int32) @ WEIGHTS.astype(np.int32)

TWO_LAYERS = """
!x = memref<8x16xi8>
!k = memref<16x16xi8>
!y = memref<8x16xi32>
!a = memref<128xi8, "activation">
!w = memref<256xi8, "weight">
!c = memref<128xi32, "accumulator">
module attributes {npuc.target = "npu"} {
  func.func private @both(%x: !x, %k: !k, %y: !y {npuc.output}, %z: !y {npuc.output})
      attributes {npuc.stream} {
    npu.layer "first" macs 2048 loc("NAME")
    %a = npu.alloc : !a
    %w = npu.alloc : !w
    %c = npu.alloc : !c
    %d = npu.alloc : !c
    npu.load %a[0], %x[0] width 128 : !a, !x
    npu.load %w[0], %k[0] width 256 : !w, !k
    npu.matmul overwrite %c[0] by [64], %a[0] by [16], %w[0] loops [8] row_stride 16 : !c, !a, !w
    npu.store %y[0], %c[0] width 512 : !y, !c
    npu.layer "second" macs 32768 loc("again")
    npu.matmul overwrite %d[0] by [0, 64], %a[0] by [0, 16], %w[0] loops [16, 8] row_stride 16
        : !c, !a, !w
    npu.store %z[0], %d[0] width 512 : !y, !c
    return
  }
  func.func @main(%x: !x, %y: !y {npuc.output}, %z: !y {npuc.output}) {
    %k = loop.constant dense<WEIGHTS> : !k
    loop.launch @both(%x, %k, %y, %z) on npu : !x, !k, !y, !y
    return
  }
}
""".replace("WEIGHTS", str(WEIGHTS.tolist())).replace("NAME", HOSTILE_NAME.replace('"', '\\"'))
