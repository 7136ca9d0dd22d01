// Translates, optimises and emits. Each part of the module has an LLVM context of its own, so that
// threads can share the work.
#include "codegen/codegen.h"

#include "codegen/backend.h"
#include "codegen/machine.h"
#include "codegen/partition.h"
#include "support/cpu.h"
#include "target/portable.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

// Schedules have vectorised and unrolled already, so this only puts accumulators in registers and
// tidies up. No pass here makes a library call out of loops or stores.
// SROA gives up on a buffer whose address is in a memref descriptor, so those are dissolved first.
static const char optimizations[] = "always-inline,function("
                                    "early-cse,adce,sroa,"
                                    "instcombine<no-verify-fixpoint>,simplifycfg,"
                                    "loop-mssa(loop-rotate,licm),"
                                    "gvn,dse,instcombine<no-verify-fixpoint>,adce,simplifycfg"
                                    "),globaldce";

static const Backend processor = {machine_create, machine_prepare_module, optimizations,
                                  machine_finish_module};

// The parts decide the artifact's bytes, so their number must not depend on the machine.
enum { MAX_PARTS = 16 };

typedef struct {
  Arena arena;
  LLVMContextRef context;
  LLVMModuleRef module;
  const char *error;
  MlirStringRef code;
} Part;

typedef struct {
  const Backend *backend;
  const Target *target;
  CodeKind kind;
  Part parts[MAX_PARTS];
  int part_count;
  atomic_int next;
} Work;

// Keeps the first message. Returns false.
static bool fail(Part *part, const char *message) {
  if (!part->error)
    part->error = arena_string(&part->arena, message, strlen(message));
  return false;
}

static void on_diagnostic(LLVMDiagnosticInfoRef info, void *part) {
  if (LLVMGetDiagInfoSeverity(info) != LLVMDSError)
    return;
  char *message = LLVMGetDiagInfoDescription(info);
  fail(part, message);
  LLVMDisposeMessage(message);
}

static MlirAttribute data_layout(MlirContext context, const Work *work) {
  LLVMTargetMachineRef machine = work->backend->create_machine(work->target);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  char *text = LLVMCopyStringRepOfTargetData(layout);
  MlirAttribute attribute = string_attribute(context, text);
  LLVMDisposeMessage(text);
  LLVMDisposeTargetData(layout);
  LLVMDisposeTargetMachine(machine);
  return attribute;
}

static bool translate(Part *part, MlirOperation whole, OpList ops, MlirAttribute layout) {
  MlirModule module = mlirModuleCreateEmpty(op_location(whole));
  MlirOperation root = mlirModuleGetOperation(module);
  // The translation takes default alignments from it.
  op_set_attribute(root, "llvm.data_layout", layout);
  for (int i = 0; i < ops.count; i++)
    mlirBlockAppendOwnedOperation(op_body(root), mlirOperationClone(ops.items[i]));
  part->context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(part->context, on_diagnostic, part);
  part->module = mlirTranslateModuleToLLVMIR(root, part->context);
  mlirModuleDestroy(module);
  return part->module || ir_error(op_location(whole), "the module cannot become LLVM IR");
}

static bool optimize(Part *part, const Backend *backend, const Target *target,
                     LLVMTargetMachineRef machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(part->module, backend->optimizations, machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error) {
    char *message = LLVMGetErrorMessage(error);
    fail(part, message);
    LLVMDisposeErrorMessage(message);
  }
  if (backend->finish)
    backend->finish(target, part->module);
  return !part->error;
}

static void keep_code(Part *part, const char *bytes, size_t size) {
  part->code = mlirStringRefCreate(arena_copy(&part->arena, bytes, size, 1), size);
}

static void emit(Part *part, LLVMTargetMachineRef machine, CodeKind kind) {
  if (kind == CODE_LLVM_IR) {
    char *text = LLVMPrintModuleToString(part->module);
    keep_code(part, text, strlen(text));
    LLVMDisposeMessage(text);
    return;
  }
  char *message = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  LLVMCodeGenFileType type = kind == CODE_OBJECTS ? LLVMObjectFile : LLVMAssemblyFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, part->module, type, &message, &buffer))
    fail(part, message);
  else
    keep_code(part, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMessage(message);
  LLVMDisposeMemoryBuffer(buffer);
}

static void dispose_llvm(Part *part) {
  LLVMDisposeModule(part->module);
  LLVMContextDispose(part->context);
  part->module = NULL;
  part->context = NULL;
}

static void *compile_parts(void *data) {
  Work *work = data;
  LLVMTargetMachineRef machine = work->backend->create_machine(work->target);
  for (int i = work->next++; i < work->part_count; i = work->next++) {
    Part *part = &work->parts[i];
    work->backend->prepare(work->target, part->module);
    if (optimize(part, work->backend, work->target, machine))
      emit(part, machine, work->kind);
    dispose_llvm(part);
  }
  LLVMDisposeTargetMachine(machine);
  return NULL;
}

static void compile_on_all_cores(Work *work) {
  pthread_t threads[MAX_PARTS];
  int cores = cpu_usable_cores(), started = 0;
  while (started + 1 < cores && started + 1 < work->part_count &&
         pthread_create(&threads[started], NULL, compile_parts, work) == 0)
    started++;
  compile_parts(work);
  for (int i = 0; i < started; i++)
    pthread_join(threads[i], NULL);
}

bool backend_compile(Arena *arena, const Backend *backend, MlirOperation module,
                     const Target *target, CodeKind kind, CodePieces *code) {
  *code = (CodePieces){0};
  MlirContext context = op_context(module);
  Partitions partitions = partition_module(arena, module, kind == CODE_OBJECTS ? MAX_PARTS : 1);
  Work work = {.backend = backend, .target = target, .kind = kind, .part_count = partitions.count};
  MlirAttribute layout = data_layout(context, &work);
  bool succeeded = true;
  for (int i = 0; succeeded && i < work.part_count; i++)
    succeeded = translate(&work.parts[i], module, partitions.items[i], layout);
  if (succeeded)
    compile_on_all_cores(&work);

  for (int i = 0; i < work.part_count; i++) {
    Part *part = &work.parts[i];
    if (succeeded && part->error)
      succeeded = ir_error(mlirLocationUnknownGet(context), "LLVM failed: %s", part->error);
    size_t size = part->code.length;
    if (succeeded)
      VEC_PUSH(arena, code, mlirStringRefCreate(arena_copy(arena, part->code.data, size, 1), size));
    dispose_llvm(part);
    arena_free(&part->arena);
  }
  return succeeded;
}

bool codegen_compile(Arena *arena, MlirOperation module, const Target *target, CodeKind kind,
                     CodePieces *code) {
  *code = (CodePieces){0};
  if (target_is_portable(target))
    return ir_error(mlirLocationUnknownGet(op_context(module)),
                    "target '%s' names no processor, so it serves only for --emit c; "
                    "for machine code, give a target such as host",
                    target->name);
  return codegen_check_target(op_context(module), target) &&
         backend_compile(arena, &processor, module, target, kind, code);
}
