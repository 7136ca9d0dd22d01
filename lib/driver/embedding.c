#include "driver/embedding.h"

#include "codegen/embed/header.h"
#include "codegen/embed/library.h"
#include "codegen/embed/portable.h"
#include "codegen/embed/sample.h"
#include "driver/output.h"
#include "support/spared_files.h"

#include <string.h>

static const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// C has no way to escape anything in the name of a header.
static bool can_be_included(const char *name) {
  for (const char *at = name; *at; at++)
    if ((unsigned char)*at < ' ' || strchr("\"\\", *at))
      return false;
  return !strstr(name, "??");
}

// The user has not named this file, and may have one of their own under its name.
static NpucError *check_beside(const char *path, const char *output_path) {
  if (strcmp(path, output_path) == 0 || file_is_same(path, output_path))
    return error_new("cannot write '%s': its header or its sample is to be '%s', which is the same "
                     "file; let the name end in .a for --emit static, and in .c for --emit c",
                     output_path, path);
  return file_has_content(path) && !file_has_mark(path, EMBEDDING_MARK)
             ? error_new("cannot write '%s' beside '%s': a file that npuc has not written is "
                         "there; move it, or give the output another name",
                         path, output_path)
             : NULL;
}

NpucError *embedding_files(Arena *arena, const char *path, const NpucCompileOptions *options,
                           EmbeddingFiles *files) {
  *files = (EmbeddingFiles){.prefix = options->name ? options->name : "model"};
  const char *problem = prefix_problem(files->prefix);
  if (problem)
    return error_new("--name '%s': %s", files->prefix, problem);
  if (output_is_stream(path))
    return options->emit == NPUC_EMIT_C
               ? NULL
               : error_new("--emit static writes a library, a header and a sample side by side, so "
                           "'%s' will not do; name a file, such as model.a",
                           path);
  const char *name = base_name(path), *dot = strrchr(name, '.');
  const char *stem = dot && dot != name ? arena_string(arena, path, (size_t)(dot - path)) : path;
  if (!can_be_included(base_name(stem)))
    return error_new("cannot write '%s': C cannot include a header whose name has a control "
                     "character, a double quote, a backslash or two question marks in a row",
                     path);
  files->header = arena_printf(arena, "%s.h", stem);
  files->sample = arena_printf(arena, "%s_sample.c", stem);
  if (!options->name)
    files->prefix = prefix_from(arena, base_name(stem));
  NpucError *error = check_beside(files->header, path);
  return error ? error : check_beside(files->sample, path);
}

typedef struct {
  Interface interface;
  bool is_library;
  Library library;
  PortableProgram program;
} Product;

static void warn_if_large(Session *session, size_t bytes) {
  enum { MEGABYTE = 1000000, LARGE_BYTES = 20 * MEGABYTE };
  if (bytes >= LARGE_BYTES)
    session_warn(session,
                 arena_printf(&session->arena,
                              "the C has %zu MB, since it spells out each weight, and a C compiler "
                              "will need much time and memory for it; for Linux, --emit static "
                              "links the weights as they are, and otherwise quantise the model",
                              bytes / MEGABYTE));
}

static bool is_header_of_other_form(Arena *arena, const char *path, bool is_library) {
  if (!path || !file_has_content(path))
    return false;
  MappedFile file;
  npuc_error_free(file_map(path, &file));
  bool is_other = file.size && header_is_of_library(arena_string(arena, (const char *)file.bytes,
                                                                 file.size)) != is_library;
  file_unmap(&file);
  return is_other;
}

static void warn_about_other_form(Session *session, EmbeddingFiles files, bool is_library) {
  session_warn(session, arena_printf(&session->arena,
                                     "'%s' and '%s' were those of --emit %s, whose output does not "
                                     "build with the new ones; to have both forms, compile each "
                                     "to a name or a folder of its own",
                                     files.header, files.sample, is_library ? "c" : "static"));
}

static NpucError *write_files(Session *session, const Product *product, const char *path,
                              EmbeddingFiles files) {
  enum { MAIN, HEADER, SAMPLE, FILES };
  Arena *arena = &session->arena;
  const Interface *interface = &product->interface;
  const char *paths[FILES] = {path, files.header, files.sample};
  const char *header = product->is_library ? library_header(interface)
                                           : portable_header(interface, product->program.members);
  bool changes_form = is_header_of_other_form(arena, files.header, product->is_library);
  Output *outputs = ARENA_NEW(arena, Output, FILES);
  int opened = 0;
  NpucError *error = NULL;
  while (!error && opened < FILES && paths[opened]) {
    error = output_open(paths[opened], &outputs[opened]);
    opened += !error;
  }
  if (!error && files.header) {
    output_append(string_ref(header), &outputs[HEADER]);
    output_append(string_ref(sample_text(interface, product->is_library, base_name(files.header),
                                         base_name(path), base_name(files.sample))),
                  &outputs[SAMPLE]);
    header = arena_printf(arena, "#include \"%s\"\n", base_name(files.header));
  }
  if (!error)
    error = session_result(
        session, product->is_library
                     ? library_write(&product->library, output_append, &outputs[MAIN])
                     : portable_write(&product->program, header, output_append, &outputs[MAIN]));
  error = outputs_close(outputs, opened, error);
  if (!error && changes_form)
    warn_about_other_form(session, files, product->is_library);
  if (!error && !product->is_library)
    warn_if_large(session, outputs[MAIN].appended);
  return error;
}

NpucError *embedding_write(Session *session, const Target *target, const char *path,
                           const NpucCompileOptions *options) {
  EmbeddingFiles files;
  NpucError *error = embedding_files(&session->arena, path, options, &files);
  if (error)
    return error;
  Product product = {.is_library = options->emit == NPUC_EMIT_STATIC};
  bool built = interface_open(&session->arena, mlirModuleGetOperation(session->module),
                              files.prefix, target->name, &product.interface);
  if (built && product.is_library)
    built = library_build(&product.interface, target, options->linked_files.items,
                          options->linked_files.count, &product.library);
  else if (built)
    built = portable_build(&product.interface, target, &product.program);
  error = built ? write_files(session, &product, path, files) : session_result(session, false);
  interface_close(&product.interface);
  return error;
}
