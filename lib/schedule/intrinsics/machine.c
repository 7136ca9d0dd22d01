#include "schedule/intrinsics/machine.h"

#include "dialects/te/intrinsic.h"
#include "ir/function.h"
#include "target/target.h"

#include <inttypes.h>

// The accelerator takes the tile as it is. The update serves a kernel that stays on the host.
#define MATRIX_TEXT                                                                                \
  "te.intrinsic @" MATRIX_INTRINSIC " parameters (%%lane_stride, %%depth_stride)\n"                \
  "    axes (%%lane < %" PRId64 ") reduce add (%%depth < %" PRId64 ")\n"                           \
  "    writes (%%C[%%c + %%lane] : i32 in \"accumulator\")\n"                                      \
  "    reads (%%A[%%a + %%depth] : i8 in \"activation\",\n"                                        \
  "           %%W[%%w + %%lane * %%lane_stride + %%depth * %%depth_stride] : i8 in \"weight\")\n"  \
  "formula (%%x, %%y) {\n"                                                                         \
  "  %%wide_x = arith.extsi %%x : i8 to i32\n"                                                     \
  "  %%wide_y = arith.extsi %%y : i8 to i32\n"                                                     \
  "  %%product = arith.muli %%wide_x, %%wide_y : i32\n"                                            \
  "  te.yield %%product : i32\n"                                                                   \
  "} update {\n"                                                                                   \
  "  %%zero = arith.constant 0 : index\n"                                                          \
  "  %%one = arith.constant 1 : index\n"                                                           \
  "  %%size = arith.constant %" PRId64 " : index\n"                                                \
  "  scf.for %%j = %%zero to %%size step %%one {\n"                                                \
  "    %%sum_at = arith.addi %%c, %%j : index\n"                                                   \
  "    %%column = arith.muli %%j, %%lane_stride : index\n"                                         \
  "    %%column_at = arith.addi %%w, %%column : index\n"                                           \
  "    scf.for %%k = %%zero to %%size step %%one {\n"                                              \
  "      %%x_at = arith.addi %%a, %%k : index\n"                                                   \
  "      %%row = arith.muli %%k, %%depth_stride : index\n"                                         \
  "      %%y_at = arith.addi %%column_at, %%row : index\n"                                         \
  "      %%x = memref.load %%A[%%x_at] : memref<?xi8>\n"                                           \
  "      %%y = memref.load %%W[%%y_at] : memref<?xi8>\n"                                           \
  "      %%wide_x = arith.extsi %%x : i8 to i32\n"                                                 \
  "      %%wide_y = arith.extsi %%y : i8 to i32\n"                                                 \
  "      %%product = arith.muli %%wide_x, %%wide_y : i32\n"                                        \
  "      %%before = memref.load %%C[%%sum_at] : memref<?xi32>\n"                                   \
  "      %%after = arith.addi %%before, %%product : i32\n"                                         \
  "      memref.store %%after, %%C[%%sum_at] : memref<?xi32>\n"                                    \
  "    }\n"                                                                                        \
  "  }\n"                                                                                          \
  "}\n"

const char *matrix_intrinsic_text(Arena *arena, MlirOperation module) {
  const char *spec = op_string(module, "npuc.target");
  Machine machine;
  NpucError *error = spec ? machine_load(spec, NULL, 0, &machine) : NULL;
  npuc_error_free(error);
  if (!spec || error)
    return NULL;
  int64_t size = machine.matrix.size;
  return arena_printf(arena, MATRIX_TEXT, size, size, size);
}
