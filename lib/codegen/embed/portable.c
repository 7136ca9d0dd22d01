#include "codegen/embed/portable.h"

#include "codegen/embed/initializer.h"
#include "codegen/embed/typed_arena.h"
#include "codegen/source/c99.h"
#include "codegen/source/translator.h"
#include "dialects/loop/loop.h"
#include "ir/function.h"
#include "support/integer.h"

#include <string.h>

typedef struct {
  MlirOperation function;
  ScratchSizes scratch;
} Kernel;

typedef struct {
  Arena *arena;
  const Interface *interface;
  const Target *target;
  PortableProgram *program;
  C99File file;
  Map symbols;
  Map kernels;                                           // symbol -> Kernel
  Map weights;                                           // offset -> Weight
  Map weight_names;                                      // offset -> text, of those that are used
  VEC(const char *) failures;                            // what each status from 1 on says
  int64_t elements[C_TYPE_COUNT], scratch[C_TYPE_COUNT]; // in the arena's arrays
  // Of the entry point at hand.
  const EntryPoint *entry;
  TypedArena typed;
  Text body;
} Writer;

static const Kernel *kernel_of(const Writer *w, const Step *step) {
  return map_get_string(&w->kernels, step->symbol);
}

static CType argument_type(const Writer *w, const Step *step, size_t position) {
  return c_type_of(value_type(op_argument(kernel_of(w, step)->function, (int)position)));
}

// Writes the step's kernel, unless an earlier step has.
static bool add_kernel(Writer *w, const Step *step) {
  if (kernel_of(w, step))
    return true;
  MlirOperation function = symbols_find(&w->symbols, step->symbol);
  Kernel *kernel = ARENA_NEW(w->arena, Kernel, 1);
  kernel->function = function;
  map_put_string(w->arena, &w->kernels, step->symbol, kernel);
  if (!c99_add_kernel(&w->file, function, w->target, &kernel->scratch))
    return false;
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    w->scratch[type] = max_i64(w->scratch[type], kernel->scratch.elements[type]);
  return true;
}

static void plan_arena(Writer *w) {
  const NpucEntry *entry = w->entry->entry;
  w->typed = (TypedArena){0};
  for (const Step *step = entry->steps; step < entry->steps + entry->step_count; step++)
    for (size_t i = 0; i < step->argument_count; i++)
      if (step->arguments[i].space == ARTIFACT_ARENA && step->arguments[i].bytes)
        typed_arena_add(w->arena, &w->typed, argument_type(w, step, i),
                        (int64_t)step->arguments[i].offset, (int64_t)step->arguments[i].bytes);
  for (size_t i = 0; i < entry->check_count; i++)
    typed_arena_add(w->arena, &w->typed, C_U64, (int64_t)entry->checks[i].offset, sizeof(uint64_t));
  for (const Port *port = entry->outputs; port < entry->outputs + entry->output_count; port++)
    for (size_t d = 0; port->size_offsets && d < port->info.rank; d++)
      if (port->size_offsets[d] >= 0)
        typed_arena_add(w->arena, &w->typed, C_I64, port->size_offsets[d], sizeof(int64_t));
  typed_arena_pack(&w->typed);
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    w->elements[type] = max_i64(w->elements[type], w->typed.elements[type]);
}

static const char *arena_element(const Writer *w, CType type, int64_t offset) {
  return arena_printf(w->arena, "arena->%s[%" PRId64 "]", c99_short_name(type),
                      typed_arena_position(&w->typed, type, offset));
}

static const char *weight_name(Arena *arena, int number) {
  return arena_printf(arena, "npuc_weights_%d", number);
}

static const char *use_weight(Writer *w, uint64_t offset) {
  const Weight *weight = map_get_bytes(&w->weights, &offset, sizeof offset);
  if (!map_get_bytes(&w->weight_names, &offset, sizeof offset)) {
    map_put_bytes(w->arena, &w->weight_names, &offset, sizeof offset,
                  (void *)weight_name(w->arena, w->program->weights.count));
    VEC_PUSH(w->arena, &w->program->weights, *weight);
  }
  return map_get_bytes(&w->weight_names, &offset, sizeof offset);
}

static const char *argument_text(Writer *w, ArtifactBuffer buffer, CType type) {
  // Even an empty tensor reaches a kernel as a valid address.
  if (!buffer.bytes)
    return arena_printf(w->arena, "(%s[1]){0}", c99_language.types[type]);
  if (buffer.space == ARTIFACT_WEIGHTS)
    return use_weight(w, buffer.offset);
  if (buffer.space == ARTIFACT_ARENA)
    return arena_printf(w->arena, "&%s", arena_element(w, type, (int64_t)buffer.offset));
  size_t position =
      buffer.index + (buffer.space == ARTIFACT_OUTPUT ? w->entry->entry->input_count : 0);
  return w->entry->parameters.items[position].name;
}

