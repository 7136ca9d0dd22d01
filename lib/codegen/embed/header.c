#include "codegen/embed/header.h"

#include "codegen/source/scalars.h"
#include "runtime/tensor.h"

#include <string.h>

static void describe_tensor(Arena *arena, const Parameter *parameter, Text *text) {
  const NpucTensorInfo *info = &parameter->port->info;
  const char *macro = parameter->macro;
  Text words = {.arena = arena};
  text_printf(&words, "%s '%s': %s.", parameter->is_output ? "Output" : "Input", info->name,
              typed_shape_text(arena, info->type, info->shape, info->rank));
  if (info->type == NPUC_FLOAT16 || info->type == NPUC_BFLOAT16)
    text_printf(&words, " An element is given by its bits.");
  if (info->type == NPUC_BOOL)
    text_printf(&words, " An element is 0 or 1.");
  if (info->scale != 0)
    text_printf(&words, " It stands for SCALE * (element - ZERO_POINT).");
  if (info->has_default)
    text_printf(&words, " NULL stands for the model's own value.");
  if (parameter->shape_name)
    text_printf(&words,
                " That is an upper bound: a run writes the true sizes to %s, which has RANK "
                "elements, and the tensor is dense in that shape.",
                parameter->shape_name);
  text_printf(text, "\n");
  append_comment(text, text_string(&words));
  text_printf(text, "#define %s_COUNT %" PRId64 "\n", macro, parameter->count);
  text_printf(text, "#define %s_BYTES %zu\n", macro, info->bytes);
  text_printf(text, "#define %s_RANK %zu\n", macro, info->rank);
  for (size_t d = 0; d < info->rank; d++)
    text_printf(text, "#define %s_DIM%zu %" PRId64 "\n", macro, d, info->shape[d]);
  if (info->scale == 0)
    return;
  text_printf(text, "#define %s_SCALE (%s)\n", macro,
              c_decimal_text(arena, info->scale, (float)info->scale == info->scale));
  text_printf(text, "#define %s_ZERO_POINT (%" PRId64 ")\n", macro, info->zero_point);
}

typedef void EntryWriter(const Interface *interface, const EntryPoint *entry, Text *text);

