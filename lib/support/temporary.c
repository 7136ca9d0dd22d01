#include "support/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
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

// Unlike readdir, this allocates nothing.
static void remove_files(const char *path) {
  int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory < 0)
    return;
  struct dirent64 listing[8];
  for (long size; (size = syscall(SYS_getdents64, directory, listing, sizeof listing)) > 0;)
    for (const char *entry = (const char *)listing; entry < (const char *)listing + size;
         entry += ((const struct dirent64 *)entry)->d_reclen)
      unlinkat(directory, entry + offsetof(struct dirent64, d_name), 0);
  close(directory);
}

void temporary_directory_remove(const char *path) {
  enum { MOST_ROUNDS = 100 };
  // A child may still be adding files.
  for (int round = 0; round < MOST_ROUNDS && rmdir(path) != 0 && errno == ENOTEMPTY; round++)
    remove_files(path);
}
