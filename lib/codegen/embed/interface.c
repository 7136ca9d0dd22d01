#include "codegen/embed/interface.h"

#include "codegen/source/names.h"
#include "ir/function.h"
#include "support/element_type.h"
#include "support/spared_files.h"

#include <string.h>
#include <strings.h>

// Names are chosen in lower case, so that no two give the same macro and none is a macro. These
// leave the locale out of it.
static const char *lower_case(Arena *arena, const char *text) {
  char *copy = arena_printf(arena, "%s", text);
  for (char *at = copy; *at; at++)
    *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
  return copy;
}

static const char *upper_case(Arena *arena, const char *text) {
  char *copy = arena_printf(arena, "%s", text);
  for (char *at = copy; *at; at++)
    *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
  return copy;
}

static bool is_ours(const char *name) {
  return strncasecmp(name, "npuc", strlen("npuc")) == 0 && strchr("_", name[strlen("npuc")]);
}

const char *prefix_problem(const char *name) {
  if (!is_identifier(name) || *name == '_' || name[strlen(name) - 1] == '_' || strstr(name, "__"))
    return "it must begin with a letter, and have only ASCII letters and digits with single "
           "underscores between them";
  if (strlen(name) > LONGEST_PREFIX)
    return "it may have at most 48 characters";
  return is_ours(name) ? "names that begin with 'npuc_' are the runtime's" : NULL;
}

const char *prefix_from(Arena *arena, const char *text) {
  const char *name = plain_name(arena, text, LONGEST_PREFIX - 1);
  if (strcmp(name, "v") == 0 && !strchr(text, 'v'))
    return "model";
  return is_ours(name) ? prefix_from(arena, arena_printf(arena, "model_%s", name)) : name;
}

// More follows a stem, so it needs no underscore to set it apart from a reserved word.
static const char *take_stem(Names *names, const char *wanted) {
  const char *name = names_take(names, lower_case(names->arena, wanted));
  return arena_string(names->arena, name, strlen(name) - (name[strlen(name) - 1] == '_'));
}

static CType element_c_type(NpucElementType type) {
  static const CType types[] = {
      [NPUC_FLOAT32] = C_F32,  [NPUC_FLOAT64] = C_F64, [NPUC_FLOAT16] = C_U16,
      [NPUC_BFLOAT16] = C_U16, [NPUC_BOOL] = C_U8,     [NPUC_INT8] = C_I8,
      [NPUC_UINT8] = C_U8,     [NPUC_INT16] = C_I16,   [NPUC_UINT16] = C_U16,
      [NPUC_INT32] = C_I32,    [NPUC_UINT32] = C_U32,  [NPUC_INT64] = C_I64,
      [NPUC_UINT64] = C_U64};
  return types[type];
}

static void add_parameters(Arena *arena, EntryPoint *entry, const Port *ports, size_t count,
                           bool are_outputs) {
  for (size_t i = 0; i < count; i++) {
    const NpucTensorInfo *info = &ports[i].info;
    VEC_PUSH(arena, &entry->parameters,
             (Parameter){&ports[i], are_outputs, element_c_type(info->type),
                         .count = (int64_t)info->bytes / element_type_bytes(info->type)});
  }
}

static void name_parameters(Arena *arena, EntryPoint *entry, Names *macros) {
  Names names = {.arena = arena};
  // What the functions' bodies use besides.
  const char *own[] = {"arena", "instance", arena_printf(arena, "%s_run_in", entry->stem)};
  for (int i = 0; i < COUNT_OF(own); i++)
    names_take(&names, own[i]);
  // A name that is one of C already goes first, and so stays as it is.
  for (int turn = 0; turn < 2; turn++) {
    for (int i = 0; i < entry->parameters.count; i++) {
      Parameter *parameter = &entry->parameters.items[i];
      const char *given = parameter->port->info.name, *lower = lower_case(arena, given);
      if (parameter->name || (!turn && strcmp(plain_name(arena, lower, SIZE_MAX), given) != 0))
        continue;
      parameter->name = names_take(&names, lower);
      const char *stem = arena_printf(arena, "%s_%s", entry->stem, parameter->name);
      parameter->macro = upper_case(arena, take_stem(macros, stem));
    }
  }
  for (int i = 0; i < entry->parameters.count; i++) {
    Parameter *parameter = &entry->parameters.items[i];
    if (parameter->port->size_offsets)
      parameter->shape_name = names_take(&names, arena_printf(arena, "%s_shape", parameter->name));
  }
}

