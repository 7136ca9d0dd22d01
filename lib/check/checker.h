// What the parts of a check share.
#pragma once

#include "check/check.h"
#include "check/steps.h"
#include "driver/output.h"
#include "driver/session.h"
#include "interp/reference.h"
#include "rpc/client.h"
#include "runtime/feed.h"

typedef VEC(InterpTensor) TensorList;

typedef struct {
  const CheckRequest *request;
  Session session;
  Arena *arena;
  Text *report;
  const char *directory;         // for temporary files
  NpucCompileOptions *for_parts; // the options that a module which has been read still needs
  bool is_portable;              // programs are written as C, and then built
  bool quantizes;                // the model, as it is written, rounds floats to integers
  Map steps;                     // StepSizes of the model as it is written, by function
  RpcClient *remote;             // NULL when programs run here
  TensorList results;            // the interpreter's, which are freed at the end
} Checker;

// A program with its inputs and the outputs that it should give.
typedef struct {
  MlirOperation module;
  const char *entry;
  TensorList inputs;
  TensorList expected; // of its first outputs
  TypeList output_types;
  StepSizes steps;
  CommandValues input_names; // none when the inputs go by position
} Subject;

MlirOperation subject_entry(Checker *checker, const Subject *subject);
// A view that owns nothing.
Tensor tensor_view(InterpTensor tensor);

// Opens the checker's session, and reads the model as the interpreter takes it (reference.c). The
// module names its target, and so will each part of it. The session must be closed after an error
// too.
NPUC_MUST_USE NpucError *read_reference(Checker *checker, const NpucCompileOptions *options);
// Of a function of that model.
StepSizes reference_steps(const Checker *checker, const char *function);
// False for a pipe.
bool model_can_be_read_again(const Checker *checker);

//===--- Running (trial.c) ---===//

typedef NpucError *CompileFunction(const char *model_path, const char *artifact_path,
                                   const NpucCompileOptions *options);
// The one whose result run_apart takes.
CompileFunction *compiler_of(const Checker *checker);
// In a child process, so that a crash is an error like any other.
NPUC_MUST_USE NpucError *compile_apart(CompileFunction *function, const char *model_path,
                                       const char *artifact_path,
                                       const NpucCompileOptions *options);
// Runs an artifact in a child process, here or on the remote device. Gives the outputs, or else
// says in `crash` how it ended.
NPUC_MUST_USE NpucError *run_apart(Checker *checker, const char *artifact_path,
                                   const Subject *subject, TensorList *outputs, const char **crash);
#define INTERPRETER_STOPPED "the reference interpreter stopped in the model as it is written:\n"
// Runs `module` in the subject's place. NULL on success, and otherwise what it reported.
const char *interpret(Checker *checker, MlirOperation module, const Subject *subject,
                      TensorList *outputs);
// For a tensor whose steps have this size.
Tolerance tolerance_for(const Checker *checker, double step);
// NULL when the outputs are what the subject expects; otherwise how the first wrong one differs.
const char *first_difference(Checker *checker, const Subject *subject, TensorList outputs);
// Frees the results that came after the first `count`.
void release_results(Checker *checker, int count);

typedef enum { TRIAL_RIGHT, TRIAL_WRONG, TRIAL_REFUSED } Verdict;

// Compiles and runs the subject.
Verdict try_subject(Checker *checker, const Subject *subject);

//===--- Cutting (cut.c) ---===//

// The ops of an entry point on tensors, in order, and what the interpreter gives for each.
typedef struct {
  const Subject *whole;
  OpList nodes;
  Map positions; // int, by op
  Map values;    // InterpTensor, by value; absent for what an entry point cannot take or give
  bool is_scripted;
} Dataflow;

// False when the program cannot be taken apart.
bool dataflow_create(Checker *checker, const Subject *whole, Dataflow *flow);
// Whether the node computes something that a program can give as its outputs.
bool node_is_observable(const Dataflow *flow, MlirOperation node);
// Marks what `op` depends on within `depth` steps, and beyond that what cannot be an input.
void mark_producers(const Dataflow *flow, MlirOperation op, int depth, bool *marks);

// Each of these gives a subject whose module the caller destroys.
// The marked nodes alone, without a script for them, giving the results of `node`.
Subject cut_out(Checker *checker, const Dataflow *flow, const bool *marks, MlirOperation node);
// The whole program, giving the results of `node` before its own.
Subject cut_open(Checker *checker, const Dataflow *flow, MlirOperation node);
// The function that a node calls. The module is null when that cannot be an entry point.
Subject cut_callee(Checker *checker, const Dataflow *flow, MlirOperation call);

//===--- Locating ---===//

// Reports the first wrong node and pass of a wrong subject, and writes a reproducer (locate.c).
NPUC_MUST_USE NpucError *locate_fault(Checker *checker, const Subject *subject);
// For outputs that agree with the interpreter and not with the expected files (suspects.c). One
// without a file has no data in `expected`.
void report_suspects(Checker *checker, const Feed *feed, const Subject *subject, TensorList outputs,
                     TensorList expected);
// first_pass.c
void report_first_pass(Checker *checker, const Subject *subject);
// reproducer.c
NPUC_MUST_USE NpucError *write_reproducer(Checker *checker, const Subject *subject);
