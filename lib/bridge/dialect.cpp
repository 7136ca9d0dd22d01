#include "bridge/syntax.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/ExtensibleDialect.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

using namespace mlir;

namespace {

// The trait by which bridge_op_data knows a DescribedOp.
struct IsDescribed {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IsDescribed)
};

// DynamicOpDefinition offers no traits or interfaces, so this stands in its place.
class DescribedOp final : private SelfOwningTypeID, public OperationName::Impl {
public:
  DescribedOp(Dialect *dialect, const BridgeOp &description)
      : Impl(StringAttr::get(dialect->getContext(), description.name), dialect,
             SelfOwningTypeID::getTypeID(), detail::InterfaceMap()),
        description(description) {}

  static const BridgeOp &of(OperationName name) {
    return static_cast<DescribedOp *>(static_cast<Impl *>(name.getAsOpaquePointer()))->description;
  }
  static const BridgeOp &of(Operation *op) { return of(op->getName()); }

  bool hasTrait(TypeID trait) override {
    if (trait == TypeID::get<OpTrait::IsTerminator>())
      return description.traits & BRIDGE_TERMINATOR;
    if (trait == TypeID::get<OpTrait::NoTerminator>())
      return description.traits & BRIDGE_NO_TERMINATOR;
    if (trait == TypeID::get<OpTrait::IsIsolatedFromAbove>())
      return description.traits & BRIDGE_ISOLATED;
    return trait == TypeID::get<IsDescribed>();
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [this](OpAsmParser &parser, OperationState &state) {
      BridgeParser handle{parser, &state};
      return ParseResult(
          success(description.parse(description.op_data, description.dialect_data, &handle)));
    };
  }

  void printAssembly(Operation *op, OpAsmPrinter &printer, StringRef) override {
    printer << description.name;
    BridgePrinter handle{printer};
    description.print(description.op_data, description.dialect_data, &handle, wrap(op));
  }

  LogicalResult verifyInvariants(Operation *op) override {
    if ((description.traits & BRIDGE_TERMINATOR) && failed(OpTrait::impl::verifyIsTerminator(op)))
      return failure();
    return success(description.verify(description.op_data, description.dialect_data, wrap(op)));
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    if ((description.traits & BRIDGE_ISOLATED) &&
        failed(OpTrait::impl::verifyIsIsolatedFromAbove(op)))
      return failure();
    return success(description.verify_regions(description.op_data, wrap(op)));
  }

  // These ops have no folders, patterns or properties.
  LogicalResult foldHook(Operation *, ArrayRef<Attribute>,
                         SmallVectorImpl<OpFoldResult> &) override {
    return failure();
  }
  void getCanonicalizationPatterns(RewritePatternSet &, MLIRContext *) override {}
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) override {}
  std::optional<Attribute> getInherentAttr(Operation *, StringRef) override { return {}; }
  void setInherentAttr(Operation *, StringAttr, Attribute) override {}
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &,
                                    function_ref<InFlightDiagnostic()>) override {
    return success();
  }
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties, OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                                      function_ref<InFlightDiagnostic()> emitError) override {
    return emitError() << "this op has no properties; write them as attributes";
  }
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override { return true; }
  llvm::hash_code hashProperties(OpaqueProperties) override { return 0; }

private:
  BridgeOp description;
};

struct EffectModel : MemoryEffectOpInterface::FallbackModel<EffectModel> {
  void getEffects(Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects) const {
    unsigned traits = DescribedOp::of(op).traits;
    if (traits & BRIDGE_READS)
      effects.emplace_back(MemoryEffects::Read::get());
    if (traits & BRIDGE_ALLOCATES)
      effects.emplace_back(MemoryEffects::Allocate::get(), op->getOpResult(0));
  }
};

struct NamingModel : OpAsmOpInterface::FallbackModel<NamingModel> {
  static void name(Operation *op, ValueRange values, OpAsmSetValueNameFn setName) {
    const BridgeOp &description = DescribedOp::of(op);
    for (Value value : values)
      setName(value, unwrap(description.name_value(description.op_data, wrap(op), wrap(value))));
  }
  void getAsmResultNames(Operation *op, OpAsmSetValueNameFn setName) const {
    name(op, op->getResults(), setName);
  }
  void getAsmBlockArgumentNames(Operation *op, Region &region, OpAsmSetValueNameFn setName) const {
    name(op, region.getArguments(), setName);
  }
  void getAsmBlockNames(Operation *, OpAsmSetBlockNameFn) const {}
  static StringRef getDefaultDialect() { return ""; }
};

