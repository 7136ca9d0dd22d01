#include "bridge/bridge.h"
#include "bridge/opt_context.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Process.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/Support/FileUtilities.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

using namespace mlir;

// MLIR's lexer takes no byte-order mark, and nothing but UTF-8.
static void decode_text(std::unique_ptr<llvm::MemoryBuffer> &source) {
  StringRef text = source->getBuffer();
  ArrayRef<char> bytes(text.data(), text.size());
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  else if (!text.consume_front("\xEF\xBB\xBF"))
    return;
  source = llvm::MemoryBuffer::getMemBufferCopy(text, source->getBufferIdentifier());
}

// Upstream's own main empties the output before it starts, and deletes it after an error.
static LogicalResult transform(const BridgeOptTool &tool, const std::string &input,
                               const std::string &output, DialectRegistry &registry,
                               const MlirOptMainConfig &config) {
  if (input == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading standard input; end it with Ctrl-D)\n";
  std::string problem;
  std::unique_ptr<llvm::MemoryBuffer> source = openInputFile(input, &problem);
  if (!source) {
    llvm::errs() << problem << "\n";
    return failure();
  }
  decode_text(source);
  if (!tool.check_input(input.c_str(), wrap(source->getBuffer())))
    return failure();
  if (output == "-")
    return MlirOptMain(llvm::outs(), std::move(source), registry, config);
  std::string result;
  llvm::raw_string_ostream stream(result);
  return success(succeeded(MlirOptMain(stream, std::move(source), registry, config)) &&
                 tool.write_output(output.c_str(), wrap(StringRef(result))));
}

MlirContext bridge_opt_context_create(MlirDialectRegistry registry) {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  unwrap(context)->allowUnregisteredDialects(config.shouldAllowUnregisteredDialects() ||
                                             !config.getIrdlFile().empty());
  return context;
}

int bridge_opt_main(int argc, char **argv, const BridgeOptTool *tool,
                    MlirDialectRegistry registry) {
  llvm::cl::AddExtraVersionPrinter([tool](raw_ostream &out) { out << tool->version << "\n"; });
  DialectRegistry &dialects = *unwrap(registry);
  auto [input, output] = registerAndParseCLIOptions(argc, argv, tool->title, dialects);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, "-", dialects));
  llvm::InitLLVM lifetime(argc, argv);
  return asMainReturnCode(transform(*tool, input, output, dialects, config));
}
