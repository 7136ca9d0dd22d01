#include "bridge/language_server.h"

#include <llvm/Support/raw_ostream.h>
#include <mlir/CAPI/IR.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>

bool bridge_serve_language(MlirDialectRegistry registry, const char *log) {
  std::string name = "server", level = std::string("--log=") + log;
  char *arguments[] = {name.data(), level.data(), nullptr};
  bool served = llvm::succeeded(mlir::MlirLspServerMain(2, arguments, *unwrap(registry)));
  // A stream that has failed would abort at exit.
  bool written = !llvm::outs().has_error();
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return served && written;
}