ExtensibleDialect *extensible(Dialect *dialect) { return cast<ExtensibleDialect>(dialect); }

} // namespace

void bridge_registry_add_dialect(MlirDialectRegistry registry, const char *name,
                                 void (*populate)(MlirDialect, const void *), const void *data) {
  unwrap(registry)->insertDynamic(name, [=](MLIRContext *, DynamicDialect *dialect) {
    populate(wrap(static_cast<Dialect *>(dialect)), data);
  });
}

void bridge_dialect_add_op(MlirDialect dialect, const BridgeOp *op) {
  auto described = std::make_unique<DescribedOp>(unwrap(dialect), *op);
  described->getInterfaceMap().insertModels<NamingModel>();
  if (op->traits & (BRIDGE_PURE | BRIDGE_READS | BRIDGE_ALLOCATES))
    described->getInterfaceMap().insertModels<EffectModel>();
  RegisteredOperationName::insert(std::move(described), {});
}

void bridge_dialect_add_type(MlirDialect dialect, const char *name) {
  ExtensibleDialect *owner = extensible(unwrap(dialect));
  auto verify = [](function_ref<InFlightDiagnostic()> emitError,
                   ArrayRef<Attribute> parameters) -> LogicalResult {
    if (!parameters.empty())
      return emitError() << "this type takes no parameters";
    return success();
  };
  owner->registerDynamicType(DynamicTypeDefinition::get(name, owner, verify));
}

void bridge_dialect_add_attribute(MlirDialect dialect, const BridgeAttribute *attribute) {
  ExtensibleDialect *owner = extensible(unwrap(dialect));
  auto verify = [attribute](function_ref<InFlightDiagnostic()> emitError,
                            ArrayRef<Attribute> parameters) -> LogicalResult {
    if (const char *problem = attribute->verify(wrap(parameters.front())))
      return emitError() << problem;
    return success();
  };
  auto parse = [attribute](AsmParser &parser, SmallVectorImpl<Attribute> &parameters) {
    BridgeParser handle{parser, nullptr};
    parameters.push_back(unwrap(attribute->parse(&handle)));
    return ParseResult(success(static_cast<bool>(parameters.back())));
  };
  auto print = [attribute](AsmPrinter &printer, ArrayRef<Attribute> parameters) {
    BridgePrinter handle{printer};
    attribute->print(&handle, wrap(parameters.front()));
  };
  owner->registerDynamicAttr(
      DynamicAttrDefinition::get(attribute->name, owner, verify, parse, print));
}

const void *bridge_op_data(MlirOperation op) {
  if (!unwrap(op)->getName().hasTrait(TypeID::get<IsDescribed>()))
    return nullptr;
  return DescribedOp::of(unwrap(op)).op_data;
}

const void *bridge_dialect_data(MlirContext context, const char *op_name) {
  unwrap(context)->getOrLoadDialect(StringRef(op_name).split('.').first);
  return DescribedOp::of(OperationName(op_name, unwrap(context))).dialect_data;
}

MlirType bridge_type_get(MlirContext context, const char *dialect, const char *name) {
  ExtensibleDialect *owner = extensible(unwrap(context)->getOrLoadDialect(dialect));
  return wrap(Type(DynamicType::get(owner->lookupTypeDefinition(name))));
}

MlirAttribute bridge_attribute_get(MlirContext context, const char *dialect, const char *name,
                                   MlirAttribute parameter) {
  ExtensibleDialect *owner = extensible(unwrap(context)->getOrLoadDialect(dialect));
  return wrap(Attribute(DynamicAttr::get(owner->lookupAttrDefinition(name), unwrap(parameter))));
}

MlirAttribute bridge_attribute_parameter(MlirAttribute attribute, const char *dialect,
                                         const char *name) {
  auto dynamic = dyn_cast_if_present<DynamicAttr>(unwrap(attribute));
  if (!dynamic || dynamic.getDialect().getNamespace() != dialect ||
      dynamic.getAttrDef()->getName() != name)
    return {nullptr};
  return wrap(dynamic.getParams().front());
}
