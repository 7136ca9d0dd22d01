// Takes libFuzzer's place: gives a target the files, and those in the folders, that are named.
#include "fuzz.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The mutators need it in order to link.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) {
  (void)data, (void)size, (void)room;
  abort();
}

static void replay_file(const char *path) {
  fprintf(stderr, "%s\n", path);
  MappedFile file;
  require_success(file_map(path, &file), "the input can be read");
  // On the heap, so that a sanitizer sees a read beyond its end.
  uint8_t *copy = malloc(file.size);
  if (!copy)
    abort();
  LLVMFuzzerTestOneInput(memcpy(copy, file.bytes, file.size), file.size);
  free(copy);
  file_unmap(&file);
}

static void replay(const char *path) {
  struct dirent **entries;
  int count = scandir(path, &entries, NULL, alphasort);
  if (count < 0) {
    replay_file(path);
    return;
  }
  Arena arena = {0};
  for (int i = 0; i < count; i++) {
    if (entries[i]->d_name[0] != '.')
      replay_file(arena_printf(&arena, "%s/%s", path, entries[i]->d_name));
    free(entries[i]);
  }
  free((void *)entries);
  arena_free(&arena);
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    replay(argv[i]);
  return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
