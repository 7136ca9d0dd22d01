// What the parser and printer handles of bridge.h stand for.
#pragma once

#include "bridge/bridge.h"

#include <mlir/IR/OpImplementation.h>

struct BridgeParser {
  mlir::AsmParser &parser;
  mlir::OperationState *state; // null while an attribute is parsed

  mlir::OpAsmParser &opParser() const { return static_cast<mlir::OpAsmParser &>(parser); }
};

struct BridgePrinter {
  mlir::AsmPrinter &printer;

  mlir::OpAsmPrinter &opPrinter() const { return static_cast<mlir::OpAsmPrinter &>(printer); }
};
