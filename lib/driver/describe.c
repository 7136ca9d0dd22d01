// What a model declares, for a caller that specialises it.
#include "npuc/compiler.h"

#include "dialects/te/te.h"
#include "driver/model_kind.h"
#include "driver/session.h"
#include "ir/function.h"
#include "onnx/import.h"
#include "support/json.h"

#include <inttypes.h>
#include <string.h>

static void describe_shape(Text *json, MlirType type, MlirAttribute names) {
  if (!mlirTypeIsAShaped(type) || !mlirShapedTypeHasRank(type)) {
    text_printf(json, "%s", mlirTypeIsAShaped(type) ? "null" : "[]");
    return;
  }
  intptr_t named =
      names.ptr && mlirAttributeIsAArray(names) ? mlirArrayAttrGetNumElements(names) : 0;
  text_printf(json, "[");
  for (intptr_t i = 0, next = 0; i < mlirShapedTypeGetRank(type); i++) {
    text_printf(json, "%s", i ? ", " : "");
    if (!mlirShapedTypeIsDynamicDim(type, i))
      text_printf(json, "%" PRId64, mlirShapedTypeGetDimSize(type, i));
    else if (next < named && mlirAttributeIsAString(mlirArrayAttrGetElement(names, next)))
      json_append_string(json, attribute_text(mlirArrayAttrGetElement(names, next++)));
    else
      text_printf(json, "null");
  }
  text_printf(json, "]");
}

static void describe_entry(Text *json, MlirOperation entry) {
  for (int i = 0, count = 0; i < op_argument_count(entry); i++) {
    if (function_attribute(entry, "arg_attrs", i, OUTPUT_ATTRIBUTE).ptr)
      continue;
    MlirAttribute name = function_attribute(entry, "arg_attrs", i, NAME_ATTRIBUTE);
    text_printf(json, "%s{\"name\": ", count ? ", " : "");
    json_append_string(json, name.ptr && mlirAttributeIsAString(name)
                                 ? attribute_text(name)
                                 : arena_printf(json->arena, "input_%d", count));
    text_printf(json, ", \"shape\": ");
    describe_shape(json, value_type(op_argument(entry, i)),
                   function_attribute(entry, "arg_attrs", i, DIMS_ATTRIBUTE));
    text_printf(json, ", \"has_default\": %s}",
                function_attribute(entry, "arg_attrs", i, DEFAULT_ATTRIBUTE).ptr ? "true"
                                                                                 : "false");
    count++;
  }
}

static void describe_name(Text *json, Map *seen, MlirAttribute name) {
  if (!name.ptr || !mlirAttributeIsAString(name) || map_get(seen, name.ptr))
    return;
  text_printf(json, "%s", seen->count ? ", " : "");
  json_append_string(json, attribute_text(name));
  map_put(json->arena, seen, name.ptr, json);
}

static void describe_dims(Text *json, Map *seen, MlirOperation function) {
  if (!op_body(function).ptr)
    return;
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirAttribute names = function_attribute(function, "arg_attrs", i, DIMS_ATTRIBUTE);
    bool is_list = names.ptr && mlirAttributeIsAArray(names);
    for (intptr_t k = 0; is_list && k < mlirArrayAttrGetNumElements(names); k++)
      describe_name(json, seen, mlirArrayAttrGetElement(names, k));
  }
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "te.dim"))
      describe_name(json, seen, op_attribute(op, "name"));
}

static NpucError *describe_mlir(Session *session, const MappedFile *file, Text *json) {
  NpucError *error = session_parse_mlir(session, file);
  if (error)
    return error;
  OpList functions = module_functions(&session->arena, mlirModuleGetOperation(session->module));
  text_printf(json, "{\"inputs\": [");
  for (int i = 0; i < functions.count; i++)
    if (function_is_public(functions.items[i])) {
      describe_entry(json, functions.items[i]);
      break;
    }
  text_printf(json, "], \"dims\": [");
  Map seen = {0};
  for (int i = 0; i < functions.count; i++)
    describe_dims(json, &seen, functions.items[i]);
  text_printf(json, "], \"files\": []}");
  return NULL;
}

static NpucError *describe(const char *path, MlirStringRef bytes, const NpucCompileOptions *options,
                           char **result) {
  Session session;
  NpucError *error = session_open(&session, path, options ? options : &(NpucCompileOptions){0});
  session.bytes = bytes;
  MappedFile file = {0};
  Text json = {.arena = &session.arena};
  if (!error)
    error = session_map_model(&session, &file);
  if (!error)
    error = model_is_onnx(path, &file)
                ? error_wrap(onnx_describe(bytes.length ? NULL : path, &file, &json), "%s",
                             session.model_path)
                : describe_mlir(&session, &file, &json);
  if (!error) {
    *result = strdup(text_string(&json));
    error = *result ? NULL : error_new("out of memory");
  }
  file_unmap(&file);
  session_close(&session);
  return error;
}

NpucError *npuc_describe_model(const char *model_path, const NpucCompileOptions *options,
                               char **json) {
  *json = NULL;
  return model_path ? describe(model_path, (MlirStringRef){0}, options, json)
                    : error_new("npuc_describe_model needs the path of a model");
}

NpucError *npuc_describe_model_bytes(const void *bytes, size_t size,
                                     const NpucCompileOptions *options, char **json) {
  *json = NULL;
  return bytes && size ? describe(IN_MEMORY_NAME, mlirStringRefCreate(bytes, size), options, json)
                       : error_new(IN_MEMORY_NAME ": the model is empty");
}
