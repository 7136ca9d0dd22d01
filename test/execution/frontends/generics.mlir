#all = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>

func.func private @parallel(%x: tensor<5x4xf32>, %v: tensor<1x5xf32>, %c: tensor<4x5xf32>)
    -> (tensor<4x5xf32>, tensor<5x4xi1>) {
  %half = arith.constant 0.5 : f32
  %e = tensor.empty() : tensor<5x4xi1>
  %y:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (0, j)>,
      #all, affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}
      ins(%x, %v : tensor<5x4xf32>, tensor<1x5xf32>) outs(%c, %e : tensor<4x5xf32>, tensor<5x4xi1>) {
  ^bb0(%a: f32, %b: f32, %old: f32, %unused: i1):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %above = arith.cmpi ult, %i, %j : index
    %m = arith.maxnumf %a, %b : f32
    %p = math.fma %m, %half, %old : f32
    %t = math.tanh %p : f32
    %r = arith.select %above, %t, %b : f32
    %less = arith.cmpf ule, %r, %a : f32
    linalg.yield %r, %less : f32, i1
  } -> (tensor<4x5xf32>, tensor<5x4xi1>)
  return %y#0, %y#1 : tensor<4x5xf32>, tensor<5x4xi1>
}

func.func private @signless(%a: tensor<16xi8>, %b: tensor<16xi8>, %p: tensor<16xi1>)
    -> (tensor<16xi32>, tensor<16xf32>, tensor<16xi1>) {
  %one = arith.constant dense<1> : tensor<16xi8>
  %odd = arith.ori %b, %one : tensor<16xi8>
  %q = arith.divui %a, %odd : tensor<16xi8>
  %h = arith.shrui %a, %one : tensor<16xi8>
  %m = arith.maxui %q, %b : tensor<16xi8>
  %x = arith.xori %m, %h : tensor<16xi8>
  %u = arith.extui %x : tensor<16xi8> to tensor<16xi32>
  %minus = arith.extsi %p : tensor<16xi1> to tensor<16xi32>
  %sum = arith.addi %u, %minus : tensor<16xi32>
  %f = arith.uitofp %a : tensor<16xi8> to tensor<16xf32>
  %g = arith.sitofp %p : tensor<16xi1> to tensor<16xf32>
  %real = arith.addf %f, %g : tensor<16xf32>
  %low = arith.trunci %a : tensor<16xi8> to tensor<16xi1>
  %less = arith.cmpi slt, %low, %p : tensor<16xi1>
  %bit = arith.addi %less, %p : tensor<16xi1>
  return %sum, %real, %bit : tensor<16xi32>, tensor<16xf32>, tensor<16xi1>
}

func.func private @named(%x: tensor<3x4xf32>, %v: tensor<3xf32>) -> tensor<4x3xf32> {
  %e = tensor.empty() : tensor<3x4xf32>
  %f = tensor.empty() : tensor<4x3xf32>
  %a = linalg.elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [#all, #rows, #all]
      ins(%x, %v : tensor<3x4xf32>, tensor<3xf32>) outs(%e : tensor<3x4xf32>) -> tensor<3x4xf32>
  %b = linalg.exp ins(%a : tensor<3x4xf32>) outs(%e : tensor<3x4xf32>) -> tensor<3x4xf32>
  %c = linalg.map { arith.mulf } ins(%b, %x : tensor<3x4xf32>, tensor<3x4xf32>)
      outs(%e : tensor<3x4xf32>)
  %t = linalg.transpose ins(%c : tensor<3x4xf32>) outs(%f : tensor<4x3xf32>) permutation = [1, 0]
  return %t : tensor<4x3xf32>
}

func.func private @reindexed(%x: tensor<6x6xi32>, %part: tensor<3x3xi32>) -> tensor<4x3xi32> {
  %e = tensor.empty() : tensor<4x3xi32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + j, i floordiv 2 + 3)>,
      affine_map<(i, j) -> (j, j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %part : tensor<6x6xi32>, tensor<3x3xi32>) outs(%e : tensor<4x3xi32>) {
  ^bb0(%a: i32, %b: i32, %unused: i32):
    %s = arith.subi %a, %b : i32
    linalg.yield %s : i32
  } -> tensor<4x3xi32>
  return %y : tensor<4x3xi32>
}

func.func private @reductions(%x: tensor<3x4x5xi8>, %c: tensor<4xi8>, %u: tensor<7xf32>,
    %s: tensor<f32>) -> (tensor<4xi8>, tensor<4xi8>, tensor<f32>) {
  %min = linalg.reduce { arith.minui } ins(%x : tensor<3x4x5xi8>) outs(%c : tensor<4xi8>)
      dimensions = [0, 2]
  %xor = linalg.reduce { arith.xori } ins(%x : tensor<3x4x5xi8>) outs(%c : tensor<4xi8>)
      dimensions = [0, 2]
  %dot = linalg.dot ins(%u, %u : tensor<7xf32>, tensor<7xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %min, %xor, %dot : tensor<4xi8>, tensor<4xi8>, tensor<f32>
}

func.func private @any_and_all(%x: tensor<12x2xi1>, %c: tensor<12xi1>)
    -> (tensor<12xi1>, tensor<12xi1>) {
  %true = arith.constant dense<true> : tensor<12xi1>
  %any = linalg.reduce { arith.ori } ins(%x : tensor<12x2xi1>) outs(%c : tensor<12xi1>)
      dimensions = [1]
  %all = linalg.reduce { arith.andi } ins(%x : tensor<12x2xi1>) outs(%true : tensor<12xi1>)
      dimensions = [1]
  return %any, %all : tensor<12xi1>, tensor<12xi1>
}

func.func private @distances(%a: tensor<4x6xf32>, %b: tensor<5x6xf32>, %c: tensor<4x5xf32>)
    -> tensor<4x5xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
      affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<4x6xf32>, tensor<5x6xf32>) outs(%c : tensor<4x5xf32>) {
  ^bb0(%x: f32, %z: f32, %total: f32):
    %d = arith.subf %x, %z : f32
    %m = math.absf %d : f32
    %s = arith.addf %total, %m : f32
    linalg.yield %s : f32
  } -> tensor<4x5xf32>
  return %y : tensor<4x5xf32>
}

