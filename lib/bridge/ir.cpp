#include "bridge/bridge.h"

#include <llvm/Support/SourceMgr.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>
#include <mlir/Parser/Parser.h>

using namespace mlir;

bool bridge_resource_bytes(MlirAttribute attribute, MlirStringRef *bytes) {
  auto handle = cast<DenseResourceElementsAttr>(unwrap(attribute)).getRawHandle();
  const AsmResourceBlob *blob = handle.getBlob();
  if (blob)
    *bytes = {blob->getData().data(), blob->getData().size()};
  return blob != nullptr;
}

MlirModule bridge_parse_module(MlirContext context, MlirStringRef source, const char *file_name) {
  // The lexer needs a NUL after the text, hence the copy. Blobs in bytecode keep it alive.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), file_name),
                              SMLoc());
  ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return wrap(parseSourceFile<ModuleOp>(sources, config).release());
}

bool bridge_op_is_pure(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }

bool bridge_op_is_elementwise(MlirOperation op) {
  return unwrap(op)->hasTrait<OpTrait::Elementwise>() &&
         unwrap(op)->hasTrait<OpTrait::Vectorizable>();
}
