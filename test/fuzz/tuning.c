// Tuning databases. Their scripts are MLIR, which the targets `syntax` and `passes` cover.
#include "token_mutator.h"

#include "tuning_db/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Arena arena = {0};
  TuningDb db, again;
  if (succeeded(tuning_db_read(&arena, as_file(&arena, data, size), &db))) {
    Text written = {.arena = &arena};
    for (int i = 0; i < db.records.count; i++) {
      const TuningRecord *record = &db.records.items[i];
      tuning_db_task(&arena, &db, record->kernel, record->target, record->threads);
      tuning_db_winners(&arena, &db, record->kernel, record->target, i);
      tuning_record_write(&written, record);
    }
    const char *path = as_file(&arena, text_string(&written), written.length);
    require_success(tuning_db_read(&arena, path, &again), "written records can be read");
    require(again.records.count == db.records.count, "no written record is skipped");
  }
  arena_free(&arena);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_text(data, size, room, seed, 2);
}
