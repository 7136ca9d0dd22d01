#include "codegen/embed/sample.h"

#include "codegen/source/names.h"
#include "support/element_type.h"
#include "support/shell.h"

static const char frame[] =
    "//\n"
    "// A FILE is an input, in the model's order: a .npy file, or just its elements. An input "
    "that\n"
    "// is not given has its default, or is zero. Copy this file to make it your own.\n"
    "#include \"{header}\"\n"
    "\n"
    "#include <stdio.h>\n"
    "#include <string.h>\n"
    "\n"
    "{buffers}"
    "{reader}"
    "\n"
    "int main(int argc, char **argv) {\n"
    "  if (argc > 1 + {input_count}) {\n"
    "    fprintf(stderr, \"%s: too many files; it takes up to {input_count}\\n\", argv[0]);\n"
    "    return 2;\n"
    "  }\n"
    "{reading}"
    "\n"
    "{run}"
    "{printing}"
    "  return 0;\n"
    "}\n";

static const char reader[] =
    "\n"
    "// Whether the header of a .npy file has the type, the order and the shape.\n"
    "static int header_fits(char *line, const char *kind, const char *shape) {\n"
    "  char *end = line;\n"
    "  for (const char *at = line; *at; at++)\n"
    "    if (*at != ' ' && !(at[0] == ',' && at[1] == ')'))\n"
    "      *end++ = *at;\n"
    "  *end = 0;\n"
    "  return strstr(line, kind) && !strchr(line, '>') && !strstr(line, \"True\") &&\n"
    "         strstr(line, shape);\n"
    "}\n"
    "\n"
    "// `kind` is NumPy's code of the type, and `shape` has no spaces. Returns 0 after a message.\n"
    "static int read_input(const char *path, const char *kind, const char *shape, void *data,\n"
    "                      size_t bytes) {\n"
    "  char line[1024] = {0};\n"
    "  FILE *file = fopen(path, \"rb\");\n"
    "  if (!file) {\n"
    "    perror(path);\n"
    "    return 0;\n"
    "  }\n"
    "  int ok = 1;\n"
    "  if (fread(line, 1, 10, file) == 10 && memcmp(line, \"\\223NUMPY\", 6) == 0)\n"
    "    ok = (line[6] == 1 || fread(line, 1, 2, file) == 2) && fgets(line, sizeof line, file) &&\n"
    "         header_fits(line, kind, shape);\n"
    "  else\n"
    "    rewind(file);\n"
    "  ok = ok && fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF;\n"
    "  fclose(file);\n"
    "  if (!ok)\n"
    "    fprintf(stderr,\n"
    "            \"%s: expected %lu bytes of type %s and shape %s, little-endian and "
    "row-major\\n\",\n"
    "            path, (unsigned long)bytes, kind, shape);\n"
    "  return ok;\n"
    "}\n";

static const char library_run[] = "  // A program would keep its instance for many runs.\n"
                                  "  NpucInstance *instance;\n"
                                  "  NpucError *error = {stem}_create_instance(NULL, &instance);\n"
                                  "  if (!error)\n"
                                  "    error = {stem}_run({arguments});\n"
                                  "  npuc_instance_destroy(instance);\n"
                                  "  if (error) {\n"
                                  "    fprintf(stderr, \"%s\\n\", npuc_error_message(error));\n"
                                  "    npuc_error_free(error);\n"
                                  "    return 1;\n"
                                  "  }\n";

static const char portable_run[] = "  int status = {stem}_run({arguments});\n"
                                   "  if (status != 0) {\n"
                                   "    fprintf(stderr, \"%s\\n\", {prefix}_status_text(status));\n"
                                   "    return 1;\n"
                                   "  }\n";

typedef struct {
  Text buffers, reading, arguments, printing;
} Pieces;

static const char *numpy_kind(Arena *arena, NpucElementType type) {
  // The first letter of its name, but for a type that NumPy lacks.
  return arena_printf(arena, "%c%d", type == NPUC_BFLOAT16 ? 'V' : *element_type_name(type),
                      element_type_bytes(type));
}

static const char *numpy_shape(Arena *arena, const NpucTensorInfo *info) {
  Text sizes = {.arena = arena};
  for (size_t d = 0; d < info->rank; d++)
    text_printf(&sizes, "%s%" PRId64, d ? "," : "", info->shape[d]);
  return arena_printf(arena, "(%s)", text_string(&sizes));
}

