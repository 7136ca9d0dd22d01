#include "passes/graph/settle_checks.h"

#include "ir/constant.h"
#include "ir/hidden_results.h"
#include "runtime/artifact_format.h"

#include <string.h>

static bool settle_function(Builder *b, MlirOperation function, void *called) {
  MlirOperation end = op_terminator(function);
  if (!function_is_public(function) || !op_attribute(function, "res_attrs").ptr ||
      !op_is(end, "func.return") || map_get_string(called, function_name(function)))
    return true;
  if (!verify_hidden_results(b->arena, function))
    return false;
  ValueList kept = {0}, dropped = {0};
  VEC(MlirAttribute) dictionaries = {0};
  for (int i = 0; i < op_operand_count(end); i++) {
    MlirValue value = op_operand(end, i);
    MlirAttribute dictionary = function_dictionary(function, "res_attrs", i);
    const char *message = result_check_message(dictionary);
    if (!message || !constant_of(value).ptr) {
      VEC_PUSH(b->arena, &kept, value);
      VEC_PUSH(b->arena, &dictionaries, dictionary);
      continue;
    }
    MlirLocation location = mlirValueGetLocation(value);
    MlirStringRef bytes;
    uint64_t status;
    if (!constant_bytes(b->arena, constant_of(value), location, &bytes))
      return false;
    memcpy(&status, bytes.data, sizeof status);
    if (status)
      return ir_error(location, ARTIFACT_CHECK_FORMAT, message, artifact_value_at_fault(status));
    if (value_position(dropped, value) < 0)
      VEC_PUSH(b->arena, &dropped, value);
  }
  mlirOperationSetOperands(end, kept.count, kept.items);
  function_update_type(function);
  function_set_dictionaries(function, "res_attrs", dictionaries.items, dictionaries.count);
  for (int i = 0; i < dropped.count; i++)
    if (!value_is_used(dropped.items[i]))
      mlirOperationDestroy(value_definition(dropped.items[i]));
  return true;
}

bool settle_constant_checks(PassRun *run) {
  Map called = {0};
  OpList calls = op_collect(run->arena, run->module, "func.call");
  for (int i = 0; i < calls.count; i++)
    map_put_string(run->arena, &called, op_string(calls.items[i], "callee"), run);
  return pass_each_function(run, settle_function, &called);
}
