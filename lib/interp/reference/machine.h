// The reference interpreter's programs: trees of steps over registers, with every access checked.
//
// A register has one lane, or several: those of a vector, or those of neighbouring elements of a
// te.compute, which are independent and so are worked out together.
#pragma once

#include "interp/program.h"
#include "interp/reference.h"

typedef struct {
  const char *name; // for messages
  Shape shape;
  int element_bytes;
  bool is_splat;
  bool is_shared; // by the threads of a block
  char *data;
  uint8_t *written;           // a flag for each element; NULL when all have a value
  const char *overwritten_by; // the buffer that last took some of this one's place
} Buffer;

typedef VEC(Buffer *) BufferList;

typedef struct {
  Lane *lanes;
  int width;
  // Where reports are put off: for each lane, the Step that read the unwritten element which its
  // value stems from, or NULL.
  const void **origins;
} Register;

// An affine expression without divisions. In lane i it is the constant, plus the first lanes of
// `uniform`, plus i times `stride`, plus lane i of `varying`.
typedef struct {
  int64_t constant, stride;
  VEC(LaneTerm) uniform, varying;
} Form;

typedef VEC(Form) FormList;
typedef struct Step Step;
typedef struct Watch Watch;
typedef VEC(Step *) StepList;
typedef bool StepFunction(const Step *step); // false after it has reported an error

struct Step {
  StepFunction *run;
  MlirOperation op;
  int width;
  Register result, operands[MAX_SCALAR_OPERANDS];
  Instruction instruction;
  FormList indices, guard;
  const Lane *mask; // NULL when all lanes count
  Buffer *buffer;
  const Watch *watch; // where other threads of a grid can reach the buffer
  int64_t number;
  StepList body, otherwise;
  void *data;
};

bool run_steps(StepList steps);

//===--- Steps (steps.c) ---===//

// `instruction`, and with it the origins of `operands` where `result` has any.
StepFunction step_instruction, step_select;
// operands[0] to `result`, in the lanes of the mask. One lane is broadcast.
StepFunction step_copy;
// indices[0], as it is or divided by `number`.
StepFunction step_index, step_floordiv, step_mod;
// The same, but fails unless it lies below `number`. `data` is the axis's name.
StepFunction step_check_axis;
// `body` for each value below `number`, as many at a time as `result` has lanes. The last group
// overlaps the one before it.
StepFunction step_for;
// `body` for each value below indices[0].
StepFunction step_for_varying;
// `body` if the guard holds, or else `otherwise`.
StepFunction step_if;
// `body` if the guard holds in any lane. `result` says in which.
StepFunction step_if_any;
// operands[0] is the fallback of a load, and the value of a store.
StepFunction step_load, step_store;
// Forgets what `buffer` held.
StepFunction step_alloc;
bool guard_holds(const Step *step);

// Notes a load or a store that has a watch, and fails if it races with another (races.c).
bool watch_access(const Step *step, int64_t offset);
// Fails at the load. In a grid, the error waits until the grid ends.
bool report_unwritten(const Step *read, const char *message);

//===--- Buffers (buffer.c) ---===//

// Has no data yet.
Buffer buffer_of_type(MlirType type, const char *name);
// Gives it flags, all clear, and data unless it has some. Both come from malloc.
bool buffer_allocate(Buffer *buffer, bool tracks_writes, MlirLocation location);
bool buffer_of_constant(Arena *arena, MlirAttribute elements, MlirLocation location,
                        Buffer *buffer);
static inline int64_t buffer_bytes(const Buffer *buffer) {
  return shape_elements(buffer->shape) * buffer->element_bytes;
}
// Fails at `op` unless every element has been written.
bool buffer_check_complete(const Buffer *buffer, MlirOperation op);
// Forgets those elements of `buffer` that lie in the memory of `writer`.
void buffer_note_overwrite(Buffer *buffer, const Buffer *writer);
// Runs a scatter or an argsort. `buffers` are its inputs and then its output.
bool buffers_run_bulk(MlirOperation op, Buffer *const *buffers);
// Such as "[2, 0]".
const char *position_text(Arena *arena, const int64_t *position, int rank);
// The same for the element at an offset.
const char *element_text(Arena *arena, Shape shape, int64_t offset);

//===--- Compiling (formula.c, arithmetic.c, stages.c, kernel.c) ---===//

typedef struct {
  Map symbols, device_symbols;
  int depth; // of calls and launches
} Interpreter;

Interpreter interpreter_of(Arena *arena, MlirOperation module);

