#include "runtime/shared_object.h"

#include "support/map.h"
#include "support/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// dlopen returns whatever is already loaded under the same name, even if the name now leads to
// another file. So each version of a file gets a name of its own: this spells a hash of its
// identity as a path that leads nowhere but to the root, such as "/.///././".
static const char *identity_prefix(Arena *arena, int descriptor) {
  struct stat status = {0};
  fstat(descriptor, &status);
  uint64_t identity[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                         (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
  uint64_t hash = hash_bytes(identity, sizeof identity);
  Text prefix = {.arena = arena};
  text_printf(&prefix, "/");
  for (int bit = 0; bit < 64; bit++)
    text_printf(&prefix, "%s", (hash >> bit) & 1 ? "./" : "/");
  return text_string(&prefix);
}

// Through the descriptor, so that the file that was checked is the one that is loaded.
// "/proc/self" is resolved because it means another process to a debugger.
static const char *absolute_path(Arena *arena, int descriptor, const char *path) {
  char resolved[PATH_MAX];
  if (realpath("/proc/self", resolved))
    return arena_printf(arena, "%s/fd/%d", resolved, descriptor);
  return path && realpath(path, resolved) ? arena_printf(arena, "%s", resolved) : NULL;
}

// Succeeds without a handle if the loader holds an earlier version of a file that was since
// written in place: it recognises the inode, whatever the name.
static NpucError *load_descriptor(Arena *arena, const char *path, SharedObject *object) {
  const char *absolute = absolute_path(arena, object->descriptor, path);
  if (!absolute)
    return error_new("it cannot be loaded unless /proc is mounted");
  const char *prefix = identity_prefix(arena, object->descriptor);
  const char *name = arena_printf(arena, "%s%s", prefix, absolute);
  void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    const char *cause = dlerror();
    if (strncmp(cause, name, strlen(name)) == 0)
      cause += strlen(name) + strspn(cause + strlen(name), ": ");
    return error_new("the system cannot load it: %s", cause);
  }
  struct link_map *loaded;
  if (dlinfo(handle, RTLD_DI_LINKMAP, (void *)&loaded) != 0 ||
      strncmp(loaded->l_name, prefix, strlen(prefix)) != 0) {
    dlclose(handle);
    return NULL;
  }
  object->handle = handle;
  object->base = loaded->l_addr;
  return NULL;
}

static NpucError *load_copy(Arena *arena, const MappedFile *file, SharedObject *object) {
  close(object->descriptor);
  object->descriptor = memfd_create("npuc-artifact", MFD_CLOEXEC);
  int code = object->descriptor < 0 ? errno
                                    : descriptor_write(object->descriptor, file->bytes, file->size);
  if (object->descriptor < 0 || code)
    return error_new("it cannot be copied into memory: %s", strerror(code));
  NpucError *error = load_descriptor(arena, NULL, object);
  return error || object->handle ? error : error_new("the system cannot load it");
}

static NpucError *load(Arena *arena, const char *path, const MappedFile *file,
                       SharedObject *object) {
  ElfSegments *segments = &object->segments;
  NpucError *error = elf_check(file, segments);
  if (error)
    return error;
  segments->items = arena_copy(arena, segments->items, (size_t)segments->count, sizeof(Elf64_Phdr));
  if (file->is_mapped)
    error = load_descriptor(arena, path, object);
  return error || object->handle ? error : load_copy(arena, file, object);
}

NpucError *shared_object_open(Arena *arena, const char *path, SharedObject *object) {
  *object = (SharedObject){.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
  if (object->descriptor < 0)
    return error_new("cannot read '%s': %s", path, strerror(errno));
  MappedFile file;
  NpucError *error = file_map_descriptor(object->descriptor, path, &file);
  if (!error)
    error = error_wrap(load(arena, path, &file, object), "%s", path);
  file_unmap(&file);
  if (error && object->descriptor >= 0)
    close(object->descriptor);
  return error;
}

NpucError *shared_object_inspect(Arena *arena, const char *path, SharedObject *object) {
  (void)arena;
  *object = (SharedObject){0};
  NpucError *error = file_map(path, &object->file);
  if (error)
    return error;
  error = elf_check_foreign(&object->file, &object->segments);
  if (!error && !((const Elf64_Ehdr *)object->file.bytes)->e_shnum)
    error = error_new("its section headers have been stripped; compile the model again");
  return error_wrap(error, "%s", path);
}

static void *find_in_file(const SharedObject *object, const char *symbol, unsigned flag,
                          uint64_t *bytes) {
  uint64_t address = elf_symbol_address(&object->file, symbol);
  *bytes = 0;
  for (int i = 0; address && i < object->segments.count; i++) {
    const Elf64_Phdr *segment = &object->segments.items[i];
    uint64_t within = address - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && (segment->p_flags & flag) && within < segment->p_filesz) {
      *bytes = segment->p_filesz - within;
      return (void *)(object->file.bytes + segment->p_offset + within);
    }
  }
  return NULL;
}

void shared_object_close(SharedObject *object) {
  file_unmap(&object->file);
  if (!object->handle)
    return;
  dlclose(object->handle);
  close(object->descriptor);
  *object = (SharedObject){0};
}

void *shared_object_find(const SharedObject *object, const char *symbol, unsigned flag,
                         uint64_t *bytes) {
  if (!object->handle)
    return find_in_file(object, symbol, flag, bytes);
  void *address = dlsym(object->handle, symbol);
  *bytes = address ? elf_bytes_at(object->segments, (uintptr_t)address - object->base, flag) : 0;
  return address;
}
