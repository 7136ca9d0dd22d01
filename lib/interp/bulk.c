// Evaluates scatters and sorts, in the plainest way.
#include "dialects/te/bulk.h"
#include "interp/program.h"

#include <stdlib.h>
#include <string.h>

static Lane element_at(InterpTensor tensor, int64_t offset) {
  size_t bytes = (size_t)element_bytes(element_of(tensor.type));
  Lane bits = 0;
  memcpy(&bits, (const char *)tensor.data + (tensor.is_splat ? 0 : (size_t)offset * bytes), bytes);
  return type_is_bool(element_of(tensor.type)) ? bits != 0 : bits;
}

static Instruction combination(const char *reduction, MlirType element) {
  static const struct {
    const char *name, *on_floats, *on_signed, *on_unsigned;
  } rows[] = {
      {"add", "arith.addf", "arith.addi", "arith.addi"},
      {"mul", "arith.mulf", "arith.muli", "arith.muli"},
      {"max", "arith.maximumf", "arith.maxsi", "arith.maxui"},
      {"min", "arith.minimumf", "arith.minsi", "arith.minui"},
  };
  int bits = type_is_bool(element) ? 1 : 8 * (int)element_bytes(element);
  bool is_brain = mlirTypeIsABF16(element);
  Instruction instruction = {.operand_bits = bits,
                             .result_bits = bits,
                             .operand_is_brain = is_brain,
                             .result_is_brain = is_brain};
  for (int i = 0; reduction && i < COUNT_OF(rows); i++) {
    const char *on_integers = type_is_unsigned(element) ? rows[i].on_unsigned : rows[i].on_signed;
    if (strcmp(rows[i].name, reduction) == 0)
      instruction.execute =
          scalar_instruction(mlirTypeIsAFloat(element) ? rows[i].on_floats : on_integers, 0);
  }
  return instruction;
}

static void run_scatter(MlirOperation scatter, const InterpTensor *operands, void *output) {
  ScatterSizes sizes = scatter_sizes(scatter);
  InterpTensor result = {.type = operands[SCATTER_DATA].type, .data = output};
  size_t bytes = (size_t)element_bytes(element_of(result.type));
  for (int64_t i = 0; i < sizes.slices * sizes.width; i++)
    memcpy((char *)output + ((size_t)i * bytes), &(Lane){element_at(operands[SCATTER_DATA], i)},
           bytes);
  Lane old, update, combined;
  Instruction combine = combination(op_string(scatter, "reduction"), element_of(result.type));
  combine.operands[0] = &old;
  // An instruction reads all three operands, whether or not it uses them.
  combine.operands[1] = combine.operands[2] = &update;
  combine.result = &combined;
  for (int64_t u = 0; u < sizes.updates; u++) {
    Lane position = element_at(operands[SCATTER_POSITIONS], u);
    for (int64_t k = 0; position < (Lane)sizes.slices && k < sizes.width; k++) {
      int64_t offset = ((int64_t)position * sizes.width) + k;
      old = element_at(result, offset);
      combined = update = element_at(operands[SCATTER_UPDATES], (u * sizes.width) + k);
      if (combine.execute)
        combine.execute(&combine, 1);
      memcpy((char *)output + ((size_t)offset * bytes), &combined, bytes);
    }
  }
}

typedef struct {
  int64_t key, position;
} SortItem;

static int compare_items(const void *first, const void *second) {
  const SortItem *a = first, *b = second;
  if (a->key != b->key)
    return a->key < b->key ? -1 : 1;
  return (a->position > b->position) - (a->position < b->position);
}

static bool run_argsort(MlirOperation argsort, InterpTensor keys, char *output) {
  SortSizes sizes = sort_sizes(argsort);
  SortItem *items = malloc((size_t)sizes.length * sizeof *items);
  if (!items)
    return op_error(argsort, "has too many keys to sort in the memory that is left");
  Lane sign = (Lane)1 << (mlirIntegerTypeGetWidth(element_of(keys.type)) - 1);
  for (int64_t row = 0; row < sizes.outer * sizes.inner; row++) {
    int64_t outer = row / sizes.inner, inner = row % sizes.inner;
    for (int64_t i = 0; i < sizes.length; i++) {
      Lane bits = element_at(keys, (((outer * sizes.length) + i) * sizes.inner) + inner);
      items[i] = (SortItem){(int64_t)((bits ^ sign) - sign), i};
    }
    qsort(items, (size_t)sizes.length, sizeof *items, compare_items);
    for (int64_t i = 0; i < sizes.count && i < sizes.length; i++) {
      size_t offset = (size_t)((((outer * sizes.count) + i) * sizes.inner) + inner);
      memcpy(output + (offset * sizeof(int64_t)), &items[i].position, sizeof(int64_t));
    }
  }
  free(items);
  return true;
}

bool interp_bulk(MlirOperation op, const InterpTensor *inputs, void *output) {
  if (!shape_elements(value_shape(bulk_output(op))))
    return true;
  if (!bulk_scatters(op))
    return run_argsort(op, inputs[0], output);
  run_scatter(op, inputs, output);
  return true;
}
