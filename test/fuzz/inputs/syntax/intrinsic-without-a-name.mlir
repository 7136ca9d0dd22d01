#map = affine_map<() -> (0)>
"builtin.module"() ({
  "te.intrinsic"() ({
  ^bb0(%arg7: f32, %arg8: f32):
    %1 = "arith.mulf"(%arg7, %arg8) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "te.yield"(%1) : (f32) -> ()
  }, {
  ^bb0:
  }, {
  ^bb0(%arg1: memref<?xf32>, %arg2: index, %arg3: memref<?xf32>, %arg4: index, %arg5: memref<?xf32>, %arg6: index):
  }) {axis_names = ["i", "k"], elements = [f32, f32, f32], memories = ["C", "A", "B"], offsets = ["c", "a", "b"], parameters = [], ranges = [], reducer = "add", scopes = ["", "", ""], sizes = [4, 2], spatial = 0 : i64, strides = [0, 0, 0, 0, 0, 8], sym_name = ""} : () -> ()
  "func.func"() <{arg_attrs = [{npuc.output}], function_type = (memref<4xf32>) -> (), sym_name = "f"}> ({
  ^bb0(%arg0: memref<4xf32>):
    %0 = "loop.view"(%arg0) : (memref<4xf32>) -> memref<4xf32>
    "loop.invoke"(%0) {indices = #map, intrinsic = @dot, reset = true} : (memref<4xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

