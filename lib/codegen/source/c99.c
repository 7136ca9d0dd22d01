#include "codegen/source/c99.h"

#include "codegen/source/translator.h"
#include "dialects/loop/loop.h"
#include "ir/function.h"

const char *c99_short_name(CType type) {
  static const char *const names[C_TYPE_COUNT] = {"bool", "i8",  "u8",  "i16", "u16", "i32",
                                                  "u32",  "i64", "u64", "f32", "f64"};
  return names[type];
}

// Its text may still change.
static Node *pointer_word(Translator *t, const char *name, CType type) {
  return CODE(&t->code, NODE_WORD, .format = name, .binding = BINDS_PRIMARY, .type = type);
}

static bool define_arguments(Translator *t, MlirOperation kernel) {
  Arena *arena = t->code.arena;
  for (int i = 0; i < op_argument_count(kernel); i++) {
    MlirValue buffer = op_argument(kernel, i);
    if (!mlirTypeIsAMemRef(value_type(buffer)) || shaped_type_problem(value_type(buffer)))
      return op_error(kernel, "may take only buffers, but argument %d is %s", i,
                      type_text(arena, value_type(buffer)));
    CType type = c_type_of(value_type(buffer));
    define_memory(t, buffer,
                  (Array){pointer_word(t, arena_printf(arena, "npuc_%d", i), type), MEMORY_GLOBAL,
                          type, c_bytes(type), .is_constant = !argument_is_output(kernel, i)});
  }
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    t->scratch.arrays[type] =
        pointer_word(t, arena_printf(arena, "npuc_scratch_%s", c99_short_name(type)), type);
  return true;
}

static void name_arguments(const Translator *t, MlirOperation kernel, Names *names) {
  for (int i = 0; i < t->callees.count; i++)
    names_take(names, t->callees.items[i]);
  for (int i = 0; i < op_argument_count(kernel); i++) {
    const Array *memory = memory_of(t, op_argument(kernel, i));
    const char *name = attribute_text(function_attribute(kernel, "arg_attrs", i, NAME_ATTRIBUTE));
    memory->name->text = name ? names_take(names, name)
                              : names_take_numbered(names, memory->is_constant ? "in" : "out");
  }
}

typedef struct {
  Text list, unused;
} Parameters;

// No buffer that a kernel writes overlaps another that it sees.
static void add_parameter(Parameters *parameters, const Node *word, bool is_constant) {
  text_printf(&parameters->list, "%s\n    %s%s *restrict %s", parameters->list.length ? "," : "",
              is_constant ? "const " : "", c99_language.types[word->type], word->text);
  if (!word->uses)
    text_printf(&parameters->unused, "  (void)%s;\n", word->text);
}

static bool computes_with_floats(const Block *block) {
  for (int i = 0; block && i < block->nodes.count; i++) {
    const Node *node = block->nodes.items[i];
    if ((node->kind == NODE_VALUE && c_is_float(node->type)) ||
        computes_with_floats(node->bodies[0]) || computes_with_floats(node->bodies[1]))
      return true;
  }
  return false;
}

static bool write_kernel(C99File *file, Translator *t, MlirOperation kernel) {
  Arena *arena = t->code.arena;
  Block *body;
  code_open(&t->code, &body);
  if (!define_arguments(t, kernel) || !translate_block(t, op_body(kernel)))
    return false;
  Names names = {.arena = arena};
  name_arguments(t, kernel, &names);
  Text statements = {.arena = arena};
  code_text(&t->code, body, &names, &file->helpers, &statements);
  c99_note_calls(file, text_string(&statements));
  file->uses_floats |= computes_with_floats(body);

  Parameters parameters = {.list.arena = arena, .unused.arena = arena};
  for (int i = 0; i < op_argument_count(kernel); i++) {
    const Array *memory = memory_of(t, op_argument(kernel, i));
    add_parameter(&parameters, memory->name, memory->is_constant);
  }
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    if (t->scratch.most[type])
      add_parameter(&parameters, t->scratch.arrays[type], false);
  text_printf(&file->kernels, "\nstatic void %s(%s) {\n%s%s}\n", function_name(kernel),
              parameters.list.length ? text_string(&parameters.list) : "void",
              text_string(&parameters.unused), text_string(&statements));
  return true;
}

bool c99_add_kernel(C99File *file, MlirOperation kernel, const Target *target,
                    ScratchSizes *scratch) {
  Arena arena = {0};
  Translator t = {
      .code = {.arena = &arena, .indices = {.arena = &arena}, .language = &c99_language},
      .target = target,
      .has_f64 = true};
  bool written = write_kernel(file, &t, kernel);
  for (CType type = 0; type < C_TYPE_COUNT; type++)
    scratch->elements[type] = t.scratch.most[type];
  translator_close(&t);
  arena_free(&arena);
  return written;
}
