// Runs lld. Its inputs are files without names, so nothing is left however the process ends.
#include "codegen/codegen.h"

#include "codegen/weights.h"
#include "support/file.h"
#include "support/temporary.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// Tried in order. A bare name is looked for on PATH.
static const char *const linkers[] = {NPUC_LLVM_ROOT "/bin/ld.lld", "ld.lld-22", "ld.lld"};

static const char *const common_flags[] = {"--build-id=none", "--color-diagnostics=never",
                                           "--threads=1", NULL};
static const char *const shared_flags[] = {"-shared",       "--no-undefined",   "-Bsymbolic",
                                           "-znoexecstack", "--hash-style=gnu", NULL};
// A group of sections would be merged with another model's, whose symbols have other names.
static const char *const relocatable_flags[] = {"--relocatable", "--force-group-allocation", NULL};

typedef struct {
  Arena arena;
  MlirLocation location;
  const char *const *flags;
  VEC(int) descriptors;
  VEC(int) inputs;
  VEC(const char *) files; // the user's
  int output, log;         // take the linker's standard output and standard error
} Link;

// -1 after an error has been reported.
static int open_scratch_file(Link *link) {
  int descriptor = open(temporary_root(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0)
    descriptor = memfd_create("npuc", MFD_CLOEXEC);
  // In a process with a closed standard stream, the linker's own would replace the file.
  if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
    int low = descriptor;
    descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
  }
  if (descriptor < 0)
    ir_error(link->location, "cannot create a temporary file: %s", strerror(errno));
  else
    VEC_PUSH(&link->arena, &link->descriptors, descriptor);
  return descriptor;
}

static int add_input(Link *link) {
  int descriptor = open_scratch_file(link);
  if (descriptor >= 0)
    VEC_PUSH(&link->arena, &link->inputs, descriptor);
  return descriptor;
}

static bool add_objects(Link *link, CodePieces objects) {
  for (int i = 0; i < objects.count; i++) {
    int descriptor = add_input(link);
    if (descriptor < 0)
      return false;
    int code = descriptor_write(descriptor, objects.items[i].data, objects.items[i].length);
    if (code)
      return ir_error(link->location, "cannot write a temporary file in $TMPDIR: %s",
                      strerror(code));
  }
  return true;
}

// The linker would take a shared library as a dependency, and any text as a script.
static bool add_file(Link *link, const char *path) {
  MappedFile file;
  NpucError *error = file_map(path, &file);
  if (error) {
    ir_error(link->location, "--link: %s", npuc_error_message(error));
    npuc_error_free(error);
    return false;
  }
  bool usable = file_starts_with(&file, "!<arch>\n") ||
                (file_starts_with(&file, ELFMAG) && file.size >= sizeof(Elf64_Ehdr) &&
                 ((const Elf64_Ehdr *)file.bytes)->e_type == ET_REL);
  file_unmap(&file);
  // So that no name is taken for an option.
  VEC_PUSH(&link->arena, &link->files,
           arena_printf(&link->arena, "%s%s", *path == '/' ? "" : "./", path));
  return usable || ir_error(link->location,
                            "--link: '%s' is no ELF object file and no static library; make one "
                            "with 'cc -c -fPIC -ffreestanding'",
                            path);
}

// lld takes each '%' in its output's path for a random digit. It reads nothing from its standard
// input, so that can stand for such a folder. Returns 0 or an errno value.
static int hide_folder(Arena *arena, posix_spawn_file_actions_t *actions, const char **path) {
  const char *slash = strrchr(*path, '/');
  if (!slash || !strchr(*path, '%'))
    return 0;
  const char *folder = arena_string(arena, *path, (size_t)(slash - *path) + 1);
  *path = arena_printf(arena, "/proc/self/fd/%d%s", STDIN_FILENO, slash);
  return posix_spawn_file_actions_addopen(actions, STDIN_FILENO, folder, O_PATH | O_DIRECTORY, 0);
}

// Returns 0 or an errno value.
static int spawn_linker(Link *link, const char *path, pid_t *child) {
  Arena *arena = &link->arena;
  posix_spawn_file_actions_t actions;
  int code = posix_spawn_file_actions_init(&actions);
  if (code)
    return code;
  code = hide_folder(arena, &actions, &path);
  VEC(const char *) arguments = {0};
  VEC_PUSH(arena, &arguments, "ld.lld");
  for (const char *const *flag = link->flags; *flag; flag++)
    VEC_PUSH(arena, &arguments, *flag);
  for (const char *const *flag = common_flags; *flag; flag++)
    VEC_PUSH(arena, &arguments, *flag);
  VEC_PUSH(arena, &arguments, arena_printf(arena, "--output=%s", path));
  for (int i = 0; !code && i < link->inputs.count; i++) {
    int descriptor = link->inputs.items[i];
    VEC_PUSH(arena, &arguments, arena_printf(arena, "/proc/self/fd/%d", descriptor));
    // Duplicating a descriptor onto itself keeps it open in the child.
    code = posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);
  }
  for (int i = 0; i < link->files.count; i++)
    VEC_PUSH(arena, &arguments, link->files.items[i]);
  VEC_PUSH(arena, &arguments, NULL);
  for (int stream = STDOUT_FILENO; !code && stream <= STDERR_FILENO; stream++)
    code = posix_spawn_file_actions_adddup2(
        &actions, stream == STDOUT_FILENO ? link->output : link->log, stream);
  for (int i = 0; i < COUNT_OF(linkers) && code == (i ? ENOENT : 0); i++)
    code = posix_spawnp(child, linkers[i], &actions, NULL, (char *const *)arguments.items, environ);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