static void name_entries(Interface *interface) {
  Arena *arena = interface->arena;
  const NpucModel *model = interface->model;
  Names stems = {.arena = arena}, macros = {.arena = arena};
  for (size_t i = 0; i < model->entry_count; i++) {
    EntryPoint entry = {&model->entries[i], .stem = interface->prefix};
    if (model->entry_count > 1)
      entry.stem =
          arena_printf(arena, "%s_%s", interface->prefix, take_stem(&stems, entry.entry->name));
    add_parameters(arena, &entry, entry.entry->inputs, entry.entry->input_count, false);
    add_parameters(arena, &entry, entry.entry->outputs, entry.entry->output_count, true);
    name_parameters(arena, &entry, &macros);
    VEC_PUSH(arena, &interface->entries, entry);
  }
}

bool interface_open(Arena *arena, MlirOperation module, const char *prefix, const char *target_name,
                    Interface *interface) {
  *interface = (Interface){arena, module, .prefix = prefix,
                           .macro_prefix = upper_case(arena, prefix), .target_name = target_name};
  Map symbols = module_symbols(arena, module);
  MlirOperation global = symbols_find(&symbols, ARTIFACT_MANIFEST_SYMBOL);
  MlirAttribute value = global.ptr ? op_attribute(global, "value") : NO_ATTRIBUTE;
  if (!value.ptr || !mlirAttributeIsAString(value))
    return ir_error(op_location(module), "@" ARTIFACT_MANIFEST_SYMBOL " must hold the manifest");
  MlirStringRef bytes = mlirStringAttrGetValue(value);
  NpucError *error = model_from_manifest(bytes.data, bytes.length, &interface->model);
  if (error) {
    ir_error(op_location(module), "%s", npuc_error_message(error));
    npuc_error_free(error);
    return false;
  }
  name_entries(interface);
  return true;
}

void interface_close(Interface *interface) { npuc_model_unload(interface->model); }

void append_heading(const Interface *interface, Text *text) {
  text_printf(text,
              EMBEDDING_MARK NPUC_VERSION ". Compiling the model again replaces this file.\n");
  append_comment(text, arena_printf(interface->arena, "Model: %s. Target: %s.", interface->prefix,
                                    interface->target_name));
}

const char *parameter_list(Arena *arena, const EntryPoint *entry, const char *first) {
  enum { MOST_ON_ONE_LINE = 2 };
  bool is_long = entry->parameters.count > MOST_ON_ONE_LINE;
  const char *comma = is_long ? ",\n    " : ", ";
  Text list = {.arena = arena};
  text_printf(&list, "%s", first ? first : "");
  for (int i = 0; i < entry->parameters.count; i++) {
    const Parameter *parameter = &entry->parameters.items[i];
    text_printf(&list, "%s%s%s *%s", list.length ? comma : "", parameter->is_output ? "" : "const ",
                c99_language.types[parameter->type], parameter->name);
    if (parameter->shape_name)
      text_printf(&list, ", int64_t *%s", parameter->shape_name);
  }
  return list.length ? arena_printf(arena, "%s%s", is_long ? "\n    " : "", list.bytes) : "void";
}

const char *argument_list(Arena *arena, const EntryPoint *entry, const char *first) {
  Text list = {.arena = arena};
  text_printf(&list, "%s", first);
  for (int i = 0; i < entry->parameters.count; i++) {
    const Parameter *parameter = &entry->parameters.items[i];
    text_printf(&list, ", %s", parameter->name);
    if (parameter->shape_name)
      text_printf(&list, ", %s", parameter->shape_name);
  }
  return text_string(&list);
}

const char *shape_list(Arena *arena, const Parameter *parameter) {
  const NpucTensorInfo *info = &parameter->port->info;
  Text list = {.arena = arena};
  for (size_t d = 0; d < info->rank; d++)
    text_printf(&list, "%s%" PRId64, d ? ", " : "", info->shape[d]);
  return text_string(&list);
}