static const char *header_text(const Interface *interface, const char *includes, const char *shared,
                               EntryWriter *write_entry) {
  Arena *arena = interface->arena;
  Text text = {.arena = arena};
  append_heading(interface, &text);
  text_printf(&text,
              "//\n"
              "// Tensors are dense and row-major. An output must not overlap another tensor.\n"
              "#ifndef NPUC_%s_MODEL_H\n#define NPUC_%s_MODEL_H\n\n%s\n"
              "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s",
              interface->macro_prefix, interface->macro_prefix, includes, shared);
  for (int i = 0; i < interface->entries.count; i++) {
    const EntryPoint *entry = &interface->entries.items[i];
    if (interface->entries.count > 1) {
      text_printf(&text, "\n");
      append_comment(&text, arena_printf(arena, "The entry point '%s'.", entry->entry->name));
    }
    for (int k = 0; k < entry->parameters.count; k++)
      describe_tensor(arena, &entry->parameters.items[k], &text);
    write_entry(interface, entry, &text);
  }
  text_printf(&text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
  return text_string(&text);
}

//===--- A static library ---===//

#define RUNTIME_INCLUDE "#include <npuc/runtime.h>\n"

static const char library_shared[] =
    "extern const NpucLinkedArtifact {prefix}_artifact;\n"
    "\n"
    "// For the rest of npuc/runtime.h. npuc_model_unload frees the model.\n"
    "static inline NpucError *{prefix}_load(NpucModel **model) {\n"
    "  return npuc_model_load_linked(&{prefix}_artifact, model);\n"
    "}\n";

static const char library_entry[] =
    "\n"
    "// An instance holds the memory and the threads for one run at a time. `options` may be "
    "NULL.\n"
    "// npuc_instance_destroy frees it.\n"
    "static inline NpucError *{stem}_create_instance(const NpucInstanceOptions *options,\n"
    "    NpucInstance **instance) {\n"
    "  NpucModel *model;\n"
    "  NpucError *error = {prefix}_load(&model);\n"
    "  *instance = NULL;\n"
    "  if (!error)\n"
    "    error = npuc_instance_create(npuc_model_entry(model, {number}), options, instance);\n"
    "  npuc_model_unload(model);\n"
    "  return error;\n"
    "}\n"
    "\n"
    "// Returns NULL, or an error that the caller frees with npuc_error_free.\n"
    "static inline NpucError *{stem}_run({parameters}) {\n"
    "{buffers}"
    "  NpucError *npuc_failure = npuc_instance_check_linked(instance, &{prefix}_artifact, "
    "{number});\n"
    "  if (!npuc_failure)\n"
    "    npuc_failure = npuc_instance_run(instance, {inputs}, {outputs});\n"
    "{shapes}"
    "  return npuc_failure;\n"
    "}\n";

// Declares the inputs' or the outputs' array, and returns the arguments that pass it.
static const char *declare_buffers(const EntryPoint *entry, bool are_outputs, Text *text) {
  const char *name = are_outputs ? "npuc_outputs" : "npuc_inputs";
  size_t count = are_outputs ? entry->entry->output_count : entry->entry->input_count;
  if (!count)
    return "NULL, 0";
  text_printf(text, "  const %s %s[] = {\n", are_outputs ? "NpucOutput" : "NpucInput", name);
  for (int i = 0; i < entry->parameters.count; i++)
    if (entry->parameters.items[i].is_output == are_outputs)
      text_printf(text, "      {%s, %s_BYTES},\n", entry->parameters.items[i].name,
                  entry->parameters.items[i].macro);
  text_printf(text, "  };\n");
  return arena_printf(text->arena, "%s, %zu", name, count);
}

static void write_library_entry(const Interface *interface, const EntryPoint *entry, Text *text) {
  Arena *arena = interface->arena;
  Text buffers = {.arena = arena}, shapes = {.arena = arena};
  const char *inputs = declare_buffers(entry, false, &buffers);
  const char *outputs = declare_buffers(entry, true, &buffers);
  for (int i = 0; i < entry->parameters.count; i++) {
    const Parameter *parameter = &entry->parameters.items[i];
    if (parameter->shape_name)
      text_printf(&shapes,
                  "  for (int npuc_d = 0; !npuc_failure && %s && npuc_d < %s_RANK; npuc_d++)\n"
                  "    %s[npuc_d] = npuc_instance_output_shape(instance, %td)[npuc_d];\n",
                  parameter->shape_name, parameter->macro, parameter->shape_name,
                  parameter->port - entry->entry->outputs);
  }
  text_printf(text, "%s",
              fill_template(arena, library_entry, "prefix", interface->prefix, "stem", entry->stem,
                            "number", arena_printf(arena, "%td", entry - interface->entries.items),
                            "parameters", parameter_list(arena, entry, "NpucInstance *instance"),
                            "buffers", text_string(&buffers), "inputs", inputs, "outputs", outputs,
                            "shapes", text_string(&shapes), NULL));
}

const char *library_header(const Interface *interface) {
  return header_text(
      interface, RUNTIME_INCLUDE,
      fill_template(interface->arena, library_shared, "prefix", interface->prefix, NULL),
      write_library_entry);
}

bool header_is_of_library(const char *text) { return strstr(text, "\n" RUNTIME_INCLUDE) != NULL; }

//===--- Portable C ---===//

static const char portable_shared[] =
    "// All the memory that a run writes, but for its outputs and the stack. It needs no initial\n"
    "// value, and keeps nothing from one run to the next.\n"
    "typedef struct {\n"
    "  int64_t value_at_fault; // after a status above 0, such as the index that was out of range\n"
    "  // The rest is the model's own.\n"
    "{members}"
    "} {prefix}_arena;\n"
    "\n"
    "// A run returns 0 on success, -1 if a pointer is NULL, and the number of a check, from 1, "
    "if\n"
    "// the inputs fail it. After any but 0, the outputs hold nothing of use.\n"
    "const char *{prefix}_status_text(int status);\n";

static void write_portable_entry(const Interface *interface, const EntryPoint *entry, Text *text) {
  Arena *arena = interface->arena;
  text_printf(
      text,
      "\n// Works in a static arena, so only one call may run at a time.\n"
      "int %s_run(%s);\n"
      "// Works in the caller's. Calls in different arenas may run at once.\n"
      "int %s_run_in(%s);\n",
      entry->stem, parameter_list(arena, entry, NULL), entry->stem,
      parameter_list(arena, entry, arena_printf(arena, "%s_arena *arena", interface->prefix)));
}

const char *portable_header(const Interface *interface, const char *members) {
  return header_text(interface, "#include <stdint.h>\n",
                     fill_template(interface->arena, portable_shared, "prefix", interface->prefix,
                                   "members", members, NULL),
                     write_portable_entry);
}