static void report_failure(Link *link, const char *log) {
  static const char marker[] = "undefined symbol: ";
  Text missing = {.arena = &link->arena};
  for (const char *at = log; (at = strstr(at, marker));) {
    at += strlen(marker);
    text_printf(&missing, "%s'%.*s'", missing.length ? ", " : "", (int)strcspn(at, "\n"), at);
  }
  if (missing.length)
    ir_error(link->location,
             "linking failed: nothing defines %s; an artifact uses no library, not even C's, so "
             "give an object file with each definition to --link%s",
             text_string(&missing),
             strstr(missing.bytes, "'mem")
                 ? ", or compile with -ffreestanding so that the C compiler adds no such call"
                 : "");
  else
    ir_error(link->location, "linking failed:\n%s", log);
}

static bool run_linker(Link *link, const char *path) {
  pid_t child = 0;
  int code = spawn_linker(link, path, &child);
  if (code == ENOENT)
    return ir_error(link->location,
                    "cannot find the linker: there is no %s, and no ld.lld on PATH; "
                    "install lld 22 (on Debian, the package lld-22)",
                    linkers[0]);
  if (code)
    return ir_error(link->location, "cannot start the linker, ld.lld: %s", strerror(code));
  int status = 0;
  pid_t ended;
  do
    ended = waitpid(child, &status, 0);
  while (ended < 0 && errno == EINTR);
  if (ended < 0)
    return ir_error(link->location, "cannot learn whether the linker succeeded: %s%s",
                    strerror(errno), errno == ECHILD ? "; SIGCHLD must not be ignored" : "");
  if (WIFSIGNALED(status))
    return ir_error(link->location, "the linker was ended by a signal: %s",
                    strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == 0)
    return true;
  MappedFile log;
  npuc_error_free(file_map_descriptor(link->log, "the linker's messages", &log));
  report_failure(link,
                 log.size ? arena_string(&link->arena, (const char *)log.bytes, log.size - 1) : "");
  file_unmap(&log);
  return false;
}

static bool open_link(Link *link, const char *const *files, int file_count) {
  link->output = link->log = open_scratch_file(link);
  bool succeeded = link->log >= 0;
  for (int i = 0; succeeded && i < file_count; i++)
    succeeded = add_file(link, files[i]);
  return succeeded;
}

static void close_link(Link *link) {
  for (int i = 0; i < link->descriptors.count; i++)
    close(link->descriptors.items[i]);
  arena_free(&link->arena);
}

bool codegen_link(MlirOperation module, CodePieces objects, const char *const *files,
                  int file_count, const char *path) {
  Link link = {.location = mlirLocationUnknownGet(op_context(module)), .flags = shared_flags};
  // The weights go first, so that code stays within reach of its own constants.
  int room = open_link(&link, files, file_count) ? add_input(&link) : -1;
  bool succeeded = room >= 0 && weights_write_placeholder(module, objects.items[0], room) &&
                   add_objects(&link, objects) && run_linker(&link, path) &&
                   weights_fill(module, path);
  close_link(&link);
  return succeeded;
}

static bool read_output(const Link *link, Text *object) {
  MappedFile file;
  NpucError *error = file_map_descriptor(link->output, "the linker's output", &file);
  if (error) {
    ir_error(link->location, "%s", npuc_error_message(error));
    npuc_error_free(error);
    return false;
  }
  text_append(object, file.bytes, file.size);
  file_unmap(&file);
  return true;
}

bool codegen_link_relocatable(Arena *arena, MlirContext context, CodePieces objects,
                              const char *const *files, int file_count, Text *object) {
  *object = (Text){.arena = arena};
  Link link = {.location = mlirLocationUnknownGet(context), .flags = relocatable_flags};
  bool succeeded = open_link(&link, files, file_count) &&
                   (link.output = open_scratch_file(&link)) >= 0 && add_objects(&link, objects) &&
                   run_linker(&link, "-") && read_output(&link, object);
  close_link(&link);
  return succeeded;
}
