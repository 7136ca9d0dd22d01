// What one plugin has registered. It lasts as long as the process, and does not change once loaded.
#pragma once

#include "ir/pass.h"
#include "npuc/plugin.h"
#include "plugin/plugins.h"

typedef struct {
  PassDef def; // first, so that a run leads back here
  NpucPassDefinition source;
} PluginPass;

struct NpucRegistry {
  Arena arena;
  const char *path;
  void *library;
  VEC(PluginPass *) passes;
  const char *problem; // of the first definition that was refused, in case the plugin goes on
  NpucRegistry *next;  // in the process
};

// A copy; NULL stays NULL.
const char *registry_keep(NpucRegistry *registry, const char *text);
// Fails the plugin, and returns the same error.
NpucError *registry_refuse(NpucRegistry *registry, const char *format, ...) PRINTF_LIKE(2);
// Refuses all but a letter followed by letters, digits and `punctuation`. `what` is such as "pass".
NpucError *registry_check_name(NpucRegistry *registry, const char *what, const char *name,
                               const char *punctuation);
// Copies the message and frees the error.
const char *take_message(Arena *arena, NpucError *error);
