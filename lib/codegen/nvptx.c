// LLVM's NVPTX back end. Every function of the module is a kernel. LLVM itself picks the oldest
// version of PTX that has the architecture, so that old drivers can load the result.
#include "bridge/processors.h"
#include "codegen/backend.h"
#include "codegen/machine.h"

#include <llvm-c/Core.h>
#include <string.h>

static const char triple[] = "nvptx64-nvidia-cuda";

// A thread's buffer becomes registers only when every access to it is a plain load or store at a
// constant place. So masks and short loops are dissolved before SROA's second run.
static const char optimizations[] =
    "function(nvvm-intr-range,early-cse,adce,sroa,instcombine<no-verify-fixpoint>,simplifycfg,"
    "scalarize-masked-mem-intrin,scalarizer<min-bits=32>,infer-address-spaces,"
    "loop(loop-rotate,loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg,sroa,"
    "early-cse<memssa>,correlated-propagation,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm),gvn,dse,instcombine<no-verify-fixpoint>,infer-alignment,adce,simplifycfg"
    "),globaldce";

// Values of LLVM's `memory` attribute.
enum { TOUCHES_NO_MEMORY = 0, READS_THROUGH_ARGUMENTS = 1 };

static LLVMTargetMachineRef create_machine(const Target *target) {
  return LLVMCreateTargetMachine(machine_find_backend(triple), triple, target->gpu->architecture,
                                 "", LLVMCodeGenLevelAggressive, LLVMRelocDefault,
                                 LLVMCodeModelDefault);
}

static void add_call_attribute(LLVMValueRef call, const char *name, uint64_t value) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(call));
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                           LLVMCreateEnumAttribute(context, kind, value));
}

// Says what loop.ptx promises, so that tiles which need the same operand share one load of it.
static void describe_assembly(LLVMValueRef call) {
  bool reads = false;
  for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
    reads |= LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(call, i))) == LLVMPointerTypeKind;
  add_call_attribute(call, "memory", reads ? READS_THROUGH_ARGUMENTS : TOUCHES_NO_MEMORY);
  add_call_attribute(call, "nounwind", 0);
  add_call_attribute(call, "willreturn", 0);
  static const char collective[] = ".sync";
  size_t length;
  const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
  if (memmem(text, length, collective, strlen(collective)))
    add_call_attribute(call, "convergent", 0);
}

static void prepare_kernel(LLVMValueRef kernel) {
  LLVMSetFunctionCallConv(kernel, LLVMPTXKernelCallConv);
  LLVMAddTargetDependentFunctionAttr(kernel, "no-builtins", "");
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(kernel); block;
       block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
      if (LLVMIsACallInst(at) && LLVMIsAInlineAsm(LLVMGetCalledValue(at)) &&
          !LLVMGetInlineAsmHasSideEffects(LLVMGetCalledValue(at)))
        describe_assembly(at);
}

static void prepare(const Target *target, LLVMModuleRef module) {
  (void)target;
  LLVMSetTarget(module, triple);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (!LLVMIsDeclaration(function))
      prepare_kernel(function);
}

static const Backend nvptx = {create_machine, prepare, optimizations, NULL};

const char *codegen_compile_for_cuda(Arena *arena, MlirOperation module, const Target *target,
                                     CodeKind kind) {
  const char *architecture = target->gpu->architecture;
  if (!machine_find_backend(triple) || !bridge_knows_processor(triple, architecture)) {
    ir_error(mlirLocationUnknownGet(op_context(module)),
             "target '%s': architecture is '%s', which LLVM does not know for %s", target->name,
             architecture, triple);
    return NULL;
  }
  CodePieces code;
  if (!backend_compile(arena, &nvptx, module, target, kind, &code))
    return NULL;
  const char *text = arena_string(arena, code.items[0].data, code.items[0].length);
  const char *import = kind == CODE_ASSEMBLY ? strstr(text, "\n.extern .func") : NULL;
  if (import) {
    ir_error(op_location(module), "the GPU's code would need a library, for '%.*s'",
             (int)strcspn(import + 1, "\n"), import + 1);
    return NULL;
  }
  return text;
}
