// Finding the records in a file that may have been torn, joined to another, or saved by an editor.
#pragma once

#include "tuning_db/record.h"

typedef struct {
  const char *text; // as the file has it; it lives until the visit ends
  size_t length;
  json_t *json;
  const TuningRecord *record; // NULL if this release cannot use it
} ScannedRecord;

typedef struct {
  Arena *arena;
  TuningWarnings *warnings;
  const char *unusable_verb; // what becomes of a record that cannot be used, such as "skipped"
  void (*visit)(void *data, const ScannedRecord *scanned);
  void *data;
} TuningScan;

// Refuses a file that is no database, though only after visiting what it has of one.
NPUC_MUST_USE NpucError *tuning_scan(const TuningScan *scan, int descriptor, const char *path);
