#include "bridge/processors.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>

using namespace llvm;

static std::unique_ptr<MCSubtargetInfo> describe(const char *name, const char *processor = "",
                                                 const char *features = "") {
  [[maybe_unused]] static const bool is_initialized =
      (InitializeAllTargetInfos(), InitializeAllTargetMCs(), true);
  Triple triple(name);
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  return std::unique_ptr<MCSubtargetInfo>(
      target ? target->createMCSubtargetInfo(triple, processor, features) : nullptr);
}

bool bridge_knows_processor(const char *triple, const char *processor) {
  auto info = describe(triple);
  return info && info->isCPUStringValid(processor);
}

bool bridge_knows_feature(const char *triple, const char *feature) {
  auto info = describe(triple);
  return info && any_of(info->getAllProcessorFeatures(), [&](const SubtargetFeatureKV &known) {
           return StringRef(known.Key) == feature;
         });
}

bool bridge_processor_has(const char *triple, const char *processor, const char *features,
                          const char *wanted) {
  auto info = describe(triple, processor, features);
  return info && info->checkFeatures(wanted);
}

void bridge_set_llvm_flag(const char *name) {
  cl::Option *option = cl::getRegisteredOptions().lookup(name);
  if (option && !option->getNumOccurrences())
    option->addOccurrence(0, name, "true");
}
