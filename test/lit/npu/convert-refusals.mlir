// RUN: npu-opt %s --split-input-file --verify-diagnostics --npuc-set-target=target=npu --convert-loop-to-npu

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %r = loop.load %X[%i] : memref<64xi8>
    // expected-error @+1 {{only a plain copy from SRAM may write DRAM; use cache_write}}
    loop.store %r, %Y[%i] : memref<64xi8>
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %X[%i] : memref<64xi8>
    %r = arith.addi %x, %x : i8
    // expected-error @+1 {{cannot compute 'a': it computes on a buffer in DRAM}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %b[%i] : memref<64xi8, "activation">
    %r = arith.divsi %x, %x : i8
    // expected-error @+1 {{the vector engine has no op for this 'arith.divsi' of i8}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %b[%i] : memref<64xi8, "activation">
    %r = arith.shrsi %x, %x : i8
    // expected-error @+1 {{a shift must be by a constant}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %b[%i] : memref<64xi8, "activation">
    %p = arith.subi %x, %x : i8
    %r = arith.muli %p, %p : i8
    // expected-error @+1 {{one operand of 'arith.muli' must be a stage of its own}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %r = loop.load %a[63 - %i] : memref<64xi8, "activation">
    // expected-error @+1 {{it reads other elements of the buffer that it writes}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %zero = arith.constant 0 : i8
    %r = loop.load %b[%i - 1] if %i >= 1 else %zero : memref<64xi8, "activation">
    // expected-error @+1 {{only a copy from DRAM may guard its read}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %b[%i] : memref<64xi8, "activation">
    %r = loop.load %X[%i - 1] if %i >= 1 else %x : memref<64xi8>
    // expected-error @+1 {{a load pads only with an integer constant}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  loop.for %i < 64 {
    %x = loop.load %b[%i] : memref<64xi8, "activation">
    %at = arith.index_cast %x : i8 to index
    %zero = arith.constant 0 : i8
    %r = loop.load %X[%at] if %at >= 0, %at < 64 else %zero : memref<64xi8>
    // expected-error @+1 {{an index or a guard comes from data}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  %c = loop.alloc : memref<64xi8, "local">
  loop.for %i < 64 {
    %r = loop.load %X[%i] : memref<64xi8>
    // expected-error @+1 {{it has no scope 'local'}}
    loop.store %r, %c[%i] : memref<64xi8, "local">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

func.func private @layer(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : memref<64xi8, "activation">
  %b = loop.alloc "b" : memref<64xi8, "activation">
  %early = loop.load %b[0] : memref<64xi8, "activation">
  loop.for %i < 64 {
    %r = arith.addi %early, %early : i8
    // expected-error @+1 {{its reads must stand directly before its store}}
    loop.store %r, %a[%i] : memref<64xi8, "activation">
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  loop.launch @layer(%X, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}

// -----

// A copy between layers is followed byte by byte, but not through a buffer that cannot exist.
!huge = memref<549755813888xi8, "activation">
func.func private @copy(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) attributes {npuc.device = "npu"} {
  %a = loop.alloc "a" : !huge
  loop.for %i < 64 {
    %x = loop.load %X[%i] : memref<64xi8>
    loop.store %x, %a[%i] : !huge
  }
  loop.for %i < 64 {
    %x = loop.load %a[%i] : !huge
    loop.store %x, %Y[%i] : memref<64xi8>
  }
  return
}
func.func @main(%X: memref<64xi8>, %Y: memref<64xi8> {npuc.output}) {
  %between = loop.alloc : memref<64xi8>
  // expected-error @+1 {{needs 549755813888 bytes}}
  loop.launch @copy(%X, %between) on npu : memref<64xi8>, memref<64xi8>
  loop.launch @copy(%between, %Y) on npu : memref<64xi8>, memref<64xi8>
  return
}
