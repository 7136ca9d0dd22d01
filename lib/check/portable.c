#include "check/portable.h"

#include "check/child.h"
#include "codegen/embed/interface.h"
#include "driver/compile.h"
#include "support/shell.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "model"

// Calls one entry point. Returns NULL, or what its status says.
typedef const char *Caller(void **tensors, int64_t **shapes);

// An entry point's name may be any text.
static const char *caller_name(Arena *arena, const char *entry) {
  return arena_printf(arena, "npuc_call_%016" PRIx64, hash_bytes(entry, strlen(entry)));
}

static void append_caller(Text *text, const EntryPoint *entry) {
  text_printf(text, "\nconst char *%s(void **tensors, int64_t **shapes) {\n  int status = %s_run(",
              caller_name(text->arena, entry->entry->name), entry->stem);
  for (int i = 0; i < entry->parameters.count; i++) {
    text_printf(text, "%stensors[%d]", i ? ", " : "", i);
    if (entry->parameters.items[i].shape_name)
      text_printf(text, ", shapes[%d]", i);
  }
  text_printf(text, ");\n  (void)tensors, (void)shapes;\n"
                    "  return status ? " PREFIX "_status_text(status) : 0;\n}\n");
}

static NpucError *write_callers(Session *session, const char *path) {
  Interface interface;
  if (!interface_open(&session->arena, mlirModuleGetOperation(session->module), PREFIX, "",
                      &interface))
    return session_result(session, false);
  Text text = {.arena = &session->arena};
  text_printf(&text, "#include \"" PREFIX ".h\"\n");
  for (int i = 0; i < interface.entries.count; i++)
    append_caller(&text, &interface.entries.items[i]);
  return file_write(path, text.bytes, text.length);
}

static NpucError *become_shell(const void *command, int descriptor) {
  if (dup2(descriptor, STDOUT_FILENO) >= 0 && dup2(descriptor, STDERR_FILENO) >= 0)
    execl("/bin/sh", "sh", "-c", (const char *)command, (char *)NULL);
  return error_new("cannot start /bin/sh for the C compiler: %s", strerror(errno));
}

static NpucError *build_library(Arena *arena, OptionValues files, const char *path) {
  Text command = {.arena = arena}, messages = {.arena = arena};
  text_printf(&command, "exec ${CC:-cc} ${CFLAGS--O2} -fPIC -shared -o %s",
              shell_path(arena, path));
  for (int i = 0; i < files.count; i++)
    text_printf(&command, " %s", shell_path(arena, files.items[i]));
  const char *failure;
  NpucError *error = run_child(become_shell, text_string(&command), &messages, &failure);
  if (error || !failure)
    return error;
  return error_new("portable C is checked through the C compiler that $CC names, or else cc, and "
                   "that ended with %s%s%.*s",
                   failure, messages.length ? ":\n" : "", (int)messages.length - 1,
                   text_string(&messages));
}

NpucError *portable_compile(const char *model_path, const char *library_path,
                            const NpucCompileOptions *options) {
  NpucCompileOptions as_c = *options;
  as_c.emit = NPUC_EMIT_C;
  as_c.name = PREFIX;
  Session session;
  NpucError *error = session_open(&session, model_path, &as_c);
  Arena *arena = &session.arena;
  int folder = (int)(strrchr(library_path, '/') - library_path);
  const char *source = arena_printf(arena, "%.*s/" PREFIX ".c", folder, library_path);
  const char *callers = arena_printf(arena, "%.*s/callers.c", folder, library_path);
  if (!error)
    error = compile_session(&session, source, &as_c);
  if (!error)
    error = write_callers(&session, callers);
  OptionValues files = {0};
  VEC_PUSH(arena, &files, source);
  VEC_PUSH(arena, &files, callers);
  for (int i = 0; i < options->linked_files.count; i++)
    VEC_PUSH(arena, &files, options->linked_files.items[i]);
  return error ? error : build_library(arena, files, library_path);
}

NpucError *portable_call(const char *library_path, const char *entry, Tensor *tensors, int count) {
  Arena arena = {0};
  void *library = dlopen(library_path, RTLD_NOW);
  Caller *caller = library ? (Caller *)dlsym(library, caller_name(&arena, entry)) : NULL;
  if (!caller)
    return error_new("cannot load what the C compiler has built: %s", dlerror());
  void **data = ARENA_NEW(&arena, void *, count);
  int64_t **shapes = ARENA_NEW(&arena, int64_t *, count);
  for (int i = 0; i < count; i++) {
    data[i] = tensors[i].data;
    shapes[i] = tensors[i].shape;
  }
  const char *problem = caller(data, shapes);
  return problem ? error_new("%s", problem) : NULL;
}
