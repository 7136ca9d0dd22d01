// RUN: npu-opt %s --split-input-file --convert-tosa-to-graph --convert-linalg-to-graph --verify-diagnostics

// expected-error @+1 {{argument 0, tensor<?xf32>, has an open shape; name its open dimensions}}
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{'linalg.copy' op works on buffers}}
  linalg.copy ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
  return
}

// -----

func.func @f(%n: index) -> tensor<?xf32> {
  // expected-error @+1 {{has a size or an offset that depends on data}}
  %y = tensor.empty(%n) : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @f(%x: tensor<4xf32>, %c: i1) -> tensor<4xf32> {
  %e = math.exp %x : tensor<4xf32>
  // expected-error @+1 {{'scf.if' op is not supported}}
  %y = scf.if %c -> tensor<4xf32> {
    scf.yield %x : tensor<4xf32>
  } else {
    scf.yield %e : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %unused: f32) {
    // expected-error @+1 {{'complex.create' op cannot be part of a body}}
    %z = complex.create %a, %a : complex<f32>
    %m = complex.abs %z : complex<f32>
    linalg.yield %m : f32
  }
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<3x2xf32>, %c: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{has an output whose map is not a choice of its loops}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i + k)>],
      iterator_types = ["reduction", "reduction"]} ins(%x : tensor<3x2xf32>) outs(%c : tensor<4xf32>) {
  ^bb0(%a: f32, %total: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<3xf32>, %c: tensor<4xf32>) -> tensor<4xf32> {
  %open = tensor.cast %x : tensor<3xf32> to tensor<?xf32>
  // expected-error @+1 {{has operands that give loop 0 the sizes 3 and 4}}
  %y = linalg.exp ins(%open : tensor<?xf32>) outs(%c : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<3xf32>) -> tensor<4xf32> {
  %open = tensor.cast %x : tensor<3xf32> to tensor<?xf32>
  // expected-error @+1 {{gives tensor<3xf32>, but its result is written as tensor<4xf32>}}
  %y = tensor.cast %open : tensor<?xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> f32 {
  %i = arith.constant 4 : index
  // expected-error @+1 {{has a slice that leaves dimension 0 of 4}}
  %y = tensor.extract %x[%i] : tensor<4xf32>
  return %y : f32
}

// -----

ml_program.global private mutable @state(dense<0.0> : tensor<4xf32>) : tensor<4xf32>
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %old = ml_program.global_load @state : tensor<4xf32>
  // expected-error @+1 {{'ml_program.global_store' op is not supported}}
  ml_program.global_store @state = %x : tensor<4xf32>
  return %old : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xi48>) -> tensor<4xi48> {
  // expected-error @+1 {{uses a value of type tensor<4xi48>, which has an unsupported element type}}
  %y = tosa.identity %x : (tensor<4xi48>) -> tensor<4xi48>
  return %y : tensor<4xi48>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'tosa.custom' op is not supported}}
  %y = tosa.custom %x {operator_name = "a", domain_name = "b", implementation_attrs = ""}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{'arith.shli' cannot take f32 as operand 0}}
  %y = graph.elementwise %x, %x {op = "arith.shli"} : tensor<4xf32>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xi32>) {
  // expected-error @+1 {{'arith.extui' of i32 cannot give i8}}
  %y = graph.elementwise %x {op = "arith.extui", to = i8} : tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{'map' can leave dimension 0 of 4}}
  %y = graph.reindex %x {map = affine_map<(i) -> (i * 2)>, shape = [3]} : tensor<4xf32>
  return
}
