// The frame of a file of source, and of each function in it.
#include "codegen/source/source.h"

#include "codegen/source/translator.h"
#include "dialects/loop/dispatch.h"
#include "ir/function.h"
#include "runtime/artifact_format.h"

#include <string.h>

typedef struct {
  const Target *target;
  const Language *language;
  Helpers helpers;
  Text functions;
  Names names; // of the functions
  bool uses_f64;
} File;

static const char *number_text(Arena *arena, int64_t number) {
  return arena_printf(arena, "%lld", (long long)number);
}

static const char *sizes_text(Arena *arena, MlirOperation grid, GridAxis first) {
  Shape sizes = {0};
  for (int axis = 0; axis < GRID_THREAD_X; axis++) {
    sizes.dims[axis] = grid_extent(grid, (GridAxis)((int)first + axis));
    sizes.rank = !axis || sizes.dims[axis] > 1 ? axis + 1 : sizes.rank;
  }
  return shape_text(arena, sizes);
}

static void write_heading(File *file, Arena *arena, MlirOperation function, MlirOperation grid) {
  text_printf(&file->functions, "\n// Blocks: %s. Threads in each: %s.",
              sizes_text(arena, grid, GRID_BLOCK_X), sizes_text(arena, grid, GRID_THREAD_X));
  int64_t shared = grid_shared_bytes(arena, grid);
  if (shared)
    text_printf(&file->functions, " Shared memory: %lld bytes.", (long long)shared);
  text_printf(&file->functions, "\n");
  const char *nodes = location_names(arena, op_location(function));
  if (*nodes)
    append_comment(&file->functions, arena_printf(arena, "Nodes: %s", nodes));
  text_printf(&file->functions, "%s(",
              fill_template(arena, file->language->function, "name", function_name(function), "x",
                            number_text(arena, grid_extent(grid, GRID_THREAD_X)), "y",
                            number_text(arena, grid_extent(grid, GRID_THREAD_Y)), "z",
                            number_text(arena, grid_extent(grid, GRID_THREAD_Z)), "threads",
                            number_text(arena, grid_threads(grid)), NULL));
}

// These two return the parameter's text.

static const char *declare_counter(Translator *t, MlirOperation function, int position,
                                   const char *name) {
  MlirAttribute extent = function_attribute(function, "arg_attrs", position, EXTENT_ATTRIBUTE);
  Range range = c_range(C_I64);
  if (extent.ptr && mlirAttributeIsAInteger(extent) && mlirIntegerAttrGetValueInt(extent) > 1 &&
      mlirIntegerAttrGetValueInt(extent) < INDEX_UNBOUNDED)
    range = (Range){0, mlirIntegerAttrGetValueInt(extent) - 1};
  Node *word = CODE(&t->code, NODE_WORD, .format = name, .binding = BINDS_PRIMARY, .type = C_I64,
                    .range = range);
  c_index_of(&t->code, word);
  define_scalar(t, op_argument(function, position), word);
  return fill_template(t->code.arena, t->code.language->counter_parameter, "name", name, "position",
                       number_text(t->code.arena, position), NULL);
}

static const char *declare_buffer(Translator *t, MlirOperation function, int position,
                                  const char *name, Names *names) {
  Arena *arena = t->code.arena;
  const Language *language = t->code.language;
  MlirValue buffer = op_argument(function, position);
  Array memory = {CODE(&t->code, NODE_WORD, .format = name, .binding = BINDS_PRIMARY),
                  MEMORY_GLOBAL, c_type_of(value_type(buffer)), ARTIFACT_ALIGNMENT,
                  .is_constant = !argument_is_output(function, position)};
  define_memory(t, buffer, memory);
  // A compiler may move the accesses of a restricted pointer across a barrier.
  bool is_alone = memory.is_constant || !op_collect(arena, function, "loop.barrier").count;
  const char *type = language->types[memory.element];
  const char *pointer = arena_printf(arena, "%s%s%s *%s", language->qualifiers[MEMORY_GLOBAL],
                                     memory.is_constant ? "const " : "", type ? type : "",
                                     is_alone ? language->no_alias : "");
  const char *offset = "";
  if (language->buffer_start) {
    offset = names_take(names, arena_printf(arena, "%s_offset", name));
    CODE(&t->code, NODE_EFFECT,
         .format = fill_template(arena, language->buffer_start, "name", name, "offset", offset,
                                 "bytes", number_text(arena, c_bytes(memory.element)), NULL));
  }
  return fill_template(arena, language->buffer_parameter, "pointer", pointer, "name", name,
                       "offset", offset, "position", number_text(arena, position), NULL);
}

