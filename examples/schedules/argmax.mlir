// The largest element of each row and its position, in one pass.

// Of equal values the earlier wins. Without that rule the answer would depend on the schedule, and
// the compiler would refuse the reducer. A NaN never wins.
te.reducer @argmax (%best, %at, %x, %k) identity [0xFF800000 : f32, 2147483647 : i32] {
  %larger = arith.cmpf ogt, %x, %best : f32
  %equal = arith.cmpf oeq, %x, %best : f32
  %earlier = arith.cmpi slt, %k, %at : i32
  %tie = arith.andi %equal, %earlier : i1
  %wins = arith.ori %larger, %tie : i1
  %value = arith.select %wins, %x, %best : f32
  %position = arith.select %wins, %k, %at : i32
  te.yield %value, %position : f32, i32
}

func.func @main(%X: tensor<100x37xf32>) -> (tensor<100xf32>, tensor<100xi32>) {
  %best:2 = te.compute "best" (%i < 100) reduce @argmax (%k < 37) -> f32, i32 {
    %x = te.read %X[%i, %k] : tensor<100x37xf32>
    %position = arith.index_cast %k : index to i32
    te.yield %x, %position : f32, i32
  }
  return %best#0, %best#1 : tensor<100xf32>, tensor<100xi32>
}

schedule.script @main {
  %best = schedule.stage "best"
  %i, %k = schedule.loops %best
  // Eight rows at a time, one in each lane, with both totals in registers.
  %rows, %lane = schedule.split %i [8]
  schedule.reorder %k, %lane
  schedule.vectorize %lane
  schedule.parallel %rows
  %store = schedule.cache_write %best "local"
  schedule.reverse_compute_at %store, %rows
}
