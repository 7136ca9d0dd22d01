// One record, to and from JSON.
#pragma once

#include "support/text.h"
#include "tuning_db/tuning_db.h"

#include <jansson.h>

// How every line that we write begins, by which a torn one is known.
#define RECORD_START "{\"format\":\"npuc-tuning\""

// Whether it claims to be a record, of any version.
bool json_is_tuning_record(const json_t *json);

// NULL, or why the record is of no use, in words that follow "a record that".
const char *tuning_record_read(Arena *arena, json_t *json, TuningRecord *record);

// Appends a line.
void tuning_record_write(Text *text, const TuningRecord *record);
