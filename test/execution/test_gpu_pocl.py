"""PoCL 3.1 miscompiles this kernel if it knows that the branch around the loops is uniform."""

from gpu_harness import OPENCL

from harness import assert_all_close, random_array

COLUMN_SUMS = """
func.func @main(%W: memref<401x40xf32>, %Y: memref<40xf32> {npuc.output}) {
  %zero = arith.constant 0.0 : f32
  loop.grid blocks (%b < 3, %by < 1, %bz < 1) threads (%x < 16, %y < 2, %z < 1) {
    %s = loop.alloc in shared at 0 : memref<2x16xf32, "shared">
    %r = loop.alloc : memref<1xf32, "local">
    loop.if %b < 2 {
      loop.store %zero, %r[0] : memref<1xf32, "local">
    } else {
      loop.if %b * 16 + %x < 40 {
        loop.store %zero, %r[0] : memref<1xf32, "local">
      }
    }
    loop.if %b < 2 {
      loop.for %k < 200 {
        %w = loop.load %W[%k * 2 + %y, %b * 16 + %x] : memref<401x40xf32>
        %t = loop.load %r[0] : memref<1xf32, "local">
        %u = arith.addf %t, %w : f32
        loop.store %u, %r[0] : memref<1xf32, "local">
      }
      loop.if %y < 1 {
        %w = loop.load %W[400, %b * 16 + %x] : memref<401x40xf32>
        %t = loop.load %r[0] : memref<1xf32, "local">
        %u = arith.addf %t, %w : f32
        loop.store %u, %r[0] : memref<1xf32, "local">
      }
    } else {
      loop.for %k < 200 {
        loop.if %b * 16 + %x < 40 {
          %w = loop.load %W[%k * 2 + %y, %b * 16 + %x] : memref<401x40xf32>
          %t = loop.load %r[0] : memref<1xf32, "local">
          %u = arith.addf %t, %w : f32
          loop.store %u, %r[0] : memref<1xf32, "local">
        }
      }
    }
    loop.if %b < 2 {
      %sum = loop.load %r[0] : memref<1xf32, "local">
      loop.store %sum, %s[%y, %x] : memref<2x16xf32, "shared">
    } else {
      loop.if %b * 16 + %x < 40 {
        %sum = loop.load %r[0] : memref<1xf32, "local">
        loop.store %sum, %s[%y, %x] : memref<2x16xf32, "shared">
      }
    }
    loop.barrier
    loop.if %y < 1, %b * 16 + %x < 40 {
      %p = loop.load %s[0, %x] : memref<2x16xf32, "shared">
      %q = loop.load %s[1, %x] : memref<2x16xf32, "shared">
      %t = arith.addf %p, %q : f32
      loop.store %t, %Y[%b * 16 + %x] : memref<40xf32>
    }
  }
  return
}
"""


def test_loops_under_a_condition_on_the_block_before_a_barrier(npuc):
    w = random_array(401, 40)
    # The last block leaves out the last row.
    expected = w[:400].sum(axis=0)
    expected[:32] += w[400, :32]
    assert_all_close(npuc.run(npuc.compile(COLUMN_SUMS, *OPENCL), [w]), [expected])
