#include "support/file.h"

#include "support/arena.h"
#include "support/signals.h"
#include "support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM_BLOCK_BYTES = 1 << 16, MAX_LINK_DEPTH = 40, MAX_TEMPORARY_ATTEMPTS = 10000 };

static NpucError *read_error(const char *path, const char *cause) {
  return error_new("cannot read '%s': %s", path, cause);
}

static NpucError *write_error(const char *path, int code) {
  return error_new("cannot write '%s': %s", path, strerror(code));
}

static NpucError *read_stream(int descriptor, const char *path, MappedFile *file) {
  unsigned char *bytes = NULL;
  size_t size = 0, capacity = 0;
  const char *cause = NULL;
  while (!cause) {
    if (size == capacity) {
      capacity = (2 * capacity) + STREAM_BLOCK_BYTES;
      unsigned char *larger = realloc(bytes, capacity);
      if (!larger) {
        cause = "out of memory";
        break;
      }
      bytes = larger;
    }
    ssize_t count = read(descriptor, bytes + size, capacity - size);
    if (count == 0)
      break;
    if (count > 0)
      size += (size_t)count;
    else if (errno != EINTR)
      cause = strerror(errno);
  }
  if (cause || !size) {
    free(bytes);
    return read_error(path, cause ? cause : "the file is empty");
  }
  *file = (MappedFile){.bytes = bytes, .size = size};
  return NULL;
}

NpucError *file_map_descriptor(int descriptor, const char *path, MappedFile *file) {
  *file = (MappedFile){0};
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return read_error(path, strerror(errno));
  if (S_ISDIR(status.st_mode))
    return read_error(path, "it is a directory");
  // Such as /dev/zero, which would be read until memory ran out.
  if (S_ISBLK(status.st_mode) || (S_ISCHR(status.st_mode) && !isatty(descriptor)))
    return read_error(path, "it is a device");
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes != MAP_FAILED) {
      *file = (MappedFile){.bytes = bytes, .size = size, .is_mapped = true};
      return NULL;
    }
  }
  return read_stream(descriptor, path, file);
}

