#include "support/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *temporary_root(void) {
  const char *root = getenv("TMPDIR");
  return root && *root ? root : "/tmp";
}

NpucError *temporary_directory_create(Arena *arena, const char *stem, const char **path) {
  const char *root = temporary_root();
  *path = mkdtemp(arena_printf(arena, "%s/%s-XXXXXX", root, stem));
  return *path ? NULL : error_new("cannot create a directory in '%s': %s", root, strerror(errno));
}

void temporary_directory_remove(const char *path) {
  DIR *directory = opendir(path);
  if (!directory)
    return;
  int descriptor = dirfd(directory);
  for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(directory));)
    unlinkat(descriptor, entry->d_name, 0);
  closedir(directory);
  rmdir(path);
}
