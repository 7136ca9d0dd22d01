// The keys that each kind of target has, with their types and ranges.
#pragma once

#include "target/target.h"

typedef enum {
  FIELD_STRING,
  FIELD_INTEGER,
  FIELD_POWER_OF_TWO,
  FIELD_ISA,
  FIELD_LANGUAGE,
  FIELD_VECTOR_OPS,
  FIELD_KIND,
  FIELD_HOST,
  FIELD_LAYOUTS,
} FieldType;

typedef struct {
  const char *key;
  size_t offset;
  bool is_in_device; // the offset is one in a Machine or a Gpu, not in a Target
  bool
      is_advice; // it is for the compiler or for people, and does not tell one machine from another
  FieldType type;
  int64_t minimum, maximum;
  NpucError *(*check)(const char *value); // of a string; may be NULL
} Field;

typedef struct {
  const Field *items;
  int count;
} Fields;

Fields fields_of(const Target *target);

// Where the target keeps the field's value.
void *field_member(const Target *target, const Field *field);

// Of a field that is a number: whether it is in range, and an error that says what the range is.
bool field_takes(const Field *field, int64_t number);
NPUC_MUST_USE NpucError *field_range_rule(const Field *field);

// NULL when the target's kind has no such key.
const Field *field_named(const Target *target, const char *key);

// Whether keys start with `key` and a dot.
bool key_is_group(const Target *target, const char *key);

NPUC_MUST_USE NpucError *unknown_key_error(Target *target, const char *key);
