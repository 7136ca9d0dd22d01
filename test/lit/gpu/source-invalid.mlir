// RUN: npu-opt %s --split-input-file --verify-diagnostics --npuc-set-target=target=opencl --gpu-split-modules --gpu-encode

func.func private @k(%C: memref<4xf32> {npuc.output}) {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 4, %ty < 1, %tz < 1) {
    %x = loop.load %C[%tx] : memref<4xf32>
    // expected-error @+1 {{'math.exp' op cannot be written in OpenCL C: run --npuc-expand-math first}}
    %y = math.exp %x : f32
    loop.store %y, %C[%tx] : memref<4xf32>
  }
  return
}

// -----

func.func private @k(%C: memref<4x1xf32> {npuc.output}) {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 4, %ty < 1, %tz < 1) {
    %x = arith.constant 1.0 : f32
    // expected-error @+1 {{run --loop-flatten-buffers first}}
    loop.store %x, %C[%tx, 0] : memref<4x1xf32>
  }
  return
}

// -----

func.func private @k(%C: memref<32xf32> {npuc.output}) {
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 32, %ty < 1, %tz < 1) {
    %x = loop.load %C[%tx] : memref<32xf32>
    // expected-error @+1 {{cannot be written in OpenCL C: it has no shuffles; pass the value through shared memory}}
    %y = loop.shuffle %x xor 1 : f32
    loop.store %y, %C[%tx] : memref<32xf32>
  }
  return
}

// -----

func.func private @k(%C: memref<4xf32> {npuc.output}) {
  // expected-error @+1 {{has no barriers yet; run --loop-insert-barriers first}}
  loop.grid lockstep blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 4, %ty < 1, %tz < 1) {
    %x = arith.constant 1.0 : f32
    loop.store %x, %C[%tx] : memref<4xf32>
  }
  return
}

// -----

te.intrinsic @outside axes (%i < 4) writes (%C[%c + %i] : f32) reads (%A[%a + %i] : f32)
formula (%x) {
  te.yield %x : f32
} body {
  // expected-error @+1 {{'loop.call' op cannot be written in OpenCL C}}
  loop.call "copy"(%C[%c], %A[%a]) : memref<?xf32>, memref<?xf32>
}

func.func private @k(%A: memref<4xf32>, %C: memref<4xf32> {npuc.output}) {
  %a = loop.view %A : memref<4xf32>
  %c = loop.view %C : memref<4xf32>
  loop.grid blocks (%bx < 1, %by < 1, %bz < 1) threads (%tx < 1, %ty < 1, %tz < 1) {
    loop.invoke @outside(%c[0], %a[0]) : memref<4xf32>, memref<4xf32>
  }
  return
}
