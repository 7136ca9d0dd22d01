// The search for one kernel's best schedule. It proposes; the caller measures.
#pragma once

#include "ir/ir.h"
#include "target/target.h"
#include "tune/cost_model.h"
#include "tuning_db/tuning_db.h"

typedef struct Search Search;

// The kernel, the target and the model must outlive the search.
typedef struct {
  MlirOperation kernel; // as space_draw takes it
  const Target *target;
  int64_t threads;
  uint64_t seed;
  CostModel *model;   // one for all the tasks of a run; NULL searches at random
  TuningRecords past; // of this task, or none; they are copied, and never proposed
} SearchOptions;

// It lives as long as the search.
typedef struct {
  Decisions decisions; // those that differ from the default
  const char *script;
  bool is_default;
} Proposal;

typedef VEC(const Proposal *) Proposals;

// Cheap: the space is first drawn from when candidates are asked for.
Search *search_create(const SearchOptions *options);
// Accepts NULL.
void search_free(Search *search);

// Up to `count` candidates whose scripts have not been proposed before, the most promising first.
// The first of all is the default, unless a past record has it. None means that the space is spent.
// Once clock_nanoseconds passes `deadline`, unless that is 0, it makes do with what it has, which
// may be none as well.
Proposals search_propose(Search *search, Arena *arena, int count, uint64_t deadline);
bool search_is_spent(const Search *search);

typedef struct {
  int count;
  const char *first; // its reason
} Refusals;

// Of the draws so far, those with a step that was refused.
Refusals search_refusals(const Search *search);

// In any order, and at most once for each. Costs share a unit; lower is better, and 0 is a failure.
void search_observe(Search *search, const Proposal *proposal, double cost);
