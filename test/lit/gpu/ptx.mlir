// RUN: npu-compile %s --target cuda --emit asm -o - | FileCheck %s --implicit-check-not=.local
// RUN: npu-compile %s --target cuda --emit llvm -o - | FileCheck %s --check-prefix=LLVM
// RUN: npu-compile %s --target cuda --set architecture=sm_90 --emit asm -o - | FileCheck %s --check-prefix=NEWER
// RUN: not npu-compile %s --target cuda --set architecture=sm_81 --emit asm -o - 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK: .version 7.0
// CHECK-NEXT: .target sm_80
// NEWER: .version 7.8
// NEWER-NEXT: .target sm_90
// UNKNOWN: architecture is 'sm_81', which LLVM does not know

// CHECK-LABEL: .entry vectors_0(
// CHECK: .reqntid 32, 2, 1
// CHECK: ld.global.nc.v4.b32
// CHECK: st.shared.v4.b32
// CHECK: bar.sync 0
// CHECK: ld.shared.b32
// CHECK: st.global.b32
// What a barrier orders must not be called free of aliases.
// LLVM: define ptx_kernel void @vectors_0(ptr noalias readonly align 64 %0, ptr align 64 %1)
func.func private @vectors(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%bx < 2, %by < 1, %bz < 1) threads (%tx < 32, %ty < 2, %tz < 1) {
    %s = loop.alloc in shared at 0 : memref<256xf32, "shared">
    loop.for %v < 4 vectorized {
      %x = loop.load %A[%bx * 256 + %ty * 128 + %tx * 4 + %v] : memref<512xf32>
      loop.store %x, %s[%ty * 128 + %tx * 4 + %v] : memref<256xf32, "shared">
    }
    loop.barrier
    %y = loop.load %s[255 - %ty * 32 - %tx] : memref<256xf32, "shared">
    loop.store %y, %C[%bx * 64 + %ty * 32 + %tx] : memref<512xf32>
  }
  return
}

// CHECK-LABEL: .entry unaligned_0(
// CHECK-NOT: ld.global.nc.v
// CHECK: ld.global.nc.b32
// CHECK-NOT: ld.global.nc.v
// CHECK: st.global.v4.b32
// LLVM: define ptx_kernel void @unaligned_0(ptr noalias readonly align 64 %0, ptr noalias align 64 %1)
func.func private @unaligned(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    loop.for %v < 4 vectorized {
      %x = loop.load %A[%tx * 5 + %v] : memref<512xf32>
      loop.store %x, %C[%tx * 4 + %v] : memref<512xf32>
    }
  }
  return
}

// The sums stay in registers, the counter has 32 bits, and only a marked product is fused.
// CHECK-LABEL: .entry sums_0(
// CHECK: fma.rn.f32
// CHECK: setp.{{.*}}32
// CHECK: shfl.sync.bfly.b32 {{.*}}, 16, 31, -1
// CHECK: mul.rn.f32
// CHECK: add.rn.f32
func.func private @sums(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  %zero = arith.constant 0.0 : f32
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %sums = loop.alloc : memref<2xf32, "local">
    loop.for %i < 2 {
      loop.store %zero, %sums[%i] : memref<2xf32, "local">
    }
    loop.for %k < 400 {
      loop.for %i < 2 {
        %x = loop.load %A[%tx + %k + %i] : memref<512xf32>
        %before = loop.load %sums[%i] : memref<2xf32, "local">
        %square = arith.mulf %x, %x fastmath<contract> : f32
        %after = arith.addf %before, %square fastmath<contract> : f32
        loop.store %after, %sums[%i] : memref<2xf32, "local">
      }
    }
    %first = loop.load %sums[0] : memref<2xf32, "local">
    %second = loop.load %sums[1] : memref<2xf32, "local">
    %other = loop.shuffle %first xor 16 : f32
    %product = arith.mulf %other, %second : f32
    %total = arith.addf %product, %first : f32
    loop.store %total, %C[%tx] : memref<512xf32>
  }
  return
}

// A position that outgrows 32 bits, and a shuffle of 64.
// CHECK-LABEL: .entry wide_0(
// CHECK: {{mul.lo|mad.lo}}.s64 {{.*}}, 24000000000
// CHECK-COUNT-2: shfl.sync.bfly.b32
func.func private @wide(%A: memref<96000000000xf64>, %C: memref<32xf64> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %x = loop.load %A[%tx * 3000000000] : memref<96000000000xf64>
    %y = loop.shuffle %x xor 1 : f64
    loop.store %y, %C[%tx] : memref<32xf64>
  }
  return
}

func.func @main(%x: memref<512xf32>, %large: memref<96000000000xf64>,
                %y: memref<512xf32> {npuc.output}, %z: memref<32xf64> {npuc.output}) {
  loop.launch @vectors(%x, %y) on gpu : memref<512xf32>, memref<512xf32>
  loop.launch @unaligned(%x, %y) on gpu : memref<512xf32>, memref<512xf32>
  loop.launch @sums(%x, %y) on gpu : memref<512xf32>, memref<512xf32>
  loop.launch @wide(%large, %z) on gpu : memref<96000000000xf64>, memref<32xf64>
  return
}
