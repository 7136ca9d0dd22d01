// RUN: npu-opt %s --split-input-file --verify-diagnostics --convert-graph-to-te

func.func private @again(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = graph.neg %x : tensor<3xf32>
  // expected-error @+1 {{calls '@again' from within itself; a graph cannot be recursive}}
  %z = call @again(%y) : (tensor<3xf32>) -> tensor<3xf32>
  return %z : tensor<3xf32>
}
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = call @again(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

!t = tensor<2x3xf32, #graph.layout<(i, j) -> (j, i)>>
// expected-error @+1 {{takes or gives a tensor with a layout}}
func.func @main(%x: !t) {
  return
}

// -----

!t = tensor<2x3xf32, #graph.layout<(i, j) -> (j, i)>>
func.func @main(%x: tensor<2x3xf32>) -> !t {
  %y = graph.relayout %x : tensor<2x3xf32> -> !t
  // expected-error @+1 {{takes or gives a tensor with a layout}}
  return %y : !t
}

// -----

!t = tensor<1x1x1xf32, #graph.layout<(n, c, w) -> (n, c, w floordiv 1073741824, w mod 1073741824)>>
func.func @main(%x: tensor<1x1x1xf32>) {
  // expected-error @+1 {{has strides or sizes so large that its indices overflow}}
  %y = graph.max_pool %x {kernel_shape = [1], strides = [1099511627776]} : tensor<1x1x1xf32> -> !t
  return
}
