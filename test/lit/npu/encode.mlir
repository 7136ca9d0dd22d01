// RUN: npu-opt %s --npu-encode --split-input-file --verify-diagnostics | FileCheck %s

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  // Tokens that no instruction can carry get one of their own.
  // CHECK-LABEL: @by_hand
  // CHECK-SAME: npuc.macs = 12
  // CHECK-NEXT: npu.encoded
  // CHECK-NEXT: return
  func.func private @by_hand(%x: !d {npuc.address = 0}, %y: !d {npuc.address = 256, npuc.output})
      attributes {npuc.stream} {
    npu.layer "copy" macs 12
    %a = npu.alloc at 0 : !a
    npu.load %a[0], %x[0] width 256 : !a, !d
    npu.push load -> matrix
    npu.push load -> matrix
    npu.pop load -> matrix
    npu.pop load -> matrix
    npu.push matrix -> store
    npu.pop matrix -> store
    npu.store %y[0], %a[0] width 256 : !d, !a
    return
  }
}

// -----

!a = memref<256xi8, "activation">
!d = memref<256xi8>
module attributes {npuc.target = "npu"} {
  // expected-error-re @below {{stream @racy: {{.*}}instruction 0 (load{{.*}}instruction 1 (store}}
  func.func private @racy(%x: !d {npuc.address = 0}, %y: !d {npuc.address = 256, npuc.output})
      attributes {npuc.stream} {
    %a = npu.alloc at 0 : !a
    npu.load %a[0], %x[0] width 256 : !a, !d
    npu.store %y[0], %a[0] width 256 : !d, !a
    return
  }
}

// -----

module attributes {npuc.target = "npu"} {
  // expected-error-re @below {{stream @stuck: {{.*}}deadlock}}
  func.func private @stuck() attributes {npuc.stream} {
    npu.pop load -> matrix
    return
  }
}

// -----

module attributes {npuc.target = "npu"} {
  // expected-error @below {{has buffers without addresses; run --npu-allocate first}}
  func.func private @unplaced(%x: memref<4xi8>) attributes {npuc.stream} {
    return
  }
}
