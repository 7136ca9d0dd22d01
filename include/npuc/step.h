// Steps, and applying them to a kernel. A program gets a schedule from npuc/schedule.h, and a
// plugin's primitive is given one (npuc/plugin.h). See docs/extending.md.
//
// A handle is the name of a stage or of a loop. Names are not reused, so a handle to what a later
// step replaced is refused.
//
// Nothing here locks: one thread at a time may change a step or use a schedule. Like LLVM, the
// library aborts when the heap cannot hold its bookkeeping.
#ifndef NPUC_STEP_H
#define NPUC_STEP_H

#include "npuc/error.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// One instruction: a kind, input handles, named attributes and output handles.
typedef struct NpucStep NpucStep;
// One kernel while it is scheduled.
typedef struct NpucSchedule NpucSchedule;

// Later versions may add kinds.
typedef enum {
  NPUC_ATTRIBUTE_ABSENT = 0,
  NPUC_ATTRIBUTE_INT = 1,
  NPUC_ATTRIBUTE_INTS = 2,
  NPUC_ATTRIBUTE_FLOAT = 3,
  NPUC_ATTRIBUTE_BOOL = 4, // set and read as the integer 0 or 1
  // The rest are set and read as text.
  NPUC_ATTRIBUTE_STRING = 5,
  NPUC_ATTRIBUTE_SYMBOL = 6, // without its '@'
  NPUC_ATTRIBUTE_MAP = 7,    // such as "(i, j) -> (j, i)"
  NPUC_ATTRIBUTE_OTHER = 8,  // any other attribute, in MLIR's syntax
} NpucAttributeKind;

//===--- Making a step. These copy what they are given, which is checked when it is applied ---===//

// `kind` is a primitive's name without "schedule.", such as "split". Never NULL.
NpucStep *npuc_step_create(const char *kind);
// Accepts NULL.
void npuc_step_free(NpucStep *step);

void npuc_step_add_input(NpucStep *step, const char *handle);
// The name that the next output should take if it is new. NULL leaves the choice to the primitive.
void npuc_step_add_output(NpucStep *step, const char *name);

// What a script writes in brackets is the attribute "numbers", and a name in quotes or after '@' is
// "text"; docs/reference/schedule.md lists each primitive's. A second value replaces the first.
void npuc_step_set_int(NpucStep *step, const char *name, int64_t value);
void npuc_step_set_ints(NpucStep *step, const char *name, const int64_t *values, int count);
void npuc_step_set_float(NpucStep *step, const char *name, double value);
void npuc_step_set_text(NpucStep *step, const char *name, const char *text);

//===--- Reading a step. What these return lasts as long as the step ---===//

const char *npuc_step_kind(const NpucStep *step);

// Each function that takes a position returns NULL for one that is out of range.
int npuc_step_input_count(const NpucStep *step);
const char *npuc_step_input(const NpucStep *step, int position);
int npuc_step_output_count(const NpucStep *step);
const char *npuc_step_output(const NpucStep *step, int position);
// Those of an applied step are in alphabetical order.
int npuc_step_attribute_count(const NpucStep *step);
const char *npuc_step_attribute_name(const NpucStep *step, int position);

NpucAttributeKind npuc_step_attribute_kind(const NpucStep *step, const char *name);
// These give `absent`, or NULL and a count of 0, unless there is such an attribute of their kind.
int64_t npuc_step_int(const NpucStep *step, const char *name, int64_t absent);
const int64_t *npuc_step_ints(const NpucStep *step, const char *name, int *count);
double npuc_step_float(const NpucStep *step, const char *name, double absent);
const char *npuc_step_text(const NpucStep *step, const char *name);

//===--- Schedules. What these return lasts as long as the schedule ---===//

// Applies a primitive, built in or a plugin's. On success `*applied`, unless `applied` is NULL, is
// the step with the outputs that it gave. An error is the refusal, and nothing has changed.
//
// The primitive "loops" gives the loops around a stage. Outside a plugin's primitive, a loop must
// be an output of an earlier step, as it must in a script.
NPUC_MUST_USE NpucError *npuc_schedule_apply(NpucSchedule *schedule, const NpucStep *step,
                                             const NpucStep **applied);

// A step of the kind "sample", with a "text" and "numbers", adds a sampling point to the trace,
// which so becomes a template for the tuner (docs/tuning/space.md). A later step is given the
// point's first value, and says so in this attribute: one name or nothing for each number, as in
// "rows,,lanes".
#define NPUC_STEP_POINTS "npuc.points"

// The names of the primitives that can be applied, the plugins' included. NULL when out of range.
int npuc_schedule_primitive_count(const NpucSchedule *schedule);
const char *npuc_schedule_primitive(const NpucSchedule *schedule, int position);

// The stages as they are now, in the order of the text.
int npuc_schedule_stage_count(const NpucSchedule *schedule);
const char *npuc_schedule_stage(const NpucSchedule *schedule, int position);

// -1 when there is no such loop.
int64_t npuc_schedule_loop_extent(const NpucSchedule *schedule, const char *loop);
// Such as "serial" or "parallel"; NULL when there is no such loop.
const char *npuc_schedule_loop_kind(const NpucSchedule *schedule, const char *loop);
// Whether the loop runs over the terms of a reduction in some stage inside it.
bool npuc_schedule_loop_reduces(const NpucSchedule *schedule, const char *loop);

#ifdef __cplusplus
}
#endif

#endif
