// The schedule dialect: scripts of steps over handles to stages and loops.
//
// Every step has one syntax, `%results = schedule.NAME %handles [numbers] "text" map {others}`,
// so a row describes it fully. The rows, with what they do, are in lib/schedule.
#pragma once

#include "ir/dialect.h"

typedef enum { HANDLE_STAGE = 's', HANDLE_LOOP = 'l' } HandleKind;

typedef struct {
  OpDef op;
  // The HandleKind of each operand. A final '+' allows more of the last kind.
  const char *handles;
  HandleKind result_kind;
} StepDef;

// The attributes of a step. A row lists those that it takes.
#define STEP_NUMBERS(summary) {"numbers", ATTRIBUTE_ANY, false, summary}
#define STEP_TEXT(summary) {"text", ATTRIBUTE_STRING, false, summary}
#define STEP_MAP(summary) {"map", ATTRIBUTE_MAP, false, summary}
// A text that is written as `@name`.
#define STEP_SYMBOL(summary) {"text", ATTRIBUTE_SYMBOL, false, summary}
#define STEP_NAMES                                                                                 \
  {"names", ATTRIBUTE_STRINGS, true, "The results' names, which new loops and stages take."}

extern const OpTable schedule_script_ops, schedule_sampling_ops;
extern const char *const schedule_types[];

// For the DialectDef.
bool verify_step(MlirOperation step, Arena *arena);
void parse_step(Parser *parser);
void print_step(Printer *printer, MlirOperation step);
// The `name_result` of a row that takes STEP_NAMES. NULL when the result has no name.
const char *step_result_name(MlirOperation step, int position);

MlirType handle_type(MlirContext context, HandleKind kind);
HandleKind step_handle_kind(const StepDef *def, int position);
// NULL, or what is wrong with this many handles, in words that follow the step's name.
const char *step_handles_problem(Arena *arena, const StepDef *def, int count);
// The operands after the handles are the numbers that are SSA values.
int step_handle_count(MlirOperation step);
// A string or a symbol, whichever the step takes.
MlirAttribute step_text_attribute(MlirContext context, const StepDef *def, const char *text);
// Each is an integer attribute, or a unit where the next of those operands stands.
static inline MlirAttribute step_numbers(MlirOperation step) {
  return op_attribute(step, "numbers");
}

// For what may stand in a script, and for what holds such ops.
bool verify_in_script(MlirOperation op);
bool verify_script_body(MlirOperation script, Arena *arena);
// Null when a schedule.case yields nothing.
MlirOperation case_yield(MlirOperation alternative);

MlirOperation schedule_script(Builder *b, const char *kernel);
static inline const char *script_kernel(MlirOperation script) {
  return op_string(script, "kernel");
}
