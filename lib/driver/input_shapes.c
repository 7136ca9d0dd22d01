#include "driver/input_shapes.h"

#include "dialects/te/te.h"
#include "ir/function.h"
#include "ir/shape_flag.h"
#include "passes/frontend/foreign.h"

#include <string.h>

static void forget_dimension_names(Arena *arena, MlirOperation function, int position) {
  int count = op_argument_count(function);
  MlirAttribute *dictionaries = ARENA_NEW(arena, MlirAttribute, count);
  for (int i = 0; i < count; i++)
    dictionaries[i] = function_dictionary(function, "arg_attrs", i);
  dictionaries[position] =
      dictionary_with(op_context(function), dictionaries[position], DIMS_ATTRIBUTE, NO_ATTRIBUTE);
  function_set_dictionaries(function, "arg_attrs", dictionaries, count);
}

static NpucError *fix_input(Session *session, const char *flag) {
  Arena *arena = &session->arena;
  const char *equals = strrchr(flag, '=');
  Shape shape;
  if (!equals)
    return error_new("expected NAME=1x3x224x224");
  NpucError *error = shape_flag_parse(equals + 1, &shape);
  if (error)
    return error;
  const char *wanted = arena_string(arena, flag, (size_t)(equals - flag));
  Builder b = builder_new(arena, session->context);
  OpList functions = module_functions(arena, mlirModuleGetOperation(session->module));
  Text names = {.arena = arena};
  bool is_found = false;
  for (int f = 0; f < functions.count; f++) {
    MlirOperation function = functions.items[f];
    for (int i = 0; function_is_public(function) && i < op_argument_count(function); i++) {
      const char *name =
          attribute_text(function_attribute(function, "arg_attrs", i, NAME_ATTRIBUTE));
      name = name ? name : arena_printf(arena, "input_%d", i);
      text_printf(&names, "%s'%s'", names.length ? ", " : "", name);
      if (strcmp(name, wanted) != 0)
        continue;
      MlirType type = value_type(op_argument(function, i));
      if (!type_allows_shape(type, shape))
        return error_new("the input is %s", type_text(arena, type));
      if (!op_is(op_terminator(function), "func.return"))
        return error_new("'@%s' must have one block", function_name(function));
      fix_foreign_argument(&b, function, i, shape);
      forget_dimension_names(arena, function, i);
      is_found = true;
    }
  }
  return is_found ? NULL
                  : error_new("there is no input '%s'; there are %s", wanted,
                              names.length ? text_string(&names) : "none");
}

NpucError *session_fix_input_shapes(Session *session, OptionValues shapes) {
  for (int i = 0; i < shapes.count; i++) {
    NpucError *error = fix_input(session, shapes.items[i]);
    if (error)
      return error_wrap(error, "%s: --input-shape %s", session->model_path, shapes.items[i]);
  }
  return NULL;
}
