#include "ir/dialect.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

Printer printer_new(Arena *arena, BridgePrinter *bridge) {
  return (Printer){.bridge = bridge, .arena = arena, .indices = {.arena = arena}};
}

void print_text(Printer *printer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  bridge_print_text(printer->bridge, arena_vprintf(printer->arena, format, arguments));
  va_end(arguments);
}

void print_value(Printer *printer, MlirValue value) { bridge_print_value(printer->bridge, value); }

void print_operands(Printer *printer, MlirOperation op, int first, int end) {
  for (int i = first; i < end; i++) {
    print_text(printer, "%s", i > first ? ", " : "");
    print_value(printer, op_operand(op, i));
  }
}

void print_bindings(Printer *printer, MlirOperation op, const char *keyword, int first, int end,
                    int leading) {
  if (first == end)
    return;
  print_text(printer, " %s (", keyword);
  for (int i = first; i < end; i++) {
    print_value(printer, op_argument(op, leading + i));
    print_text(printer, " = ");
    print_value(printer, op_operand(op, i));
    print_text(printer, "%s", i + 1 < end ? ", " : ")");
  }
}

void print_operand_types(Printer *printer, MlirOperation op, int first, int end) {
  for (int i = first; i < end; i++) {
    print_text(printer, "%s", i > first ? ", " : " : ");
    print_type(printer, value_type(op_operand(op, i)));
  }
}

void print_type(Printer *printer, MlirType type) { bridge_print_type(printer->bridge, type); }

void print_attribute(Printer *printer, MlirAttribute attribute) {
  bridge_print_attribute(printer->bridge, attribute);
}

void print_optional_attribute(Printer *printer, MlirOperation op, const char *name) {
  if (!op_attribute(op, name).ptr)
    return;
  print_text(printer, " ");
  print_attribute(printer, op_attribute(op, name));
}

void print_region(Printer *printer, MlirOperation op, int region) {
  print_text(printer, " ");
  bridge_print_region(printer->bridge, mlirOperationGetRegion(op, region));
}

void print_extra_attributes(Printer *printer, MlirOperation op, bool before_region) {
  VEC(const char *) own = {0};
  for (const AttributeDef *def = op_def(op)->attributes; def && def->name; def++)
    if (op_attribute(op, def->name).ptr)
      VEC_PUSH(printer->arena, &own, def->name);
  if (before_region && mlirOperationGetNumAttributes(op) > own.count)
    print_text(printer, " attributes");
  VEC_PUSH(printer->arena, &own, NULL);
  bridge_print_attribute_dictionary(printer->bridge, op, own.items);
}

void print_attributes_and_result(Printer *printer, MlirOperation op) {
  print_extra_attributes(printer, op, false);
  print_text(printer, " : ");
  print_type(printer, value_type(op_result(op, 0)));
}

IndexList printable_indices(Printer *printer, MlirAttribute map, const MlirValue *inputs) {
  if (!map.ptr)
    return (IndexList){0};
  intptr_t count = mlirAffineMapGetNumInputs(mlirAffineMapAttrGetValue(map));
  assert(inputs || !count);
  Index *variables = ARENA_NEW(printer->arena, Index, count);
  for (intptr_t i = 0; i < count; i++) {
    variables[i] = index_placeholder(&printer->indices, (Range){-INDEX_UNBOUNDED, INDEX_UNBOUNDED});
    variables[i].terms[0].atom->variable = inputs[i];
  }
  return indices_from_map(&printer->indices, mlirAffineMapAttrGetValue(map), variables);
}

Access printable_access(Printer *printer, MlirOperation op) {
  ValueList inputs = {0};
  for (int i = access_leading_operands(op); i < op_operand_count(op); i++)
    VEC_PUSH(printer->arena, &inputs, op_operand(op, i));
  return (Access){printable_indices(printer, op_attribute(op, "indices"), inputs.items),
                  printable_indices(printer, op_attribute(op, "guard"), inputs.items)};
}

static void print_atom(Printer *printer, const Atom *atom) {
  if (atom->kind == ATOM_VARIABLE) {
    print_value(printer, atom->variable);
    return;
  }
  Index operand = atom->operand;
  bool bare = operand.count == 1 && !operand.constant && operand.terms[0].coefficient == 1;
  print_text(printer, "%s", bare ? "" : "(");
  print_index(printer, operand);
  print_text(printer, "%s %s %" PRId64, bare ? "" : ")",
             atom->kind == ATOM_MOD ? "mod" : "floordiv", atom->divisor);
}

void print_index(Printer *printer, Index index) {
  for (int i = 0; i < index.count; i++) {
    Term term = index.terms[i];
    bool negative = term.coefficient < 0, scaled = llabs(term.coefficient) != 1;
    bool wrapped = term.atom->kind != ATOM_VARIABLE && (scaled || (negative && i == 0));
    if (i > 0)
      print_text(printer, "%s", negative ? " - " : " + ");
    print_text(printer, "%s%s", negative && i == 0 ? "-" : "", wrapped ? "(" : "");
    print_atom(printer, term.atom);
    print_text(printer, "%s", wrapped ? ")" : "");
    if (scaled)
      print_text(printer, " * %lld", llabs(term.coefficient));
  }
  if (index.count == 0)
    print_text(printer, "%" PRId64, index.constant);
  else if (index.constant)
    print_text(printer, " %c %lld", index.constant < 0 ? '-' : '+', llabs(index.constant));
}

void print_subscripts(Printer *printer, IndexList indices) {
  print_text(printer, "[");
  for (int i = 0; i < indices.count; i++) {
    print_text(printer, "%s", i ? ", " : "");
    print_index(printer, indices.items[i]);
  }
  print_text(printer, "]");
}

void print_conditions(Printer *printer, const char *keyword, IndexList conditions) {
  for (int i = 0; i < conditions.count; i++) {
    print_text(printer, "%s ", i ? "," : keyword);
    Index terms = conditions.items[i];
    int64_t constant = terms.constant;
    terms.constant = 0;
    bool upper = terms.count && terms.terms[0].coefficient < 0;
    print_index(printer, upper ? index_scale(&printer->indices, terms, -1) : terms);
    print_text(printer, " %s %" PRId64, upper ? "<" : ">=", upper ? constant + 1 : -constant);
  }
}
