#include "ir/function.h"

#include <string.h>

MlirOperation ir_function(Builder *b, const char *name, TypeList arguments, bool is_public) {
  MlirOperation function =
      IR_OP(b, "func.func", .regions = 1,
            ATTRIBUTES({"sym_name", string_attribute(b->context, name)},
                       {"sym_visibility",
                        is_public ? NO_ATTRIBUTE : string_attribute(b->context, "private")}));
  for (int i = 0; i < arguments.count; i++)
    mlirBlockAddArgument(op_body(function), arguments.items[i], b->location);
  function_update_type(function);
  return function;
}

void ir_return(Builder *b, ValueList results) {
  function_update_type(op_parent(IR_OP(b, "func.return", OPERAND_LIST(results))));
}

MlirOperation ir_call(Builder *b, MlirOperation function, ValueList arguments) {
  MlirType type = mlirTypeAttrGetValue(op_attribute(function, "function_type"));
  TypeList results = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
    VEC_PUSH(b->arena, &results, mlirFunctionTypeGetResult(type, i));
  return IR_OP(b, "func.call", OPERAND_LIST(arguments), RESULT_LIST(results),
               ATTRIBUTES({"callee", symbol_attribute(b->context, function_name(function))}));
}

void function_update_type(MlirOperation function) {
  Arena arena = {0};
  TypeList arguments = {0}, results = {0};
  for (int i = 0; i < op_argument_count(function); i++)
    VEC_PUSH(&arena, &arguments, value_type(op_argument(function, i)));
  MlirOperation last = op_terminator(function);
  for (int i = 0; op_is(last, "func.return") && i < op_operand_count(last); i++)
    VEC_PUSH(&arena, &results, value_type(op_operand(last, i)));
  MlirType type = mlirFunctionTypeGet(op_context(function), arguments.count, arguments.items,
                                      results.count, results.items);
  op_set_attribute(function, "function_type", mlirTypeAttrGet(type));
  arena_free(&arena);
}

MlirValue function_add_argument(MlirOperation function, MlirType type) {
  MlirValue argument = mlirBlockAddArgument(op_body(function), type, op_location(function));
  function_update_type(function);
  if (op_attribute(function, "arg_attrs").ptr) {
    Arena arena = {0};
    int count = op_argument_count(function);
    MlirAttribute *dictionaries = ARENA_NEW(&arena, MlirAttribute, count);
    for (int i = 0; i < count - 1; i++)
      dictionaries[i] = function_dictionary(function, "arg_attrs", i);
    function_set_dictionaries(function, "arg_attrs", dictionaries, count);
    arena_free(&arena);
  }
  return argument;
}

bool function_is_public(MlirOperation function) {
  const char *visibility = op_string(function, "sym_visibility");
  return !visibility || strcmp(visibility, "public") == 0;
}

OpList module_functions(Arena *arena, MlirOperation module) {
  OpList functions = {0};
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "func.func") && op_body(op).ptr)
      VEC_PUSH(arena, &functions, op);
  return functions;
}

Map module_symbols(Arena *arena, MlirOperation module) {
  Map symbols = {0};
  FOR_EACH_OP (op, op_body(module))
    if (op_string(op, "sym_name"))
      map_put_string(arena, &symbols, op_string(op, "sym_name"), op.ptr);
  return symbols;
}

const char *unique_name(Arena *arena, Map *names, const char *wanted) {
  const char *name = wanted;
  if (map_get_string(names, name)) {
    // The last number tried is kept under the name with its NUL, which no name can equal, so that
    // many of one name take linear time.
    int *number = map_get_bytes(names, wanted, strlen(wanted) + 1);
    if (!number) {
      number = ARENA_NEW(arena, int, 1);
      map_put_bytes(arena, names, wanted, strlen(wanted) + 1, number);
    }
    do
      name = arena_printf(arena, "%s_%d", wanted, ++*number);
    while (map_get_string(names, name));
  }
  map_put_string(arena, names, name, names);
  return name;
}

MlirAttribute function_dictionary(MlirOperation function, const char *list, int position) {
  MlirAttribute dictionaries = op_attribute(function, list);
  return dictionaries.ptr ? mlirArrayAttrGetElement(dictionaries, position) : NO_ATTRIBUTE;
}

MlirAttribute function_attribute(MlirOperation function, const char *list, int position,
                                 const char *name) {
  MlirAttribute dictionary = function_dictionary(function, list, position);
  return dictionary.ptr ? mlirDictionaryAttrGetElementByName(dictionary, string_ref(name))
                        : NO_ATTRIBUTE;
}

void function_set_dictionaries(MlirOperation function, const char *list,
                               const MlirAttribute *dictionaries, int count) {
  Arena arena = {0};
  MlirContext context = op_context(function);
  MlirAttribute *items = ARENA_NEW(&arena, MlirAttribute, count);
  bool any = false;
  for (int i = 0; i < count; i++) {
    items[i] = dictionaries[i].ptr ? dictionaries[i] : mlirDictionaryAttrGet(context, 0, NULL);
    any |= mlirDictionaryAttrGetNumElements(items[i]) > 0;
  }
  if (any || op_attribute(function, list).ptr)
    op_set_attribute(function, list, mlirArrayAttrGet(context, count, items));
  arena_free(&arena);
}

MlirAttribute dictionary_with(MlirContext context, MlirAttribute dictionary, const char *name,
                              MlirAttribute value) {
  Arena arena = {0};
  MlirIdentifier key = mlirIdentifierGet(context, string_ref(name));
  VEC(MlirNamedAttribute) entries = {0};
  if (value.ptr)
    VEC_PUSH(&arena, &entries, mlirNamedAttributeGet(key, value));
  for (intptr_t i = 0; dictionary.ptr && i < mlirDictionaryAttrGetNumElements(dictionary); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(dictionary, i);
    if (!mlirIdentifierEqual(entry.name, key))
      VEC_PUSH(&arena, &entries, entry);
  }
  MlirAttribute result = mlirDictionaryAttrGet(context, entries.count, entries.items);
  arena_free(&arena);
  return result;
}
