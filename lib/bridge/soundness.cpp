#include "bridge/soundness.h"

#include <mlir/AsmParser/AsmParser.h>
#include <mlir/CAPI/IR.h>
#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/BuiltinTypes.h>

using namespace mlir;

// MLIR has no other way to verify a type of any kind.
static bool is_sound(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return bool(parseType(text, type.getContext()));
}

static bool is_sound(Attribute attribute) {
  auto report = [&] { return emitError(UnknownLoc::get(attribute.getContext())); };
  if (auto array = dyn_cast<DenseArrayAttr>(attribute))
    return succeeded(DenseArrayAttr::verify(report, array.getElementType(), array.getSize(),
                                            array.getRawData()));
  bool is_splat = false;
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
  return !dense ||
         (dense.getType().hasStaticShape() &&
          DenseElementsAttr::isValidRawBuffer(dense.getType(), dense.getRawData(), is_splat));
}

bool bridge_is_sound(MlirOperation root) {
  bool sound = true;
  AttrTypeWalker walker;
  walker.addWalk([&](Type type) { sound = sound && is_sound(type); });
  walker.addWalk([&](Attribute attribute) { sound = sound && is_sound(attribute); });
  unwrap(root)->walk([&](Operation *op) {
    walker.walk(Attribute(op->getAttrDictionary()));
    for (Type type : op->getResultTypes())
      walker.walk(type);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Type type : block.getArgumentTypes())
          walker.walk(type);
  });
  OpPrintingFlags flags;
  if (sound)
    unwrap(root)->print(
        llvm::nulls(),
        flags.elideLargeElementsAttrs().elideLargeResourceString().enableDebugInfo());
  return sound;
}
