#include "codegen/masks.h"

#include <string.h>

static const char masked_load[] = "llvm.masked.load";
enum { MASK_OPERAND = 1 };

// Empty inline assembly gives its operand back, and LLVM cannot look inside.
static LLVMValueRef opaque_false(LLVMBuilderRef builder, LLVMContextRef context) {
  static const char constraints[] = "=r,0";
  LLVMTypeRef word = LLVMInt64TypeInContext(context), type = LLVMFunctionType(word, &word, 1, 0);
  LLVMValueRef identity = LLVMGetInlineAsm(type, "", 0, constraints, strlen(constraints), 0, 0,
                                           LLVMInlineAsmDialectATT, 0);
  LLVMValueRef zero = LLVMConstNull(word);
  return LLVMBuildTrunc(builder, LLVMBuildCall2(builder, type, identity, &zero, 1, ""),
                        LLVMInt1TypeInContext(context), "");
}

static void hide_mask(LLVMBuilderRef builder, LLVMContextRef context, LLVMValueRef load) {
  LLVMPositionBuilderBefore(builder, load);
  LLVMValueRef mask = LLVMGetOperand(load, MASK_OPERAND);
  LLVMValueRef all = LLVMConstAllOnes(LLVMTypeOf(mask));
  LLVMSetOperand(load, MASK_OPERAND,
                 LLVMBuildSelect(builder, opaque_false(builder, context), all, mask, ""));
}

void hide_load_masks(LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  unsigned wanted = LLVMLookupIntrinsicID(masked_load, strlen(masked_load));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (LLVMGetIntrinsicID(function) == wanted)
      for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
        hide_mask(builder, context, LLVMGetUser(use));
  LLVMDisposeBuilder(builder);
}
