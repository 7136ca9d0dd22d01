// RUN: npu-opt %s --graph-remove-dead-code | FileCheck %s --implicit-check-not=@unused

!t = tensor<3xf32>

// CHECK-LABEL: @main
// CHECK-NEXT: %[[Y:.*]] = graph.fused -> tensor<3xf32> {
// CHECK-NEXT:   %[[N:.*]] = graph.neg %arg0
// CHECK-NEXT:   graph.yield %[[N]] :
// CHECK-NEXT: }
// CHECK-NEXT: call @called(%[[Y]])
func.func @main(%x: !t) -> !t attributes {my.kernel = @named} {
  %c = arith.constant dense<1.0> : !t
  %for_dead_result = graph.add %x, %c : !t, !t
  %y:2 = graph.fused -> !t, !t {
    %0 = graph.exp %for_dead_result : !t
    %1 = graph.neg %x : !t
    %2 = graph.abs %1 : !t
    graph.yield %0, %1 : !t, !t
  }
  %dead = graph.relu %y#0 : !t
  %z = call @called(%y#1) : (!t) -> !t
  return %z : !t
}

// CHECK: private @called
func.func private @called(%x: !t) -> !t {
  return %x : !t
}

// CHECK: private @named
func.func private @named() {
  return
}

func.func private @unused() {
  call @unused_too() : () -> ()
  return
}

func.func private @unused_too() {
  call @unused() : () -> ()
  return
}
