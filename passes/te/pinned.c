#include "passes/te/pinned.h"

static void add_symbols(Arena *arena, Map *names, MlirAttribute attribute) {
  if (mlirAttributeIsAFlatSymbolRef(attribute)) {
    map_put_string(arena, names, attribute_text(attribute), names);
  } else if (mlirAttributeIsAArray(attribute)) {
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(attribute); i++)
      add_symbols(arena, names, mlirArrayAttrGetElement(attribute, i));
  } else if (mlirAttributeIsADictionary(attribute)) {
    for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(attribute); i++)
      add_symbols(arena, names, mlirDictionaryAttrGetElement(attribute, i).attribute);
  }
}

Map pinned_symbols(Arena *arena, MlirOperation module) {
  Map names = {0};
  OpList ops = op_collect(arena, module, NULL);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    intptr_t count = op_is(op, "func.call") ? 0 : mlirOperationGetNumAttributes(op);
    for (intptr_t k = 0; k < count; k++)
      add_symbols(arena, &names, mlirOperationGetAttribute(op, k).attribute);
  }
  return names;
}