typedef struct {
  Arena *arena;
  Interpreter *interpreter;
  StepList *steps; // where new steps go
  Map registers;   // Register, by value
  Map buffers;     // Buffer, by value
  MlirValue lane_axis;
  const Lane *mask;
  // Vector code reads lanes that it then discards, so there a read of an unwritten element is
  // reported only when the value is stored.
  bool defers_reports;
  bool failed;       // an error has been reported
  VEC(void *) owned; // from malloc; whoever runs the steps frees it
} Translator;

Step *add_step(Translator *t, StepFunction *run, MlirOperation op);
void refuse_op(Translator *t, MlirOperation op);
// Zeroed, and noted in `owned`. NULL once the translation has failed.
void *owned_memory(Translator *t, MlirOperation op, int64_t count, size_t size);
Register new_register(Translator *t, int width);
Register constant_register(Translator *t, Lane value);
void bind_register(Translator *t, MlirValue value, Register contents);
Register register_of(Translator *t, MlirValue value);
// `source` itself when it has that width.
Register broadcast(Translator *t, Register source, int width);
void add_copy(Translator *t, Register from, Register to, const Lane *mask);
// The results of the op's affine map called `name`, over `inputs`; none when it has no such map.
FormList forms_of_map(Translator *t, MlirOperation op, const char *name, const MlirValue *inputs);
// The same over the op's last operands.
const MlirValue *access_inputs(Arena *arena, MlirOperation op);
FormList forms_of_access(Translator *t, MlirOperation op, const char *name);
Form form_of_value(Translator *t, MlirValue value);
// The widest of the registers that the forms use.
int forms_width(Translator *t, FormList forms);
// The first result of the op's map that names `variable`, or -1.
int first_result_using(Arena *arena, MlirOperation op, const char *name, const MlirValue *inputs,
                       MlirValue variable);
// `value` is what a store writes, or where a load puts what it reads.
Step *add_access(Translator *t, StepFunction *run, MlirOperation op, MlirValue buffer,
                 FormList indices, Register value);
// A read, a constant or arithmetic, on scalars or vectors.
void translate_formula_op(Translator *t, MlirOperation op);

// The bits of an integer or a float attribute, or of a number as a float type.
Lane attribute_lane(MlirAttribute attribute);
Lane float_lane(MlirType type, double value);
// An op such as "arith.addf" on two registers of `type`.
Register add_binary(Translator *t, const char *name, MlirType type, Register x, Register y);
// False when it is no arithmetic that the interpreter knows.
bool translate_arithmetic(Translator *t, MlirOperation op);

// What follows runs for each value of the variable, `width` values at a time.
void enter_loop(Translator *t, MlirValue variable, int64_t extent, int width);
// The op's first region. Gives a register for each operand of its terminator.
Register *translate_body(Translator *t, MlirOperation op);
// The next total of a built-in reducer or, when `total` is NULL, its identity.
Register reduce_by_name(Translator *t, MlirOperation op, const char *reducer, MlirType element,
                        const Register *total, Register term);
// By the intrinsic's formula, not by its code (invoke.c).
void translate_invoke(Translator *t, MlirOperation invoke);
// Its results' buffers must be bound.
void translate_compute(Translator *t, MlirOperation compute);
void translate_stage(Translator *t, MlirOperation op);
// Starts the reductions for which `op` is the outermost loop that feeds a reduced axis, or that are
// `op` and have no such loop.
void translate_reduction_starts(Translator *t, MlirOperation op);

//===--- Functions ---===//

// The function that `op` names in `attribute`, or null after an error.
MlirOperation find_callee(const Interpreter *interpreter, MlirOperation op, const char *attribute);
// A function on buffers (kernel.c).
bool run_on_buffers(Interpreter *interpreter, MlirOperation function, Buffer *const *arguments);
// The same, after which the other buffers in the arena have lost what the kernel wrote over.
bool launch_kernel(Interpreter *interpreter, MlirOperation kernel, Buffer *const *arguments,
                   BufferList in_arena);
// A function on tensors (tensors.c). The caller frees the results' data.
bool run_on_tensors(Interpreter *interpreter, MlirOperation function, const Buffer *arguments,
                    Buffer *results);
// Checks that the results of a run are complete, and hands them over or frees them (entry.c).
bool deliver_outputs(bool succeeded, BufferList results, TypeList types, MlirOperation op,
                     InterpTensor *outputs);
// reference_run for a function that must have this signature.
bool reference_run_as(MlirOperation function, const InterpTensor *inputs, int input_count,
                      TypeList output_types, InterpTensor *outputs);
// What the runtime does after the last step (entry.c). Each reports an error at `op`.
bool status_passes(MlirOperation op, const void *status, const char *message);
bool shrink_result(MlirOperation op, InterpTensor *output, Shape shape);
