// The ops of te/bulk.h, on buffers.
#include "dialects/loop/bounds.h"
#include "dialects/loop/loop.h"
#include "dialects/te/bulk.h"

static bool verify_on_buffers(MlirOperation op, Arena *arena) {
  if (!op_is(op_parent(op), "func.func") && !op_is(op_parent(op), "loop.scan"))
    return op_error(op, "must be directly inside 'func.func' or 'loop.scan'");
  if (value_position(op_operands(arena, op), bulk_output(op)) != bulk_input_count(op))
    return op_error(op, "reads the buffer that it writes");
  return verify_bulk(op, arena) && verify_writable(op, bulk_output(op));
}

static const OpDef ops[] = {
    {.name = "loop.scatter",
     .summary = "A `te.scatter` on buffers, which writes all of its output. A schedule cannot "
                "change it or its buffers; it becomes loops when stages do.",
     .example = "loop.scatter %data, %rows, %updates into %y\n"
                "    : memref<100x8xf32>, memref<5xi64>, memref<5x8xf32>, memref<100x8xf32>",
     .operands = "data positions updates output",
     ATTRIBUTE_DEFS(SCATTER_ATTRIBUTE_DEFS),
     .verify = verify_on_buffers,
     .parse = parse_bulk_on_buffers,
     .print = print_bulk},
    {.name = "loop.argsort",
     .summary = "A `te.argsort` on buffers, of which the same holds.",
     .example = "loop.argsort %keys into %at {axis = 1} : memref<4x100xi32>, memref<4x5xi64>",
     .operands = "keys output",
     ATTRIBUTE_DEFS(ARGSORT_ATTRIBUTE_DEFS),
     .verify = verify_on_buffers,
     .parse = parse_bulk_on_buffers,
     .print = print_bulk},
};

const OpTable loop_bulk_ops = OP_TABLE(ops);
