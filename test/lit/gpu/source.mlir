// RUN: npu-compile %s --target opencl --emit source -o - | FileCheck %s --check-prefixes=CHECK,OPENCL --implicit-check-not=double
// RUN: npu-compile %s --target cuda --emit source -o - | FileCheck %s --check-prefixes=CHECK,CUDA
// RUN: npu-compile %s --target metal --emit source -o - | FileCheck %s --check-prefixes=CHECK,METAL
// RUN: npu-opt %s --convert-loop-to-llvm=target=opencl | FileCheck %s --check-prefix=ENCODED --implicit-check-not=loop.

// ENCODED: @npuc_manifest("{{.*}}void vectors_0(

// OPENCL: #pragma OPENCL FP_CONTRACT OFF
// METAL: #pragma METAL fp contract(off)
// CHECK-DAG: typedef float __attribute__((may_alias)) npuc_any_float;
// CHECK-DAG: int npuc_floordiv32(int a, int b)

// CHECK: // Blocks: 2. Threads in each: 32x2. Shared memory: 1024 bytes.
// CHECK-NEXT: // Nodes: first, second
// OPENCL-NEXT: __kernel __attribute__((reqd_work_group_size(32, 2, 1)))
// CUDA-NEXT: extern "C" __global__ __launch_bounds__(64)
// CHECK: void vectors_0(
// What a barrier orders is not restricted.
// OPENCL-NEXT: __global const float *restrict x, ulong x_offset,
// OPENCL-NEXT: __global float *y, ulong y_offset) {
// OPENCL-NEXT: x += x_offset / 4;
// CUDA-NEXT: const float *__restrict__ x,
// CUDA-NEXT: float *y) {
// METAL-NEXT: device const float *x {{\[\[}}buffer(0)]],
// OPENCL: __local float *tile = (__local float *)npuc_shared;
// CUDA: extern __shared__ __align__(16) unsigned char npuc_shared[];
// CHECK: float4 x_0 = *({{.*}}const float4 *)&x[bx * 256 + ty * 128 + tx * 4];
// OPENCL-NEXT: *(__local float4 *)&tile[{{.*}}] = x_0 * x_0;
// METAL-NEXT: *(threadgroup float4 *)&tile[{{.*}}] = x_0 * x_0;
// CUDA: make_float4(__fmul_rn(x_0.x, x_0.x),
// OPENCL-NEXT: barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
// CUDA: __syncthreads();
// METAL-NEXT: threadgroup_barrier(
// These addresses are not aligned.
// OPENCL: vload4(0, &tile[tx * 5])
// CUDA: make_float4(tile[tx * 5], tile[tx * 5 + 1], tile[tx * 5 + 2], tile[tx * 5 + 3])
// METAL: float4(*(threadgroup const packed_float4 *)&tile[tx * 5])
func.func private @vectors(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%bx < 2, %by < 1, %bz < 1) threads (%tx < 32, %ty < 2, %tz < 1) {
    %s = loop.alloc "tile" in shared at 0 : memref<256xf32, "shared">
    loop.for %v < 4 vectorized {
      %x = loop.load %A[%bx * 256 + %ty * 128 + %tx * 4 + %v] : memref<512xf32>
      %y = arith.mulf %x, %x : f32
      loop.store %y, %s[%ty * 128 + %tx * 4 + %v] : memref<256xf32, "shared">
    }
    loop.barrier
    loop.for %v < 4 vectorized {
      %x = loop.load %s[%tx * 5 + %v] : memref<256xf32, "shared">
      loop.store %x, %C[%bx * 256 + %ty * 128 + %tx * 4 + %v] : memref<512xf32>
    }
  }
  return
}

