#include "bridge/nesting.h"

#include <mlir/CAPI/IR.h>

using namespace mlir;

namespace {

struct Measure {
  struct Size {
    int depth;
    int64_t parts;
  };

  BridgeBounds bounds;
  BridgeFit fit = BRIDGE_FITS;
  int64_t ops = 0;
  DenseMap<const void *, Size> known;

  template <typename AttributeOrType> Size element(AttributeOrType whole, int above = 0) {
    Size size = known.lookup(whole.getAsOpaquePointer());
    if (!size.parts && fit == BRIDGE_FITS && above <= bounds.depth) {
      size.parts = 1;
      auto add = [&](auto part) {
        Size inner = element(part, above + 1);
        size = {std::max(size.depth, inner.depth + 1), size.parts + inner.parts};
      };
      whole.walkImmediateSubElements(add, add);
      known[whole.getAsOpaquePointer()] = size;
    }
    if (above + size.depth > bounds.depth)
      fit = BRIDGE_DEEP_ATTRIBUTE;
    else if (size.parts > bounds.attribute_parts)
      fit = BRIDGE_LARGE_ATTRIBUTE;
    return fit == BRIDGE_FITS ? size : Size{};
  }

  void operation(Operation &op, int depth) {
    if (depth > bounds.depth || ++ops > bounds.ops)
      fit = depth > bounds.depth ? BRIDGE_DEEP_REGIONS : BRIDGE_MANY_OPS;
    if (fit != BRIDGE_FITS)
      return;
    element<Attribute>(op.getLoc());
    element<Attribute>(op.getAttrDictionary());
    for (Type type : op.getResultTypes())
      element(type);
    for (Region &region : op.getRegions())
      for (Block &block : region) {
        for (BlockArgument argument : block.getArguments()) {
          element(argument.getType());
          element<Attribute>(argument.getLoc());
        }
        for (Operation &inner : block)
          operation(inner, depth + 1);
      }
  }
};

} // namespace

BridgeFit bridge_measure(MlirOperation root, BridgeBounds bounds) {
  Measure measure;
  measure.bounds = bounds;
  measure.operation(*unwrap(root), 0);
  return measure.fit;
}

void bridge_dismantle(MlirOperation root) {
  std::vector<Operation *> ops = {unwrap(root)};
  for (size_t next = 0; next < ops.size(); next++)
    for (Region &region : ops[next]->getRegions())
      for (Operation &inner : region.getOps())
        ops.push_back(&inner);
  // An op that does not verify may use a value that goes before it does.
  for (Operation *op : ops)
    for (OpOperand &operand : op->getOpOperands())
      operand.drop();
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}