static bool write_parameters(File *file, Translator *t, MlirOperation function, Names *names) {
  const Language *language = file->language;
  int count = op_argument_count(function);
  if (language->most_parameters && count > language->most_parameters)
    return op_error(function, "takes %d buffers and counters, but %s allows only %d", count,
                    language->name, language->most_parameters);
  for (int i = 0; i < count; i++) {
    MlirType type = value_type(op_argument(function, i));
    bool is_counter = mlirTypeIsAIndex(type);
    if (!is_counter && (!mlirTypeIsAMemRef(type) || shaped_type_problem(type)))
      return op_error(function, "may take only buffers and indices, but argument %d is %s", i,
                      type_text(t->code.arena, type));
    const char *name = attribute_text(function_attribute(function, "arg_attrs", i, NAME_ATTRIBUTE));
    const char *stem = is_counter ? "step" : argument_is_output(function, i) ? "out" : "in";
    name = name ? names_take(names, name) : names_take_numbered(names, stem);
    text_printf(&file->functions, "%s\n    %s", i ? "," : "",
                is_counter ? declare_counter(t, function, i, name)
                           : declare_buffer(t, function, i, name, names));
  }
  if (language->last_parameters)
    text_printf(&file->functions, "%s\n    %s", count ? "," : "", language->last_parameters);
  return true;
}

static bool write_function(File *file, Translator *t, MlirOperation function) {
  Arena *arena = t->code.arena;
  MlirOperation grid = device_function_grid(function);
  if (!grid.ptr || op_collect(arena, function, "loop.grid").count > 1)
    return op_error(function, "must hold one 'loop.grid', as a function of the device module");
  if (strcmp(names_take(&file->names, function_name(function)), function_name(function)) != 0)
    return refuse_to_write(t, function, "its name is reserved, or is no plain name");
  Names names = {.arena = arena};
  Block *body;
  code_open(&t->code, &body);
  write_heading(file, arena, function, grid);
  if (!write_parameters(file, t, function, &names) || !translate_block(t, op_body(function)))
    return false;
  for (int i = 0; i < op_argument_count(function); i++)
    if (!check_type(t, function, value_type(op_argument(function, i))))
      return false;
  file->uses_f64 |= t->uses_f64;
  text_printf(&file->functions, ") {\n");
  code_text(&t->code, body, &names, &file->helpers, &file->functions);
  text_printf(&file->functions, "}\n");
  return true;
}

const char *gpu_source(Arena *arena, MlirOperation device_module, const Target *target) {
  const Language *language = language_of(target->gpu->language);
  File file = {target, language, .helpers.text.arena = arena, .functions.arena = arena,
               .names.arena = arena};
  OpList functions = module_functions(arena, device_module);
  for (int i = 0; i < functions.count; i++) {
    Arena own = {0};
    Translator t = {.code = {.arena = &own, .indices = {.arena = &own}, .language = language},
                    .target = target,
                    .has_f64 = language->types[C_F64] && gpu_has_feature(target->gpu, "f64")};
    bool written = write_function(&file, &t, functions.items[i]);
    translator_close(&t);
    arena_free(&own);
    if (!written)
      return NULL;
  }
  return arena_printf(arena, "// %s, written by npuc " NPUC_VERSION ".\n%s%s%s%s", language->name,
                      language->preamble, file.uses_f64 ? language->f64_preamble : "",
                      text_string(&file.helpers.text), text_string(&file.functions));
}
