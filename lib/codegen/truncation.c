#include "codegen/truncation.h"

#include <stdbool.h>
#include <string.h>

static unsigned intrinsic_id(const char *name) { return LLVMLookupIntrinsicID(name, strlen(name)); }

// The result has the first operand's type, unless `result` is given.
static LLVMValueRef call(LLVMBuilderRef b, const char *name, LLVMTypeRef result, LLVMValueRef x,
                         LLVMValueRef y) {
  LLVMModuleRef module = LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(b)));
  LLVMTypeRef types[] = {result ? result : LLVMTypeOf(x), LLVMTypeOf(x)};
  LLVMValueRef callee =
      LLVMGetIntrinsicDeclaration(module, intrinsic_id(name), types, result ? 2 : 1);
  LLVMValueRef operands[] = {x, y};
  return LLVMBuildCall2(b, LLVMGlobalGetValueType(callee), callee, operands, y ? 2 : 1, "");
}

static LLVMValueRef splat(LLVMBuilderRef b, LLVMTypeRef type, double value) {
  LLVMTypeRef index = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
  LLVMValueRef first =
      LLVMBuildInsertElement(b, LLVMGetPoison(type), LLVMConstReal(LLVMGetElementType(type), value),
                             LLVMConstNull(index), "");
  return LLVMBuildShuffleVector(b, first, first,
                                LLVMConstNull(LLVMVectorType(index, LLVMGetVectorSize(type))), "");
}

static LLVMValueRef whole_part(LLVMBuilderRef b, LLVMValueRef x) {
  LLVMValueRef magnitude = call(b, "llvm.floor", NULL, call(b, "llvm.fabs", NULL, x, NULL), NULL);
  return call(b, "llvm.copysign", NULL, magnitude, x);
}

static LLVMValueRef to_integers(LLVMBuilderRef b, LLVMValueRef x, LLVMTypeRef type,
                                bool is_signed) {
  LLVMContextRef context = LLVMGetTypeContext(type);
  unsigned signed_bits = LLVMGetIntTypeWidth(LLVMGetElementType(type)) + !is_signed;
  bool is_float = LLVMGetTypeKind(LLVMGetElementType(LLVMTypeOf(x))) == LLVMFloatTypeKind;
  LLVMTypeRef wide =
      LLVMVectorType(LLVMIntTypeInContext(context, is_float && signed_bits <= 32 ? 32 : 64),
                     LLVMGetVectorSize(type));
  LLVMValueRef whole = whole_part(b, x);
  if (signed_bits > 64) {
    // From 2^63 on, the signed integer of the same bits is 2^64 less.
    LLVMValueRef half = splat(b, LLVMTypeOf(x), 0x1p63);
    LLVMValueRef is_high = LLVMBuildFCmp(b, LLVMRealOGE, whole, half, "");
    LLVMValueRef less = LLVMBuildFSub(b, whole, splat(b, LLVMTypeOf(x), 0x1p64), "");
    whole = LLVMBuildSelect(b, is_high, less, whole, "");
  }
  return LLVMBuildTruncOrBitCast(b, call(b, "llvm.lrint", wide, whole, NULL), type, "");
}

// NULL where the instruction can stay.
static LLVMValueRef replacement(LLVMBuilderRef b, LLVMValueRef instruction) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
    return NULL;
  LLVMPositionBuilderBefore(b, instruction);
  LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  if (opcode == LLVMFPToSI || opcode == LLVMFPToUI)
    return to_integers(b, LLVMGetOperand(instruction, 0), type, opcode == LLVMFPToSI);
  if (LLVMIsAIntrinsicInst(instruction) &&
      LLVMGetIntrinsicID(LLVMGetCalledValue(instruction)) == intrinsic_id("llvm.trunc"))
    return whole_part(b, LLVMGetOperand(instruction, 0));
  return NULL;
}

static void rewrite_block(LLVMBuilderRef b, LLVMBasicBlockRef block) {
  for (LLVMValueRef instruction = LLVMGetFirstInstruction(block), next; instruction;
       instruction = next) {
    next = LLVMGetNextInstruction(instruction);
    LLVMValueRef value = replacement(b, instruction);
    if (value) {
      LLVMReplaceAllUsesWith(instruction, value);
      LLVMInstructionEraseFromParent(instruction);
    }
  }
}

void avoid_vector_truncation(LLVMModuleRef module) {
  LLVMBuilderRef b = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
      rewrite_block(b, block);
  LLVMDisposeBuilder(b);
}
