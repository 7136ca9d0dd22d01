// What tuning has measured, as JSON Lines. docs/tuning/database.md states the format.
#pragma once

#include "tuning_db/decisions.h"

#include <stdbool.h>
#include <stdint.h>

enum { TUNING_DB_VERSION = 1 };

typedef enum {
  TUNING_TRIAL,    // one measurement of the search
  TUNING_WINNER,   // measured again beside the default, and faster
  TUNING_REJECTED, // measured again and not faster; it withdraws earlier wins of the same script
} TuningStatus;

typedef enum { TUNING_NANOSECONDS, TUNING_CYCLES } TuningUnit;

// In a record that was read, only `failure` may be NULL.
typedef struct {
  const char *kernel, *target; // keys
  int64_t threads;
  const char *name; // of the kernel or its nodes, for people
  TuningStatus status;
  TuningUnit unit;
  double cost, default_cost; // 0 where there is none
  const char *failure;       // why there is no cost, or NULL
  double unix_time;          // appending fills it in when it is 0
  Decisions decisions;
  const char *script; // empty where the decisions are all, as for an operator's algorithm
  int line;           // where it was read
} TuningRecord;

typedef VEC(TuningRecord) TuningRecords;
typedef VEC(const char *) TuningWarnings;

typedef struct {
  TuningRecords records;   // in the file's order
  TuningWarnings warnings; // what was skipped; each names the file and the line
} TuningDb;

// Refuses a missing file and one that is no database. An empty file has no records.
NPUC_MUST_USE NpucError *tuning_db_read(Arena *arena, const char *path, TuningDb *db);

// The same for a run that will append: it creates a missing file, and refuses a read-only one.
NPUC_MUST_USE NpucError *tuning_db_open(Arena *arena, const char *path, TuningDb *db);

// Adds records to a file that tuning_db_open has accepted, in one write. Other processes may append
// to it or merge into it meanwhile.
NPUC_MUST_USE NpucError *tuning_db_append(const char *path, const TuningRecord *records, int count);

// Whether two keys are of one machine. The hash decides: the name before it is for people.
bool tuning_same_target(const char *first, const char *second);

// All the records of one task, in the file's order.
TuningRecords tuning_db_task(Arena *arena, const TuningDb *db, const char *kernel,
                             const char *target, int64_t threads);

// The records whose script's latest verdict is a win, in the order in which to try them: by the
// nearest number of threads (the most, for 0), and then by the greatest gain.
TuningRecords tuning_db_winners(Arena *arena, const TuningDb *db, const char *kernel,
                                const char *target, int64_t threads);

typedef struct {
  int records, duplicates; // written, and dropped
  TuningWarnings warnings;
} TuningMerge;

// Replaces `output` by each distinct record of itself, if it exists, and of the inputs. Records
// keep their text, also those of later versions. On failure `output` is as it was.
NPUC_MUST_USE NpucError *tuning_db_merge(Arena *arena, const char *const *inputs, int input_count,
                                         const char *output, TuningMerge *merge);
