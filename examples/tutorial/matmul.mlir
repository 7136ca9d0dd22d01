func.func @main(%A: tensor<?x?xf32> {npuc.dims = ["n", "n"]},
                %B: tensor<?x?xf32> {npuc.dims = ["n", "n"]}) -> tensor<?x?xf32> {
  %n = te.dim "n"
  %C = te.compute "C" (%i < %n, %j < %n) reduce add (%k < %n) -> f32 {
    %a = te.read %A[%i, %k] : tensor<?x?xf32>
    %b = te.read %B[%k, %j] : tensor<?x?xf32>
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<?x?xf32>
}
