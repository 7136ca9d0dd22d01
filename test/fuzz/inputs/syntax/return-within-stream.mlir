"builtin.module"() ({
  "func.func"() <{arg_attrs = [{}, {npuc.output}], function_type = (memref<256xi8>, memref<256xi8>) -> (), sym_name = "f", sym_visibility = "private"}> ({
  ^bb0(%arg0: memref<256xi8>, %arg1: memref<256xi8>):
    %0 = "npu.alloc"() {name = "a"} : () -> memref<256xi8, "activation">
    "func.return"() : () -> ()
    "npu.load"(%0, %arg0) {loopsnpuc.output = array<i64: 2>, places = array<i64: 1, 0, 0, 16, 1, 0, 0, 0>, width = 8 : i64} : (memref<256xi8, "activation">, memref<256xi8>) -> ()
    "npu.store"(%arg1, %0) {loops = array<i64: 2>, places = array<i64: 1, 0, 0, 0, 1, 0, 0, 16>, width = 8 : i64} : (memref<256xi8>, memref<256xi8, "activation">) -> ()
    "npu.store"(%arg1, %0) {loopswidth = array<i64>, places = array<i64: 1, 0, 0, 1, 0, 0>, width = 24 : i64} : (memref<256xi8>, memref<256xi8, "activation">) -> ()
    "func.return"() : () -> ()
  }) {npuc.stream} : () -> ()
}) {npuc.target = "npu"} : () -> ()

