#include "check/reproducer_directory.h"

#include "support/map.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUMS "checksums"
#define CHECKSUMS_HEADING "# npu-check replaces these files unless they have changed.\n"

typedef VEC(const char *) FileNames;

static const char *path_in(Arena *arena, const char *directory, const char *name) {
  return arena_printf(arena, "%s/%s", directory, name);
}

// False for what is no directory that can be read.
static bool list_files(Arena *arena, const char *path, FileNames *names) {
  DIR *directory = opendir(path);
  if (!directory)
    return false;
  for (const struct dirent *entry; (entry = readdir(directory));)
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      VEC_PUSH(arena, names, arena_printf(arena, "%s", entry->d_name));
  closedir(directory);
  return true;
}

// Zeroed for a link, an empty file and whatever else a reproducer does not have.
static MappedFile map_plain_file(const char *path) {
  MappedFile file = {0};
  struct stat status;
  if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
    npuc_error_free(file_map(path, &file));
  return file;
}

static const char *checksum_line(Arena *arena, const char *name, const void *bytes, size_t size) {
  return arena_printf(arena, "%016" PRIx64 " %s\n", hash_bytes(bytes, size), name);
}

static const char *line_of_file(Arena *arena, const char *directory, const char *name) {
  MappedFile file = map_plain_file(path_in(arena, directory, name));
  const char *line = checksum_line(arena, name, file.bytes, file.size);
  file_unmap(&file);
  return line;
}

// NULL when the directory has none.
static const char *read_checksums(Arena *arena, const char *directory) {
  MappedFile file = map_plain_file(path_in(arena, directory, CHECKSUMS));
  const char *text = file.size && file_starts_with(&file, CHECKSUMS_HEADING)
                         ? arena_string(arena, (const char *)file.bytes, file.size)
                         : NULL;
  file_unmap(&file);
  return text;
}

// The argument is of the form "[NAME=]FILE", where both parts may contain '='.
static bool argument_names(const char *argument, const char *path) {
  if (!argument)
    return false;
  for (const char *equals = argument; (equals = strchr(equals, '='));)
    if (file_is_same(++equals, path))
      return true;
  return file_is_same(strcmp(argument, "-") == 0 ? "/dev/stdin" : argument, path);
}

static bool request_reads(const CheckRequest *request, const char *path) {
  bool reads = argument_names(request->model_path, path);
  for (int i = 0; i < request->inputs.count; i++)
    reads |= argument_names(request->inputs.items[i], path);
  for (int i = 0; i < request->expected.count; i++)
    reads |= argument_names(request->expected.items[i], path);
  for (int i = 0; i < request->flags.count; i++)
    reads |= argument_names(request->flags.items[i].value, path);
  return reads;
}

// NULL for a file that may be replaced.
static const char *reason_to_keep(Arena *arena, const CheckRequest *request, const char *checksums,
                                  const char *name) {
  if (checksums && strcmp(name, CHECKSUMS) == 0)
    return NULL;
  if (!checksums || !strstr(checksums, arena_printf(arena, " %s\n", name)))
    return "is not listed in a reproducer's '" CHECKSUMS "'";
  if (!strstr(checksums, line_of_file(arena, request->reproducer, name)))
    return "has changed since it was written";
  return request_reads(request, path_in(arena, request->reproducer, name)) ? "is read by this check"
                                                                           : NULL;
}

static NpucError *list_replaceable(Arena *arena, const CheckRequest *request, FileNames *names) {
  const char *directory = request->reproducer;
  if (!list_files(arena, directory, names))
    return access(directory, F_OK) == 0
               ? error_new("--reproducer %s: it is no directory that can be read", directory)
               : NULL;
  const char *checksums = read_checksums(arena, directory);
  for (int i = 0; i < names->count; i++) {
    const char *reason = reason_to_keep(arena, request, checksums, names->items[i]);
    if (reason)
      return error_new("--reproducer %s: its '%s' %s; name a new or an empty directory", directory,
                       names->items[i], reason);
  }
  return NULL;
}

NpucError *reproducer_directory_check(Arena *arena, const CheckRequest *request) {
  return request->reproducer ? list_replaceable(arena, request, &(FileNames){0}) : NULL;
}

static NpucError *remove_file(Arena *arena, const char *directory, const char *name) {
  const char *path = path_in(arena, directory, name);
  return unlink(path) == 0 || errno == ENOENT
             ? NULL
             : error_new("cannot remove '%s': %s", path, strerror(errno));
}

// The command goes first and the checksums last, so that what an interruption leaves is neither
// taken for a whole reproducer nor refused.
NpucError *reproducer_directory_clear(Arena *arena, const CheckRequest *request) {
  const char *directory = request->reproducer;
  FileNames names = {0};
  NpucError *error = list_replaceable(arena, request, &names);
  if (error || !names.count)
    return error ? error : directory_create(directory);
  error = remove_file(arena, directory, "command");
  for (int i = 0; !error && i < names.count; i++)
    if (strcmp(names.items[i], CHECKSUMS) != 0)
      error = remove_file(arena, directory, names.items[i]);
  return error ? error : remove_file(arena, directory, CHECKSUMS);
}

NpucError *reproducer_directory_finish(Arena *arena, const char *directory, CommandValues names,
                                       const char *command) {
  Text checksums = {.arena = arena};
  text_printf(&checksums, CHECKSUMS_HEADING "%s",
              checksum_line(arena, "command", command, strlen(command)));
  for (int i = 0; i < names.count; i++)
    text_printf(&checksums, "%s", line_of_file(arena, directory, names.items[i]));
  NpucError *error =
      file_write(path_in(arena, directory, CHECKSUMS), checksums.bytes, checksums.length);
  return error ? error : file_write(path_in(arena, directory, "command"), command, strlen(command));
}