static void write_step(Writer *w, const Step *step) {
  Text list = {.arena = w->arena};
  for (size_t i = 0; i < step->argument_count; i++)
    text_printf(&list, "%s\n      %s", i ? "," : "",
                argument_text(w, step->arguments[i], argument_type(w, step, i)));
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    if (kernel_of(w, step)->scratch.elements[type])
      text_printf(&list, "%s\n      arena->scratch_%s", list.length ? "," : "",
                  c99_short_name(type));
  Text comment = {.arena = w->arena};
  append_comment(&comment, step->info.nodes);
  for (const char *line = comment.bytes; *line; line = strchr(line, '\n') + 1)
    text_printf(&w->body, "  %.*s\n", (int)strcspn(line, "\n"), line);
  text_printf(&w->body, "  %s(%s);\n", step->symbol, text_string(&list));
}

static void write_pointer_checks(Writer *w) {
  text_printf(&w->body, "  if (!arena)\n    return -1;\n");
  for (int i = 0; i < w->entry->parameters.count; i++) {
    const Parameter *parameter = &w->entry->parameters.items[i];
    const char *name = parameter->name;
    if (!parameter->count)
      text_printf(&w->body, "  (void)%s;\n", name);
    else if (!parameter->port->info.has_default)
      text_printf(&w->body, "  if (!%s)\n    return -1;\n", name);
    else
      text_printf(&w->body, "  if (!%s)\n    %s = %s;\n", name, name,
                  use_weight(w, parameter->port->default_offset));
  }
}

// Returns its status.
static int add_failure(Writer *w, const char *message) {
  VEC_PUSH(w->arena, &w->failures, message);
  return w->failures.count;
}

static void write_check(Writer *w, Check check) {
  const char *word = arena_element(w, C_U64, (int64_t)check.offset);
  text_printf(&w->body,
              "  if (%s) {\n"
              "    arena->value_at_fault = %s == 0x%" PRIx64 "u ? 0 : (int64_t)%s;\n"
              "    return %d;\n"
              "  }\n",
              word, word, (uint64_t)ARTIFACT_STATUS_OF_ZERO, word, add_failure(w, check.message));
}

static void write_true_shape(Writer *w, const Parameter *output) {
  const Port *port = output->port;
  Text sizes = {.arena = w->arena};
  for (size_t d = 0; d < port->info.rank; d++)
    text_printf(&sizes, "%s%s", d ? ", " : "",
                port->size_offsets[d] < 0 ? arena_printf(w->arena, "%" PRId64, port->info.shape[d])
                                          : arena_element(w, C_I64, port->size_offsets[d]));
  int status = add_failure(
      w, arena_printf(w->arena, "output '%s' is larger than its upper bound", port->info.name));
  text_printf(&w->body,
              "  {\n"
              "    static const int64_t npuc_bounds[] = {%s};\n"
              "    const int64_t npuc_sizes[] = {%s};\n"
              "    if (!npuc_compact(%s, %d, npuc_bounds, npuc_sizes, %zu)) {\n"
              "      arena->value_at_fault = 0;\n"
              "      return %d;\n"
              "    }\n"
              "    for (int npuc_d = 0; %s && npuc_d < %zu; npuc_d++)\n"
              "      %s[npuc_d] = npuc_sizes[npuc_d];\n"
              "  }\n",
              shape_list(w->arena, output), text_string(&sizes), output->name,
              c_bytes(output->type), port->info.rank, status, output->shape_name, port->info.rank,
              output->shape_name);
  c99_note_calls(&w->file, "npuc_compact()");
}

static bool write_entry(Writer *w, const EntryPoint *entry) {
  const NpucEntry *described = entry->entry;
  w->entry = entry;
  w->body = (Text){.arena = w->arena};
  for (size_t i = 0; i < described->step_count; i++)
    if (!add_kernel(w, &described->steps[i]))
      return false;
  plan_arena(w);
  write_pointer_checks(w);
  for (size_t i = 0; i < described->step_count; i++)
    write_step(w, &described->steps[i]);
  for (size_t i = 0; i < described->check_count; i++)
    write_check(w, described->checks[i]);
  for (int i = 0; i < entry->parameters.count; i++)
    if (entry->parameters.items[i].shape_name)
      write_true_shape(w, &entry->parameters.items[i]);
  const char *first = arena_printf(w->arena, "%s_arena *arena", w->interface->prefix);
  text_printf(&w->program->entries, "\nint %s_run_in(%s) {\n%s  return 0;\n}\n", entry->stem,
              parameter_list(w->arena, entry, first), text_string(&w->body));
  return true;
}

