// RUN: npu-compile %s --target cuda --emit source -o - | FileCheck %s --check-prefixes=CHECK,CUDA
// RUN: npu-compile %s --target metal --emit source -o - | FileCheck %s --check-prefixes=CHECK,METAL

// All threads reach a shuffle, even where only a choice uses it. 64 bits go as two words.
// CUDA: float [[X:.*]] = __shfl_xor_sync(0xffffffffu, {{.*}}, 16);
// METAL: float [[X:.*]] = simd_shuffle_xor({{.*}}, ushort(16));
// CHECK-NEXT: = tx < 3 ? [[X]] : 0.0f;
// CHECK: [[LOW:t_[0-9]+]] = {{.*}}_xor{{.*}}({{uint|unsigned}})[[N:[a-z_0-9]+]],
// CHECK-NEXT: [[HIGH:t_[0-9]+]] = {{.*}})[[N]] >> 32),
// CHECK-NEXT: [[HIGH]] << 32) | ({{.*}})[[LOW]]);
func.func private @k(%F: memref<32xf32> {npuc.output}, %N: memref<32xi64> {npuc.output}) attributes {npuc.device = "gpu"} {
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3 : index
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %x = loop.load %F[%tx] : memref<32xf32>
    %y = loop.shuffle %x xor 16 : f32
    %takes = arith.cmpi slt, %tx, %three : index
    %z = arith.select %takes, %y, %zero : f32
    loop.store %z, %F[%tx] : memref<32xf32>
    %n = loop.load %N[%tx] : memref<32xi64>
    %m = loop.shuffle %n xor 1 : i64
    loop.store %m, %N[%tx] : memref<32xi64>
  }
  return
}

func.func @main(%f: memref<32xf32> {npuc.output}, %n: memref<32xi64> {npuc.output}) {
  loop.launch @k(%f, %n) on gpu : memref<32xf32>, memref<32xi64>
  return
}