NpucError *file_map(const char *path, MappedFile *file) {
  *file = (MappedFile){0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return read_error(path, strerror(errno));
  NpucError *error = file_map_descriptor(descriptor, path, file);
  close(descriptor);
  return error;
}

bool file_starts_with(const MappedFile *file, const char *prefix) {
  return file->size >= strlen(prefix) && memcmp(file->bytes, prefix, strlen(prefix)) == 0;
}

bool path_has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

bool path_names_descriptor(const char *path) {
  static const char *const starts[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"};
  for (int i = 0; i < COUNT_OF(starts); i++)
    if (strncmp(path, starts[i], strlen(starts[i])) == 0)
      return true;
  return false;
}

bool path_is_standard_output(const char *path) {
  static const char *const names[] = {"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
  for (int i = 0; i < COUNT_OF(names); i++)
    if (strcmp(path, names[i]) == 0)
      return true;
  return false;
}

bool file_is_same(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void file_unmap(MappedFile *file) {
  if (file->is_mapped)
    munmap((void *)file->bytes, file->size);
  else
    free((void *)file->bytes);
  *file = (MappedFile){0};
}

int descriptor_write(int descriptor, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
    if (count >= 0)
      done += (size_t)count;
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

struct OutputFile {
  Arena arena;
  const char *path;        // as the user gave it
  const char *destination; // with links followed; NULL for a stream
  const char *temporary;   // NULL when there is none to remove
  int descriptor;
  int failure; // the errno value of the first write that failed
  SignalHold hold;
};

// The part of a path up to and including its last slash.
static const char *directory_prefix(Arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return arena_string(arena, path, slash ? (size_t)(slash - path) + 1 : 0);
}

// Unlike realpath, this follows a link to a file that does not exist yet.
static int find_destination(OutputFile *output) {
  const char *path = output->path;
  struct stat status;
  if (stat(path, &status) == 0) {
    if (S_ISDIR(status.st_mode))
      return EISDIR;
    if (access(path, W_OK) != 0)
      return errno;
    if (!S_ISREG(status.st_mode))
      return 0;
  } else if (errno != ENOENT || !*path) {
    return errno;
  }
  for (int depth = 0; !path_names_descriptor(path); depth++) {
    char link[PATH_MAX];
    ssize_t length = readlink(path, link, sizeof link);
    if (length <= 0) {
      output->destination = path;
      break;
    }
    if (depth == MAX_LINK_DEPTH)
      return ELOOP;
    const char *prefix = link[0] == '/' ? "" : directory_prefix(&output->arena, path);
    path = arena_printf(&output->arena, "%s%.*s", prefix, (int)length, link);
  }
  return 0;
}

// mkstemp would ignore the umask, and the result is to be an ordinary new file.
static int create_temporary(OutputFile *output) {
  Arena *arena = &output->arena;
  const char *prefix = output->destination ? directory_prefix(arena, output->destination)
                                           : arena_printf(arena, "%s/", temporary_root());
  for (int attempt = 0; attempt < MAX_TEMPORARY_ATTEMPTS; attempt++) {
    const char *path = arena_printf(arena, "%s.npuc-%ld-%d.tmp", prefix, (long)getpid(), attempt);
    output->descriptor =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, output->destination ? 0666 : 0600);
    if (output->descriptor >= 0) {
      output->temporary = path;
      return 0;
    }
    if (errno != EEXIST)
      break;
  }
  return errno;
}

NpucError *output_file_open(const char *path, OutputFile **output) {
  *output = NULL;
  OutputFile *file = calloc(1, sizeof *file);
  if (!file)
    return write_error(path, ENOMEM);
  file->descriptor = -1;
  signals_hold(&file->hold);
  file->path = arena_string(&file->arena, path, strlen(path));
  int code = find_destination(file);
  if (!code)
    code = create_temporary(file);
  if (code) {
    output_file_discard(file);
    return write_error(path, code);
  }
  *output = file;
  return NULL;
}

NpucError *output_file_try(const char *path) {
  OutputFile *trial;
  NpucError *error = output_file_open(path, &trial);
  output_file_discard(trial);
  return error;
}

const char *output_file_temporary_path(const OutputFile *output) { return output->temporary; }

NpucError *output_file_write(OutputFile *output, const void *bytes, size_t size) {
  if (!output->failure)
    output->failure = descriptor_write(output->descriptor, bytes, size);
  return output->failure ? write_error(output->path, output->failure) : NULL;
}

NpucError *output_file_finish(OutputFile *output) {
  // A network file system reports a full disk only when the file is closed.
  if (output->descriptor >= 0 && close(output->descriptor) != 0 && !output->failure)
    output->failure = errno;
  output->descriptor = -1;
  return output->failure ? write_error(output->path, output->failure) : NULL;
}

static void remove_temporary(OutputFile *output) {
  if (output->temporary)
    unlink(output->temporary);
  output->temporary = NULL;
}

// Keeps its bytes behind the descriptor.
static int unname_temporary(OutputFile *output) {
  output->descriptor = open(output->temporary, O_RDONLY | O_CLOEXEC);
  int code = output->descriptor < 0 ? errno : 0;
  remove_temporary(output);
  return code;
}

static int copy_to_stream(OutputFile *output) {
  char *block = arena_alloc(&output->arena, STREAM_BLOCK_BYTES, 1);
  int sink = open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC);
  int code = sink < 0 ? errno : 0;
  while (!code) {
    ssize_t count = read(output->descriptor, block, STREAM_BLOCK_BYTES);
    if (count == 0)
      break;
    code = count < 0 ? errno : descriptor_write(sink, block, (size_t)count);
  }
  if (sink >= 0 && close(sink) != 0 && !code)
    code = errno;
  return code;
}

static int replace_destination(OutputFile *output) {
  // A file that its owner made private stays private.
  struct stat status;
  if (stat(output->destination, &status) == 0)
    chmod(output->temporary, status.st_mode & 0777);
  if (rename(output->temporary, output->destination) != 0)
    return errno;
  output->temporary = NULL;
  return 0;
}

static void release_signals(OutputFile *const *outputs, int count) {
  for (int i = 0; i < count; i++)
    if (outputs[i])
      remove_temporary(outputs[i]);
  for (int i = 0; i < count; i++)
    if (outputs[i])
      signals_release(&outputs[i]->hold);
}

NpucError *output_files_commit(OutputFile *const *outputs, int count) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < count; i++)
    error = output_file_finish(outputs[i]);
  for (int i = 0; !error && i < count; i++) {
    OutputFile *output = outputs[i];
    int code = output->destination ? replace_destination(output) : unname_temporary(output);
    error = code ? write_error(output->path, code) : NULL;
  }
  // Writing to a pipe may wait for ever, and must stay interruptible.
  release_signals(outputs, count);
  for (int i = 0; !error && i < count; i++) {
    int code = outputs[i]->destination ? 0 : copy_to_stream(outputs[i]);
    error = code ? write_error(outputs[i]->path, code) : NULL;
  }
  output_files_discard(outputs, count);
  return error;
}

void output_files_discard(OutputFile *const *outputs, int count) {
  release_signals(outputs, count);
  for (int i = 0; i < count; i++) {
    if (!outputs[i])
      continue;
    if (outputs[i]->descriptor >= 0)
      close(outputs[i]->descriptor);
    arena_free(&outputs[i]->arena);
    free(outputs[i]);
  }
}

NpucError *output_file_commit(OutputFile *output) { return output_files_commit(&output, 1); }

void output_file_discard(OutputFile *output) { output_files_discard(&output, 1); }

NpucError *file_write(const char *path, const void *bytes, size_t size) {
  OutputFile *output;
  NpucError *error = output_file_open(path, &output);
  if (!output)
    return error;
  output->failure = descriptor_write(output->descriptor, bytes, size);
  return output_file_commit(output);
}

NpucError *directory_create(const char *path) {
  Arena arena = {0};
  int code = 0;
  struct stat status;
  for (size_t end = 1; !code && end <= strlen(path); end++) {
    if (path[end] && path[end] != '/')
      continue;
    const char *prefix = arena_string(&arena, path, end);
    if (stat(prefix, &status) == 0)
      code = S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    else if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
      code = errno;
  }
  arena_free(&arena);
  return code ? error_new("cannot create the directory '%s': %s", path, strerror(code)) : NULL;
}
