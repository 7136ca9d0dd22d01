#include "runtime/user_library.h"

#include "runtime/elf_check.h"
#include "support/arena.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static NpucError *check_file(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0)
    return error_new("%s", strerror(errno));
  if (!S_ISREG(status.st_mode))
    return error_new("it is not a file");
  MappedFile file;
  NpucError *error = file_map(path, &file);
  if (!error)
    error = elf_check_library(&file);
  file_unmap(&file);
  return error;
}

NpucError *user_library_open(const char *path, int flags, void **library) {
  *library = NULL;
  NpucError *error = check_file(path);
  if (error)
    return error;
  Arena arena = {0};
  // Given a bare name, dlopen would search the system's folders.
  const char *file = strchr(path, '/') ? path : arena_printf(&arena, "./%s", path);
  *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | flags);
  if (!*library) {
    const char *reason = dlerror(), *prefix = arena_printf(&arena, "%s: ", file);
    error =
        error_new("%s", reason + (strncmp(reason, prefix, strlen(prefix)) ? 0 : strlen(prefix)));
  }
  arena_free(&arena);
  return error;
}
