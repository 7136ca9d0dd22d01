// Target descriptions. One that loads is written in a form that loads to the same.
#include "token_mutator.h"

#include "target/target.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Arena arena = {0};
  const char *path = as_file(&arena, data, size);
  Target *target, *again;
  if (succeeded(target_load(path, NULL, 0, &target))) {
    const char *json = target_json(&arena, target, TARGET_JSON_COMPACT);
    require_success(target_load(json, NULL, 0, &again), "a printed target loads");
    require(strcmp(json, target_json(&arena, again, TARGET_JSON_COMPACT)) == 0,
            "a printed target loads to the same");
    target_free(again);
    target_free(target);
  }
  Machine machine;
  if (succeeded(machine_load(path, NULL, 0, &machine)))
    require_success(machine_load(machine_json(&arena, &machine), NULL, 0, &machine),
                    "a printed machine loads");
  arena_free(&arena);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_text(data, size, room, seed, 3);
}