// An arg max, and a recurrence whose steps do not commute.
func.func private @ordered(%x: tensor<4x9xf32>, %best: tensor<4xf32>, %at: tensor<4x1xi64>)
    -> (tensor<4xf32>, tensor<4x1xi64>, tensor<4xf32>) {
  %decay = arith.constant 0.5 : f32
  %y:3 = linalg.generic {indexing_maps = [#all, #rows, affine_map<(i, j) -> (i, 0)>, #rows],
      iterator_types = ["parallel", "reduction"]} ins(%x : tensor<4x9xf32>)
      outs(%best, %at, %best : tensor<4xf32>, tensor<4x1xi64>, tensor<4xf32>) {
  ^bb0(%a: f32, %top: f32, %place: i64, %state: f32):
    %j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i64
    %max = arith.maximumf %a, %top : f32
    %wins = arith.cmpf ogt, %a, %top : f32
    %where = arith.select %wins, %k, %place : i64
    %kept = arith.mulf %state, %decay : f32
    %next = arith.subf %a, %kept : f32
    linalg.yield %max, %where, %next : f32, i64, f32
  } -> (tensor<4xf32>, tensor<4x1xi64>, tensor<4xf32>)
  return %y#0, %y#1, %y#2 : tensor<4xf32>, tensor<4x1xi64>, tensor<4xf32>
}

func.func private @gathered(%table: tensor<6x4xf32>, %ids: tensor<5xi32>) -> tensor<5x4xf32> {
  %c0 = arith.constant 0 : index
  %three = arith.constant 3 : index
  %e = tensor.empty() : tensor<5x4xf32>
  %y = linalg.generic {indexing_maps = [#rows, #all], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<5xi32>) outs(%e : tensor<5x4xf32>) {
  ^bb0(%id: i32, %unused: f32):
    %any = arith.index_castui %id : i32 to index
    %rows = tensor.dim %table, %c0 : tensor<6x4xf32>
    %row = arith.remui %any, %rows : index
    %j = linalg.index 1 : index
    %mirrored = arith.subi %three, %j : index
    %a = tensor.extract %table[%row, %mirrored] : tensor<6x4xf32>
    linalg.yield %a : f32
  } -> tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

func.func private @nothing_to_add(%x: tensor<3x0xf32>, %c: tensor<3xf32>) -> tensor<3xf32> {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<3x0xf32>) outs(%c : tensor<3xf32>)
      dimensions = [1]
  return %y : tensor<3xf32>
}

func.func private @parts(%x: tensor<4x6xi32>, %y: tensor<5x7xi32>, %at: tensor<i32>)
    -> (tensor<5x7xi32>, tensor<2x3x3xi32>, tensor<3xi32>, tensor<2xi32>) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %part = tensor.extract_slice %x[1, %c1] [2, 3] [2, 2] : tensor<4x6xi32> to tensor<2x3xi32>
  %put = tensor.insert_slice %part into %y[1, 0] [2, 3] [3, 2] : tensor<2x3xi32> into tensor<5x7xi32>
  %joined = tensor.concat dim(0) %part, %part, %part
      : (tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<6x3xi32>
  %flat = tensor.collapse_shape %joined [[0, 1]] : tensor<6x3xi32> into tensor<18xi32>
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [9, 2] : tensor<18xi32> into tensor<9x2xi32>
  %sizes = arith.constant dense<[2, 3, 3]> : tensor<3xindex>
  %cube = tensor.reshape %pairs(%sizes) : (tensor<9x2xi32>, tensor<3xindex>) -> tensor<2x3x3xi32>
  %scalar = tensor.extract %at[] : tensor<i32>
  %any = arith.index_castui %scalar : i32 to index
  %row = arith.remui %any, %c3 : index
  %line = tensor.extract_slice %x[%row, %row] [1, 3] [1, 1] : tensor<4x6xi32> to tensor<3xi32>
  %marked = tensor.insert %scalar into %line[%row] : tensor<3xi32>
  %one = tensor.extract %y[%c3, %row] : tensor<5x7xi32>
  %both = tensor.from_elements %one, %scalar : tensor<2xi32>
  %moved = tensor.insert_slice %part into %put[1, %row] [2, 3] [2, 1]
      : tensor<2x3xi32> into tensor<5x7xi32>
  return %moved, %cube, %marked, %both
      : tensor<5x7xi32>, tensor<2x3x3xi32>, tensor<3xi32>, tensor<2xi32>
}

func.func private @generated(%x: tensor<2x3xi32>) -> (tensor<3x4xi32>, tensor<4x4xi32>) {
  %c3 = arith.constant 3 : index
  %open = tensor.generate %c3 {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> ((i * 4 + j) mod 5)>(%i, %j)
    %n = arith.index_cast %k : index to i32
    tensor.yield %n : i32
  } : tensor<?x4xi32>
  %y = tensor.cast %open : tensor<?x4xi32> to tensor<3x4xi32>
  %z = tensor.pad %x low[1, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    %d = arith.subi %i, %j : index
    %n = arith.index_cast %d : index to i32
    tensor.yield %n : i32
  } : tensor<2x3xi32> to tensor<4x4xi32>
  return %y, %z : tensor<3x4xi32>, tensor<4x4xi32>
}
