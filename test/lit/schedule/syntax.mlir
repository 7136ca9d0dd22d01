// RUN: npu-opt %s | FileCheck %s
// RUN: npu-opt %s | npu-opt | FileCheck %s
// RUN: npu-opt %s --mlir-print-op-generic | npu-opt | FileCheck %s
// RUN: npu-opt %s --emit-bytecode | npu-opt | FileCheck %s

// CHECK: schedule.script @kernel
schedule.script @kernel {
  %n = arith.constant 4 : index
  // CHECK: %C = schedule.stage "C"
  %C = schedule.stage "C"
  // CHECK: %i, %j, %k = schedule.loops %C
  %i, %j, %k = schedule.loops %C
  // CHECK: %io, %im, %ii = schedule.split %i [%{{.*}}, 8]
  %io, %im, %ii = schedule.split %i [%n, 8]
  // CHECK: %jo, %ko, %ji, %ki = schedule.tile %j, %k [6, 16]
  %jo, %ko, %ji, %ki = schedule.tile %j, %k [6, 16]
  // CHECK: %outer = schedule.fuse %io, %im
  %outer = schedule.fuse %io, %im
  // CHECK: schedule.reorder %ki, %ji
  schedule.reorder %ki, %ji
  // CHECK: %in = schedule.cache_read %C [1] "local"
  %in = schedule.cache_read %C [1] "local"
  // CHECK: %out = schedule.cache_write %C "global"
  %out = schedule.cache_write %C "global"
  // CHECK: schedule.compute_at %in, %ko
  schedule.compute_at %in, %ko
  // CHECK: schedule.reverse_compute_at %out, %jo
  schedule.reverse_compute_at %out, %jo
  // CHECK: schedule.compute_inline %in
  schedule.compute_inline %in
  // CHECK: schedule.parallel %outer {my.note}
  schedule.parallel %outer {my.note}
  // CHECK: schedule.vectorize %ji
  schedule.vectorize %ji
  // CHECK: schedule.unroll %ki
  schedule.unroll %ki
}
