#include "bridge/bridge.h"

#include <llvm/Support/CommandLine.h>
#include <mlir/CAPI/IR.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassRegistry.h>

using namespace mlir;

namespace {

// The options of a description, added to a pass or to a pipeline's PassOptions.
template <typename Option> class StringOptions {
public:
  template <typename Owner> StringOptions(Owner &owner, const BridgeOption *option) {
    for (; option && option->name; option++)
      options.push_back(std::make_unique<Option>(
          owner, option->name, llvm::cl::desc(option->summary),
          llvm::cl::init(std::string(option->default_value ? option->default_value : ""))));
  }

  SmallVector<const char *> values() const {
    SmallVector<const char *> result;
    for (const auto &option : options)
      result.push_back(option->getValue().c_str());
    return result;
  }

private:
  std::vector<std::unique_ptr<Option>> options;
};

struct Registered {
  BridgePass description;
  SelfOwningTypeID id;
};

class DescribedPass final : public OperationPass<ModuleOp> {
public:
  explicit DescribedPass(std::shared_ptr<Registered> source)
      : OperationPass(source->id), registered(std::move(source)),
        options(*this, registered->description.options) {}

  StringRef getName() const override { return registered->description.name; }
  StringRef getArgument() const override { return registered->description.name; }
  StringRef getDescription() const override { return registered->description.summary; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registered->description.add_dependent_dialects(wrap(&registry));
  }

  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<DescribedPass>(registered);
  }

  void runOnOperation() override {
    const BridgePass &pass = registered->description;
    if (!pass.run(pass.data, wrap(getOperation().getOperation()), options.values().data()))
      signalPassFailure();
  }

private:
  std::shared_ptr<Registered> registered;
  StringOptions<Option<std::string>> options;
};

struct PipelineOptions : detail::PassOptions {
  explicit PipelineOptions(const BridgeOption *list) : strings(*this, list) {}
  StringOptions<Option<std::string>> strings;
};

void registerPipeline(const BridgePass &pipeline) {
  auto build = [pipeline](OpPassManager &manager, StringRef optionText,
                          function_ref<LogicalResult(const Twine &)> fail) {
    PipelineOptions options(pipeline.options);
    std::string problem, passes;
    llvm::raw_string_ostream problems(problem);
    if (failed(options.parseFromString(optionText, problems)))
      return fail(problem);
    auto append = [](MlirStringRef piece, void *sink) {
      static_cast<std::string *>(sink)->append(piece.data, piece.length);
    };
    pipeline.expand(pipeline.data, options.strings.values().data(), append, &passes);
    return failed(parsePassPipeline(passes, manager, problems)) ? fail(problem) : success();
  };
  auto showOptions = [pipeline](function_ref<void(const detail::PassOptions &)> show) {
    show(PipelineOptions(pipeline.options));
  };
  registerPassPipeline(pipeline.name, pipeline.summary, build, showOptions);
}

} // namespace

void bridge_register_pass(const BridgePass *pass) {
  if (pass->expand) {
    registerPipeline(*pass);
    return;
  }
  auto registered = std::make_shared<Registered>();
  registered->description = *pass;
  registerPass([registered] { return std::make_unique<DescribedPass>(registered); });
}

bool bridge_pass_name_is_taken(const char *name) {
  // mlir-opt registers these only after it has listed the passes.
  static constexpr StringLiteral lateOptions[] = {"o",
                                                  "p",
                                                  "allow-unregistered-dialect",
                                                  "dump-pass-pipeline",
                                                  "irdl-file",
                                                  "list-passes",
                                                  "load-dialect-plugin",
                                                  "load-pass-plugin",
                                                  "log-actions-to",
                                                  "no-implicit-module",
                                                  "output-split-marker",
                                                  "pass-pipeline",
                                                  "profile-actions-to",
                                                  "run-reproducer",
                                                  "show-dialects",
                                                  "split-input-file",
                                                  "verify-diagnostics",
                                                  "verify-each",
                                                  "verify-roundtrip",
                                                  "elide-resource-data-from-bytecode"};
  static constexpr StringLiteral latePrefixes[] = {"mlir-", "emit-bytecode", "remark", "log-mlir-"};
  StringRef wanted = name;
  return PassInfo::lookup(wanted) || PassPipelineInfo::lookup(wanted) ||
         llvm::cl::getRegisteredOptions().count(wanted) ||
         llvm::is_contained(lateOptions, wanted) ||
         llvm::any_of(latePrefixes, [&](StringRef prefix) { return wanted.starts_with(prefix); });
}
