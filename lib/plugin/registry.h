// What one plugin has registered. It lasts as long as the process, and does not change once loaded.
#pragma once

#include "dialects/graph/graph.h"
#include "ir/pass.h"
#include "npuc/plugin.h"
#include "plugin/plugins.h"
#include "schedule/intrinsics/library.h"
#include "schedule/schedule.h"

typedef struct {
  PassDef def; // first, so that a run leads back here
  NpucPassDefinition source;
} PluginPass;

typedef struct {
  Primitive row; // first, likewise
  NpucError *(*apply)(NpucSchedule *schedule, const NpucStep *step, void *data);
  void *data;
} PluginPrimitive;

typedef struct {
  GraphOp row; // first, likewise
  NpucError *(*infer)(const NpucNode *node, MlirType *result, void *data);
  NpucError *(*define)(const NpucNode *node, NpucFormula *formula, void *data);
  void *data;
} PluginOperator;

typedef VEC(AttributeDef) AttributeDefList;

struct NpucRegistry {
  Arena arena;
  void *library;
  VEC(PluginPass *) passes;
  VEC(PluginPrimitive) primitives;
  VEC(PluginOperator) operators;
  IntrinsicTexts intrinsics;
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
// Checks the attributes of the primitive or operator `owner`, and appends them to `copy`.
NpucError *registry_copy_attributes(NpucRegistry *registry, const char *owner,
                                    const NpucAttributeDefinition *given, AttributeDefList *copy);
// Adds the plugin's primitives, intrinsics and operators, and refuses a name that is taken.
NpucError *plugins_add_rows(Arena *arena, Plugins *plugins, const NpucRegistry *plugin);
// Copies the message and frees the error.
const char *take_message(Arena *arena, NpucError *error);
