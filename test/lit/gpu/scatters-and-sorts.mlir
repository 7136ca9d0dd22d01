// RUN: npu-opt %s --npuc-set-target=target=cuda --convert-te-to-loop --loop-lower-stages \
// RUN:   --loop-insert-barriers | FileCheck %s --implicit-check-not=loop.barrier

// CHECK-LABEL: @scatter
// CHECK: loop.grid blocks (%{{.*}} < 2000, {{.*}} threads (%{{.*}} < 256,
// CHECK: loop.grid blocks (%{{.*}} < 2, {{.*}} threads (%{{.*}} < 256,
func.func @scatter(%D: tensor<1000x512xf32>, %P: tensor<500xi64>, %U: tensor<500x512xf32>)
    -> tensor<1000x512xf32> {
  %Y = te.scatter %D, %P, %U
      : tensor<1000x512xf32>, tensor<500xi64>, tensor<500x512xf32> -> tensor<1000x512xf32>
  return %Y : tensor<1000x512xf32>
}

// CHECK-LABEL: @sort
// CHECK: loop.grid blocks (%{{.*}} < 4, {{.*}} threads (%{{.*}} < 32,
func.func @sort(%K: tensor<100x50xi32>) -> tensor<100x5xi64> {
  %Y = te.argsort %K {axis = 1} : tensor<100x50xi32> -> tensor<100x5xi64>
  return %Y : tensor<100x5xi64>
}