static void write_static_entries(const Writer *w) {
  const Interface *interface = w->interface;
  Text *text = &w->program->entries;
  text_printf(text, "\n#ifndef %s_NO_STATIC_ARENA\nstatic %s_arena npuc_arena;\n",
              interface->macro_prefix, interface->prefix);
  for (int i = 0; i < interface->entries.count; i++) {
    const EntryPoint *entry = &interface->entries.items[i];
    text_printf(text, "\nint %s_run(%s) {\n  return %s_run_in(%s);\n}\n", entry->stem,
                parameter_list(w->arena, entry, NULL), entry->stem,
                argument_list(w->arena, entry, "&npuc_arena"));
  }
  text_printf(text, "#endif\n");
}

static void write_status_text(const Writer *w) {
  Text *text = &w->program->entries;
  text_printf(text,
              "\nconst char *%s_status_text(int status) {\n"
              "  switch (status) {\n"
              "  case -1:\n    return \"a pointer is NULL\";\n"
              "  case 0:\n    return \"success\";\n",
              w->interface->prefix);
  for (int i = 0; i < w->failures.count; i++)
    text_printf(text, "  case %d:\n    return %s;\n", i + 1,
                string_literal(w->arena, w->failures.items[i]));
  text_printf(text, "  default:\n    return \"no status of this model\";\n  }\n}\n");
}

// The widest come first, so that no padding lies between them.
static const char *arena_members(const Writer *w) {
  Text text = {.arena = w->arena};
  for (int bytes = sizeof(uint64_t); bytes; bytes /= 2)
    for (CType type = 0; type < C_TYPE_COUNT; type++)
      for (int is_scratch = 0; c_bytes(type) == bytes && is_scratch < 2; is_scratch++) {
        int64_t count = (is_scratch ? w->scratch : w->elements)[type];
        if (count)
          text_printf(&text, "  %s %s%s[%" PRId64 "];\n", c99_language.types[type],
                      is_scratch ? "scratch_" : "", c99_short_name(type), count);
      }
  return text_string(&text);
}

bool portable_build(const Interface *interface, const Target *target, PortableProgram *program) {
  Arena *arena = interface->arena;
  *program = (PortableProgram){interface, .entries.arena = arena};
  Writer w = {arena,   interface,       target,
              program, c99_file(arena), .symbols = module_symbols(arena, interface->module)};
  Weights weights;
  if (!weights_of(arena, interface->module, &weights))
    return false;
  for (int i = 0; i < weights.tensors.count; i++) {
    Weight *weight = &weights.tensors.items[i];
    if (shaped_type_bytes(mlirAttributeGetType(weight->elements)))
      map_put_bytes(arena, &w.weights, &weight->offset, sizeof weight->offset, weight);
  }
  for (int i = 0; i < interface->entries.count; i++)
    if (!write_entry(&w, &interface->entries.items[i]))
      return false;
  write_static_entries(&w);
  write_status_text(&w);
  program->members = arena_members(&w);
  program->preamble = c99_preamble(&w.file);
  program->kernels = text_string(&w.file.kernels);
  return true;
}

bool portable_write(const PortableProgram *program, const char *declarations,
                    MlirStringCallback write, void *sink) {
  const Interface *interface = program->interface;
  Text heading = {.arena = interface->arena};
  append_heading(interface, &heading);
  const char *pieces[] = {text_string(&heading), program->preamble, program->kernels};
  for (int i = 0; i < COUNT_OF(pieces); i++)
    write(string_ref(pieces[i]), sink);
  for (int i = 0; i < program->weights.count; i++) {
    MlirAttribute elements = program->weights.items[i].elements;
    MlirType tensor = mlirAttributeGetType(elements);
    CType type = c_type_of(buffer_type(shape_of(tensor), element_of(tensor), NULL));
    if (!write_initializer(op_location(interface->module), weight_name(interface->arena, i), type,
                           elements, write, sink))
      return false;
  }
  // Only now, so that none of its macros meets a name in a kernel.
  write(string_ref("\n"), sink);
  write(string_ref(declarations), sink);
  write(string_ref(text_string(&program->entries)), sink);
  return true;
}