// CHECK-LABEL: void sums_0(
// OPENCL: long t) {
// CUDA: long long t) {
// METAL: constant long &t {{\[\[}}buffer(2)]],
// CHECK-NOT: unread
// CHECK: float sum;
// CHECK-NEXT: sum = 0.1f;
// CHECK-NEXT: for (int k = 0; k < 8; k++) {
// CHECK-NEXT: float x_0 = {{.*}} >= 1 ? x[{{.*}} - 1] : 0.0f;
// CHECK-NEXT: sum = fma{{f?}}(x_0, x_0, sum);
// CHECK-NEXT: }
// CHECK-NEXT: y[{{.*}}] = sum + x[npuc_floordiv32(tx - (int)t, 3) + 3];
// CHECK-NEXT: }
func.func private @sums(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  %start = arith.constant 0.1 : f32
  %zero = arith.constant 0.0 : f32
  loop.for %t < 3 {
    loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
      %unread = loop.alloc "unread" : memref<8xf32, "local">
      %sum = loop.alloc "sum" : memref<f32, "local">
      loop.store %start, %sum[] : memref<f32, "local">
      loop.for %k < 8 {
        %x = loop.load %A[%tx * 8 + %k - 1] if %tx * 8 + %k >= 1 else %zero : memref<512xf32>
        %old = loop.load %sum[] : memref<f32, "local">
        %square = arith.mulf %x, %x fastmath<contract> : f32
        %new = arith.addf %old, %square fastmath<contract> : f32
        loop.store %new, %sum[] : memref<f32, "local">
        loop.store %x, %unread[%k] : memref<8xf32, "local">
      }
      %total = loop.load %sum[] : memref<f32, "local">
      %x = loop.load %A[(%tx - %t) floordiv 3 + 3] : memref<512xf32>
      %y = arith.addf %total, %x : f32
      loop.store %y, %C[%t * 32 + %tx] : memref<512xf32>
    }
  }
  return
}

// Users' text stays text, and memory that serves two types says so.
// CHECK-LABEL: // Nodes: a\x0a#error b\x5c, c\x3f?/
// CHECK: void M_PI_0_(
// CHECK: const int int_ =
// CHECK: npuc_any_float *float4_ =
// CHECK: npuc_any_int *v2_x_y =
// CHECK: for (int kernel_ = 0;
// CHECK-NEXT: for (int NAN_ = 0;
// A read stays in front of the store that may overwrite it.
// CHECK-NEXT: float4_[int_] =
// CHECK-NEXT: float [[OLD:.*]] = float4_[int_];
// CHECK-NEXT: v2_x_y[int_] = kernel_;
// CHECK-NEXT: y[int_] = [[OLD]] + (float)v2_x_y[int_];
func.func private @M.PI(%A: memref<512xf32>, %C: memref<512xf32> {npuc.output}) attributes {npuc.device = "gpu"} {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%int < 32, %ty < 1, %tz < 1) {
    %f = loop.alloc "float4" in shared at 0 : memref<32xf32, "shared">
    %i = loop.alloc "2 x*/y" in shared at 0 : memref<32xi32, "shared">
    loop.for %kernel < 2 {
      loop.for %NAN < 2 {
        %x = loop.load %A[%NAN] : memref<512xf32>
        loop.store %x, %f[%int] : memref<32xf32, "shared">
        %old = loop.load %f[%int] : memref<32xf32, "shared">
        %n = arith.index_cast %kernel : index to i32
        loop.store %n, %i[%int] : memref<32xi32, "shared">
        %m = loop.load %i[%int] : memref<32xi32, "shared">
        %new = arith.sitofp %m : i32 to f32
        %y = arith.addf %old, %new : f32
        loop.store %y, %C[%int] : memref<512xf32>
      }
    }
  }
  return
}

// An index has 64 bits only where it needs them, and a sum of data wraps.
// CHECK-LABEL: void large_0(
// CHECK: out_0[bx] = (int)(({{uint|unsigned}})in_0[({{long|long long}})bx * 4096{{L+}}] + 1u);
func.func private @large(%A: memref<4294967296xi32>, %C: memref<1048576xi32> {npuc.output}) attributes {npuc.device = "gpu"} {
  %one = arith.constant 1 : i32
  loop.grid blocks (%bx < 1048576, %by < 1, %bz < 1) threads (%tx < 1, %ty < 1, %tz < 1) {
    %x = loop.load %A[%bx * 4096] : memref<4294967296xi32>
    %y = arith.addi %x, %one : i32
    loop.store %y, %C[%bx] : memref<1048576xi32>
  }
  return
}

func.func @entry(%x: memref<512xf32> {npuc.name = "x"}, %a: memref<4294967296xi32>,
                 %y: memref<512xf32> {npuc.name = "y", npuc.output}, %c: memref<1048576xi32> {npuc.output}) {
  loop.launch @vectors(%x, %y) on gpu : memref<512xf32>, memref<512xf32> loc("first")
  loop.launch @vectors(%x, %y) on gpu : memref<512xf32>, memref<512xf32> loc("second")
  loop.launch @sums(%x, %y) on gpu : memref<512xf32>, memref<512xf32>
  loop.launch @M.PI(%x, %y) on gpu : memref<512xf32>, memref<512xf32> loc(fused["a\0A#error b\\", "c??/"])
  loop.launch @large(%a, %c) on gpu : memref<4294967296xi32>, memref<1048576xi32>
  return
}
