#include "codegen/machine.h"

#include "bridge/processors.h"
#include "codegen/codegen.h"
#include "codegen/masks.h"
#include "codegen/truncation.h"
#include "support/cpu.h"
#include "support/parse.h"
#include "target/portable.h"

#include <llvm-c/Core.h>
#include <pthread.h>
#include <string.h>

static void initialize_targets(void) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  LLVMInitializeAllAsmParsers();
  // It would keep an epilogue's constants in registers throughout a tile's reduction, and the
  // allocator then spills the totals instead. No attribute of a function turns it off.
  bridge_set_llvm_flag("disable-machine-licm");
  // An address in a GPU's shared memory then takes one register, and not two.
  bridge_set_llvm_flag("nvptx-short-ptr");
  // A masked access that is split may leave a whole half, which becomes a plain access of unknown
  // size. In LLVM 22, the pass that breaks up copies aborts on those.
  bridge_set_llvm_flag("x86-disable-avoid-SFB");
}

LLVMTargetRef machine_find_backend(const char *triple) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_targets);
  LLVMTargetRef backend = NULL;
  return LLVMGetTargetFromTriple(triple, &backend, NULL) ? NULL : backend;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_supported_triple(const char *triple) {
  return (starts_with(triple, "x86_64-") || starts_with(triple, "aarch64-") ||
          starts_with(triple, "riscv64-")) &&
         strstr(triple, "-linux") && !strstr(triple, "32") && machine_find_backend(triple);
}

static const char *tune_processor(Arena *arena, const Target *target) {
  if (strcmp(target->llvm.tune, "native") != 0)
    return *target->llvm.tune ? target->llvm.tune : target->llvm.cpu;
  char *host = LLVMGetHostCPUName();
  const char *name = arena_string(arena, host, strlen(host));
  LLVMDisposeMessage(host);
  return bridge_knows_processor(target->llvm.triple, name) ? name : target->llvm.cpu;
}

static const char *target_problem(Arena *arena, const Target *target) {
  const char *triple = target->llvm.triple, *cpu = target->llvm.cpu;
  if (target_is_portable(target))
    return NULL;
  if (!is_supported_triple(triple))
    return arena_printf(
        arena, "llvm.triple is '%s'; it must be Linux on x86_64, aarch64 or riscv64", triple);
  if (!bridge_knows_processor(triple, cpu))
    return arena_printf(arena, "llvm.cpu is '%s', which LLVM does not know for %s", cpu, triple);
  if (!bridge_knows_processor(triple, tune_processor(arena, target)))
    return arena_printf(arena, "llvm.tune is '%s', which LLVM does not know for %s",
                        target->llvm.tune, triple);
  for (const char *at = target->llvm.features; *at; at += *at == ',') {
    const char *feature = arena_string(arena, at, strcspn(at, ","));
    if ((*feature != '+' && *feature != '-') || !bridge_knows_feature(triple, feature + 1))
      return arena_printf(arena,
                          "llvm.features has '%s', which is not '+' or '-' and a feature that "
                          "LLVM knows for %s",
                          feature, triple);
    at += strlen(feature);
  }
  const char *rest = target->required_features, *name;
  for (size_t length; parse_list_item(&rest, &name, &length);)
    if (!bridge_knows_feature(triple, arena_string(arena, name, length)))
      return arena_printf(arena, "required_features has '%.*s', which no CPU of %s has",
                          (int)length, name, triple);
  const char *baseline = starts_with(triple, "x86_64-")    ? "+64bit,+sse2"
                         : starts_with(triple, "riscv64-") ? "+64bit,+m,+f,+d"
                                                           : "+fp-armv8";
  if (!bridge_processor_has(triple, cpu, target->llvm.features, baseline))
    return arena_printf(arena, "llvm.cpu and llvm.features must together give %s", baseline);
  return NULL;
}

bool codegen_check_target(MlirContext context, const Target *target) {
  Arena arena = {0};
  const char *problem = target_problem(&arena, target);
  if (problem)
    ir_error(mlirLocationUnknownGet(context), "target '%s': %s", target->name, problem);
  arena_free(&arena);
  return !problem;
}

bool codegen_knows_feature(const Target *target, const char *feature) {
  return bridge_knows_feature(target->llvm.triple, feature);
}

bool codegen_has_feature(const Target *target, const char *feature) {
  Arena arena = {0};
  bool has = bridge_processor_has(target->llvm.triple, target->llvm.cpu, target->llvm.features,
                                  arena_printf(&arena, "+%s", feature));
  arena_free(&arena);
  return has;
}

const char *codegen_required_features(Arena *arena, const Target *target) {
  Text features = {.arena = arena};
  text_printf(&features, "%s", target->required_features);
  const char *listed = arena_printf(arena, ",%s,", target->required_features), *name;
  for (int i = 0; (name = cpu_known_feature(i)); i++) {
    if (!strstr(listed, arena_printf(arena, ",%s,", name)) && codegen_knows_feature(target, name) &&
        codegen_has_feature(target, name))
      text_printf(&features, "%s%s", features.length ? "," : "", name);
  }
  return text_string(&features);
}

LLVMTargetMachineRef machine_create(const Target *target) {
  return LLVMCreateTargetMachine(machine_find_backend(target->llvm.triple), target->llvm.triple,
                                 target->llvm.cpu, target->llvm.features, LLVMCodeGenLevelDefault,
                                 LLVMRelocPIC, LLVMCodeModelSmall);
}

void machine_prepare_module(const Target *target, LLVMModuleRef module) {
  Arena arena = {0};
  LLVMSetTarget(module, target->llvm.triple);
  const char *vector_bits = arena_printf(&arena, "%d", (int)target->vector.bytes * 8);
  const char *const settings[][2] = {
      {"target-cpu", target->llvm.cpu},
      {"tune-cpu", tune_processor(&arena, target)},
      {"target-features", target->llvm.features},
      // Most x86 processors would otherwise have 512-bit vectors split in two.
      {"prefer-vector-width", vector_bits},
      {"min-legal-vector-width", vector_bits},
      // An artifact can call no library.
      {"no-builtins", ""},
      {"probe-stack", "inline-asm"},
  };
  LLVMContextRef context = LLVMGetModuleContext(module);
  unsigned no_unwind = LLVMGetEnumAttributeKindForName("nounwind", strlen("nounwind"));
  LLVMAttributeIndex whole = (LLVMAttributeIndex)LLVMAttributeFunctionIndex;
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function))
      continue;
    LLVMAddAttributeAtIndex(function, whole, LLVMCreateEnumAttribute(context, no_unwind, 0));
    for (int i = 0; i < COUNT_OF(settings); i++)
      LLVMAddTargetDependentFunctionAttr(function, settings[i][0], settings[i][1]);
  }
  arena_free(&arena);
}

void machine_finish_module(const Target *target, LLVMModuleRef module) {
  if (starts_with(target->llvm.triple, "x86_64-"))
    hide_load_masks(module);
  else if (starts_with(target->llvm.triple, "riscv64-") && codegen_has_feature(target, "zve32f"))
    avoid_vector_truncation(module);
}