static void add_input(Pieces *pieces, const Parameter *input, const char *buffer, int position) {
  const NpucTensorInfo *info = &input->port->info;
  text_printf(&pieces->reading,
              "  if (argc > %d && !read_input(argv[%d], \"%s\", \"%s\", %s, %s_BYTES))\n"
              "    return 1;\n",
              position, position, numpy_kind(pieces->reading.arena, info->type),
              numpy_shape(pieces->reading.arena, info), buffer, input->macro);
  if (info->has_default)
    text_printf(&pieces->arguments, "argc > %d ? %s : NULL", position, buffer);
  else
    text_printf(&pieces->arguments, "%s", buffer);
}

static void add_output(Pieces *pieces, const Parameter *output, const char *buffer) {
  Arena *arena = pieces->printing.arena;
  const NpucTensorInfo *info = &output->port->info;
  Text count = {.arena = arena};
  text_printf(&pieces->arguments, "%s", buffer);
  if (output->shape_name) {
    text_printf(&pieces->buffers, "static int64_t %s_shape[%s_RANK];\n", buffer, output->macro);
    text_printf(&pieces->arguments, ", %s_shape", buffer);
    for (size_t d = 0; d < info->rank; d++)
      text_printf(&count, "%s%s_shape[%zu]", d ? " * " : "", buffer, d);
  } else {
    text_printf(&count, "%s_COUNT", output->macro);
  }
  bool is_half = info->type == NPUC_FLOAT16 || info->type == NPUC_BFLOAT16;
  const char *conversion = output->type == C_F32   ? "%.9g\", (double)"
                           : output->type == C_F64 ? "%.17g\", "
                           : output->type == C_U64 ? "%llu\", (unsigned long long)"
                           : is_half               ? "0x%04x\", (unsigned)"
                                                   : "%lld\", (long long)";
  text_printf(&pieces->printing,
              "\n  printf(\"%%s:\", %s);\n"
              "  for (int64_t i = 0; i < %s; i++)\n"
              "    printf(\" %s%s[i]);\n"
              "  printf(\"\\n\");\n",
              string_literal(arena, info->name), text_string(&count), conversion, buffer);
}

static void append_usage(Text *text, bool is_library, const char *output_name,
                         const char *own_name) {
  text_printf(text, "//\n");
  append_comment(
      text, arena_printf(text->arena, "cc -O2 %s %s %s-o sample", shell_path(text->arena, own_name),
                         shell_path(text->arena, output_name),
                         is_library ? "$(pkg-config --cflags --libs npuc-runtime) " : ""));
  text_printf(text, "// ./sample [FILE...]\n");
}

const char *sample_text(const Interface *interface, bool is_library, const char *header_name,
                        const char *output_name, const char *own_name) {
  Arena *arena = interface->arena;
  const EntryPoint *entry = &interface->entries.items[0];
  Text empty = {.arena = arena}, text = empty;
  Pieces pieces = {empty, empty, empty, empty};
  text_printf(&pieces.arguments, "%s", is_library ? "instance" : "");
  int inputs = (int)entry->entry->input_count;
  for (int i = 0; i < entry->parameters.count; i++) {
    const Parameter *parameter = &entry->parameters.items[i];
    // The model's own names might be those of the C library.
    const char *buffer = i < inputs ? arena_printf(arena, "input_%d", i)
                                    : arena_printf(arena, "output_%d", i - inputs);
    text_printf(&pieces.buffers, "static %s %s[%s_COUNT%s];\n", c99_language.types[parameter->type],
                buffer, parameter->macro, parameter->count ? "" : " + 1");
    text_printf(&pieces.arguments, "%s", pieces.arguments.length ? ", " : "");
    if (i < inputs)
      add_input(&pieces, parameter, buffer, i + 1);
    else
      add_output(&pieces, parameter, buffer);
  }
  const char *run =
      fill_template(arena, is_library ? library_run : portable_run, "prefix", interface->prefix,
                    "stem", entry->stem, "arguments", text_string(&pieces.arguments), NULL);
  append_heading(interface, &text);
  append_usage(&text, is_library, output_name, own_name);
  text_printf(&text, "%s",
              fill_template(arena, frame, "header", header_name, "buffers",
                            text_string(&pieces.buffers), "reader", inputs ? reader : "",
                            "input_count", arena_printf(arena, "%d", inputs), "reading",
                            text_string(&pieces.reading), "run", run, "printing",
                            text_string(&pieces.printing), NULL));
  return text_string(&text);
}
