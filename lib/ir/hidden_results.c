#include "ir/hidden_results.h"

#include <string.h>

static MlirAttribute entry_of(MlirAttribute dictionary, const char *name) {
  return dictionary.ptr ? mlirDictionaryAttrGetElementByName(dictionary, string_ref(name))
                        : NO_ATTRIBUTE;
}

const char *result_check_message(MlirAttribute dictionary) {
  return attribute_text(entry_of(dictionary, CHECK_ATTRIBUTE));
}

const char *result_size_name(MlirAttribute dictionary) {
  return attribute_text(entry_of(dictionary, SIZE_ATTRIBUTE));
}

const char *result_bounded_by(MlirAttribute dictionary, int dimension) {
  MlirAttribute names = entry_of(dictionary, SIZES_ATTRIBUTE);
  if (!names.ptr || !mlirAttributeIsAArray(names) ||
      dimension >= mlirArrayAttrGetNumElements(names))
    return NULL;
  const char *name = attribute_text(mlirArrayAttrGetElement(names, dimension));
  return name && *name ? name : NULL;
}

EntryResults entry_results(Arena *arena, MlirOperation function) {
  EntryResults results = {0};
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirType type = value_type(op_argument(function, i));
    if (mlirTypeIsAMemRef(type) &&
        function_attribute(function, "arg_attrs", i, OUTPUT_ATTRIBUTE).ptr)
      VEC_PUSH(arena, &results,
               (EntryResult){tensor_type(shape_of(type), element_of(type)),
                             function_dictionary(function, "arg_attrs", i)});
  }
  MlirOperation end = op_terminator(function);
  for (int i = 0; op_is(end, "func.return") && i < op_operand_count(end); i++)
    VEC_PUSH(arena, &results,
             (EntryResult){value_type(op_operand(end, i)),
                           function_dictionary(function, "res_attrs", i)});
  return results;
}

int entry_find_size(EntryResults results, const char *name) {
  for (int i = 0; i < results.count; i++) {
    const char *own = result_size_name(results.items[i].dictionary);
    if (own && strcmp(own, name) == 0)
      return i;
  }
  return -1;
}

static bool is_scalar_of(MlirType type, NpucElementType element) {
  return !shape_of(type).rank && element_code(element_of(type)) == element;
}

static bool sizes_are_valid(EntryResults results, EntryResult result) {
  MlirAttribute names = entry_of(result.dictionary, SIZES_ATTRIBUTE);
  int rank = shape_of(result.type).rank;
  if (!names.ptr)
    return true;
  if (!mlirAttributeIsAArray(names) || mlirArrayAttrGetNumElements(names) != rank)
    return false;
  for (int d = 0; d < rank; d++) {
    const char *name = attribute_text(mlirArrayAttrGetElement(names, d));
    if (!name || (*name && entry_find_size(results, name) < 0))
      return false;
  }
  return true;
}

bool verify_hidden_results(Arena *arena, MlirOperation function) {
  EntryResults results = entry_results(arena, function);
  for (int i = 0; i < results.count; i++) {
    EntryResult result = results.items[i];
    const char *size = result_size_name(result.dictionary);
    if (entry_of(result.dictionary, CHECK_ATTRIBUTE).ptr &&
        !(result_check_message(result.dictionary) && is_scalar_of(result.type, NPUC_UINT64)))
      return op_error(function, "result %d: " CHECK_ATTRIBUTE " must be a string on a tensor<ui64>",
                      i);
    if (entry_of(result.dictionary, SIZE_ATTRIBUTE).ptr &&
        !(size && is_scalar_of(result.type, NPUC_INT64) && entry_find_size(results, size) == i))
      return op_error(
          function, "result %d: " SIZE_ATTRIBUTE " must be a name of its own on a tensor<i64>", i);
    if (!sizes_are_valid(results, result))
      return op_error(function,
                      "result %d: " SIZES_ATTRIBUTE " must have, for each dimension, \"\" or the "
                      "name that another result has as its " SIZE_ATTRIBUTE,
                      i);
  }
  return true;
}
