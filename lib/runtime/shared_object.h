// An artifact's file, checked and handed to the dynamic loader.
#pragma once

#include "runtime/elf_check.h"
#include "support/arena.h"

typedef struct {
  void *handle;
  uintptr_t base;
  ElfSegments segments;
  int descriptor;  // kept open, since debuggers find the file through it
  MappedFile file; // of an object that is only inspected, and so has no handle
} SharedObject;

// `arena` must outlive the object. Errors name the file.
NPUC_MUST_USE NpucError *shared_object_open(Arena *arena, const char *path, SharedObject *object);

// The same for a file of any architecture, whose code is not to run.
NPUC_MUST_USE NpucError *shared_object_inspect(Arena *arena, const char *path,
                                               SharedObject *object);

// Accepts an object that is zeroed or failed to open.
void shared_object_close(SharedObject *object);

// NULL if the symbol is absent. `*bytes` is how many bytes from there on have the PF_ `flag`.
void *shared_object_find(const SharedObject *object, const char *symbol, unsigned flag,
                         uint64_t *bytes);
