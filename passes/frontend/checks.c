// Checks at run time, which become hidden results of the entry point.
#include "passes/frontend/raiser.h"

#include "ir/hidden_results.h"

#include <inttypes.h>

void raise_check(Raiser *r, MlirValue values, int64_t least, int64_t most, const char *assertion) {
  Arena *arena = r->b.arena;
  const char *rule =
      least > most
          ? "its index has no valid value, since a dimension is empty"
          : arena_printf(arena, "its index must be from %" PRId64 " to %" PRId64, least, most);
  if (assertion)
    rule = arena_printf(arena, "its assertion \"%s\" must be 1", assertion);
  IntList known;
  if (raised_known(r, values, &known)) {
    for (int i = 0; i < known.count; i++)
      if (known.items[i] < least || known.items[i] > most)
        raise_error(r, "would always fail: %s, but is %" PRId64, rule, known.items[i]);
    return;
  }
  if (!function_is_public(op_parent(r->op)) ||
      !op_is(op_terminator(op_parent(r->op)), "func.return"))
    raise_error(r, "needs a check at run time, which only an entry point of one block can make");
  MlirValue wide = raise_cast(r, values, mlirIntegerTypeGet(r->b.context, 64));
  MlirValue status = RAISE(r, "graph.check", OPERANDS(wide),
                           ATTRIBUTES({"min", int_attribute(r->b.context, least)},
                                      {"max", int_attribute(r->b.context, most)}));
  const char *node = location_names(arena, r->b.location);
  VEC_PUSH(arena, &r->checks,
           (RaisedCheck){status, arena_printf(arena, "%s'%s': %s", *node ? "node " : "",
                                              *node ? node : op_name(r->op), rule)});
}

void raise_return_checks(Raiser *r, MlirOperation function) {
  MlirOperation end = op_terminator(function);
  ValueList results = op_operands(r->b.arena, end);
  VEC(MlirAttribute) dictionaries = {0};
  for (int i = 0; i < results.count; i++)
    VEC_PUSH(r->b.arena, &dictionaries, function_dictionary(function, "res_attrs", i));
  for (int i = 0; i < r->checks.count; i++) {
    VEC_PUSH(r->b.arena, &results, r->checks.items[i].status);
    VEC_PUSH(r->b.arena, &dictionaries,
             dictionary_with(r->b.context, NO_ATTRIBUTE, CHECK_ATTRIBUTE,
                             string_attribute(r->b.context, r->checks.items[i].message)));
  }
  mlirOperationSetOperands(end, results.count, results.items);
  function_update_type(function);
  function_set_dictionaries(function, "res_attrs", dictionaries.items, dictionaries.count);
}
