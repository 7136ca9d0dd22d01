// RUN: npu-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{each result of a layout must be one digit of one dimension}}
#layout = #graph.layout<(i, j) -> (i + j)>

// -----

// expected-error @+1 {{must be one digit of one dimension}}
#layout = #graph.layout<(i) -> (i floordiv 8, (i mod 8) mod 3)>

// -----

// expected-error @+1 {{must hold every digit of every dimension exactly once}}
#layout = #graph.layout<(i, j) -> (i)>

// -----

// expected-error @+1 {{exactly once}}
#layout = #graph.layout<(i) -> (i, i)>

// -----

// expected-error @+1 {{exactly once}}
#layout = #graph.layout<(i) -> (i floordiv 8, i mod 4)>

// -----

// expected-error @+1 {{a layout's map takes no symbols}}
#layout = #graph.layout<(i)[s] -> (i)>

// -----

// expected-error @+1 {{at most 12 logical and 12 stored dimensions}}
#layout = #graph.layout<(i) -> (i, i, i, i, i, i, i, i, i, i, i, i, i)>

// -----

// expected-error @+1 {{a layout's padding must lie between 0 and 2^40}}
#layout = #graph.layout<(i) -> (i), low = [-1]>

// -----

// expected-error @+1 {{the layout has 1 dimensions, but padding for 2}}
#layout = #graph.layout<(i) -> (i), high = [1, 1]>

// -----

// expected-error @+1 {{a pad value must be a float, or an integer}}
#layout = #graph.layout<(i) -> (i), value = "zero">

// -----

// expected-error @+1 {{expected 'low', 'high' or 'value'}}
#layout = #graph.layout<(i) -> (i), pads = [1]>

// -----

func.func @f(%a: tensor<3xi8>) {
  // expected-error @+1 {{has an encoding that is not a #graph.layout}}
  %y = graph.relayout %a : tensor<3xi8> -> tensor<3xi8, "nhwc">
  return
}

// -----

func.func @f(%a: tensor<3xi8>) {
  // expected-error @+1 {{has a layout for another number of dimensions}}
  %y = graph.relayout %a : tensor<3xi8> -> tensor<3xi8, #graph.layout<(i, j) -> (j, i)>>
  return
}

// -----

func.func @f(%a: tensor<3xi8>) {
  // expected-error @+1 {{has more than 2^40 elements with its padding}}
  %y = graph.relayout %a : tensor<3xi8> -> tensor<3xi8, #graph.layout<(i) -> (i), low = [1099511627776]>>
  return
}

// -----

func.func @f(%a: tensor<3xi8>) {
  // expected-error @+1 {{has a pad value that its elements cannot hold}}
  %y = graph.relayout %a : tensor<3xi8> -> tensor<3xi8, #graph.layout<(i) -> (i), value = 128>>
  return
}
