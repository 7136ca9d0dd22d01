// loop.scatter: the one write whose position comes from data.
#include "dialects/loop/bounds.h"
#include "dialects/loop/loop.h"
#include "dialects/te/scatter.h"

static void parse_loop_scatter(Parser *parser) { parse_scatter(parser, true); }

static bool verify_loop_scatter(MlirOperation scatter, Arena *arena) {
  MlirValue output = op_operand(scatter, SCATTER_OUTPUT);
  if (!op_is(op_parent(scatter), "func.func") && !op_is(op_parent(scatter), "loop.scan"))
    return op_error(scatter, "must be directly inside 'func.func' or 'loop.scan'");
  if (value_position(op_operands(arena, scatter), output) != SCATTER_OUTPUT)
    return op_error(scatter, "reads the buffer that it writes");
  return verify_scatter(scatter, arena, output, true) && verify_writable(scatter, output);
}

static const OpDef ops[] = {
    {.name = "loop.scatter",
     .summary = "A `te.scatter` on buffers, which writes all of its output. A schedule cannot "
                "change it or its buffers; it becomes loops when stages do.",
     .example = "loop.scatter %data, %rows, %updates into %y\n"
                "    : memref<100x8xf32>, memref<5xi64>, memref<5x8xf32>, memref<100x8xf32>",
     .operands = "data positions updates output",
     ATTRIBUTE_DEFS(SCATTER_ATTRIBUTE_DEFS),
     .verify = verify_loop_scatter,
     .parse = parse_loop_scatter,
     .print = print_scatter},
};

const OpTable loop_scatter_ops = OP_TABLE(ops);
