#include "rpc/server/cache.h"

#include "support/file.h"
#include "support/integer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_DIGITS = 2 * DIGEST_BYTES, BLOCK_BYTES = 4096, SPARE_SHARE = 16 };

#define UNFINISHED ".part"

typedef struct {
  const char *name;
  uint64_t bytes;
  struct timespec used;
} Held;

const char *piece_cache_default_path(Arena *arena) {
  const char *root = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (root && *root == '/')
    return arena_printf(arena, "%s/npuc/rpc", root);
  if (!home || !*home) {
    const struct passwd *user = getpwuid(geteuid());
    home = user ? user->pw_dir : NULL;
  }
  return home ? arena_printf(arena, "%s/.cache/npuc/rpc", home) : NULL;
}

// The pieces get a folder of their own inside the one that is given, which may be anybody's to see.
NpucError *piece_cache_open(const char *path, uint64_t most_bytes, PieceCache *cache) {
  *cache = (PieceCache){0};
  NpucError *error = directory_create(path);
  if (error)
    return error;
  Arena arena = {0};
  const char *own = arena_printf(&arena, "%s/pieces", path);
  int directory = mkdir(own, 0700) == 0 || errno == EEXIST
                      ? open(own, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                      : -1;
  struct stat status;
  if (directory < 0 || fstat(directory, &status) != 0)
    error = error_new("cannot use '%s': %s", own, strerror(errno));
  else if (status.st_uid != geteuid())
    error = error_new("'%s' belongs to another user", own);
  else if (status.st_mode & 077)
    error = error_new("other users have access to '%s'; chmod 700 it", own);
  if (!error)
    *cache = (PieceCache){.directory = directory, .most_bytes = most_bytes};
  else if (directory >= 0)
    close(directory);
  arena_free(&arena);
  return error;
}

void piece_cache_close(PieceCache *cache) {
  if (cache->most_bytes)
    close(cache->directory);
  *cache = (PieceCache){0};
}

bool piece_cache_read(const PieceCache *cache, const Piece *piece, void *bytes) {
  char name[NAME_DIGITS + 1];
  digest_to_hex(&piece->digest, name);
  int file = cache->most_bytes ? openat(cache->directory, name, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0)
    return false;
  bool is_whole = read(file, bytes, piece->bytes) == (ssize_t)piece->bytes;
  futimens(file, NULL);
  close(file);
  Digest found = digest_of(bytes, is_whole ? piece->bytes : 0);
  return is_whole && digests_equal(&found, &piece->digest);
}

static uint64_t on_disk(int64_t bytes) { return (uint64_t)round_up(bytes, BLOCK_BYTES); }

static bool is_piece_name(const char *name) {
  return strspn(name, "0123456789abcdef") == NAME_DIGITS &&
         (!name[NAME_DIGITS] || strncmp(name + NAME_DIGITS, UNFINISHED, strlen(UNFINISHED)) == 0);
}

static int compare_use(const void *left, const void *right) {
  struct timespec a = ((const Held *)left)->used, b = ((const Held *)right)->used;
  return a.tv_sec != b.tv_sec ? (a.tv_sec > b.tv_sec) - (a.tv_sec < b.tv_sec)
                              : (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

// Removes pieces until the rest take no more than `most_bytes`. False if it cannot.
static bool trim(int directory, uint64_t most_bytes) {
  int descriptor = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (!listing) {
    if (descriptor >= 0)
      close(descriptor);
    return false;
  }
  Arena arena = {0};
  VEC(Held) held = {0};
  uint64_t total = 0;
  struct stat status;
  for (const struct dirent *entry; (entry = readdir(listing));)
    if (is_piece_name(entry->d_name) && fstatat(directory, entry->d_name, &status, 0) == 0) {
      Held one = {arena_printf(&arena, "%s", entry->d_name), on_disk(status.st_size),
                  status.st_mtim};
      VEC_PUSH(&arena, &held, one);
      total += one.bytes;
    }
  closedir(listing);
  if (held.count)
    qsort(held.items, (size_t)held.count, sizeof *held.items, compare_use);
  for (int i = 0; i < held.count && total > most_bytes; i++)
    if (unlinkat(directory, held.items[i].name, 0) == 0 || errno == ENOENT)
      total -= held.items[i].bytes;
  arena_free(&arena);
  return total <= most_bytes;
}

// Room is taken a share at a time, so that the folder is seldom listed, and that servers which
// share it cannot pass the limit by much.
static bool take_room(PieceCache *cache, uint64_t bytes) {
  if (bytes > cache->most_bytes)
    return false;
  if (bytes > cache->room_bytes) {
    uint64_t share = cache->most_bytes / SPARE_SHARE, room = bytes > share ? bytes : share;
    if (!trim(cache->directory, cache->most_bytes - room))
      return false;
    cache->room_bytes = room;
  }
  cache->room_bytes -= bytes;
  return true;
}

void piece_cache_store(PieceCache *cache, const Piece *piece, const void *bytes) {
  if (!take_room(cache, on_disk((int64_t)piece->bytes)))
    return;
  char name[NAME_DIGITS + 1], temporary[NAME_DIGITS + 32];
  digest_to_hex(&piece->digest, name);
  snprintf(temporary, sizeof temporary, "%s" UNFINISHED "%d", name, (int)getpid());
  int file = openat(cache->directory, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  bool is_written = descriptor_write(file, bytes, piece->bytes) == 0;
  close(file);
  if (!is_written || renameat(cache->directory, temporary, cache->directory, name) != 0)
    unlinkat(cache->directory, temporary, 0);
}
