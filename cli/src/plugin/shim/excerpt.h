// One function as a module of its own, in text.
//
// The globals that it names are there without their contents, and its debug information without types and units. So the text
// grows with the function and not with the program.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace {

using namespace llvm;

// Lists the nodes of an excerpt that stand for the `Excerpt::nodes` of the module.
constexpr StringLiteral NodeList = "vplan.nodes";

// LLVM's vectorizer starts by bringing loops into these two forms.
void formLoops(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (Loop *loop : loops) simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  for (Loop *loop : loops) formLCSSARecursively(*loop, dominators, &loops, nullptr);
}

class Excerpt final : ValueMaterializer {
public:
  explicit Excerpt(Function &source) : source(source), module("", source.getContext()) {
    const Module &whole = *source.getParent();
    module.setSourceFileName(whole.getSourceFileName());
    module.setTargetTriple(whole.getTargetTriple());
    module.setDataLayout(whole.getDataLayout());
#if LLVM_VERSION_MAJOR < 21
    module.setIsNewDbgInfoFormat(whole.IsNewDbgInfoFormat);
#endif
    if (Metadata *summary = whole.getProfileSummary(false)) module.addModuleFlag(Module::Error, "ProfileSummary", summary);
    // vplan writes only the intrinsics that this release has.
    Metadata *release = MDString::get(source.getContext(), "LLVM version " LLVM_VERSION_STRING);
    module.getOrInsertNamedMetadata("llvm.ident")->addOperand(MDNode::get(source.getContext(), release));

    copy = cast<Function>(declare(source));
    copies[&source] = copy;
    for (auto [own, copied] : zip(source.args(), copy->args())) {
      copied.setName(own.getName());
      copies[&own] = &copied;
    }
    findNodes();
    SmallVector<ReturnInst *> returns;
    CloneFunctionInto(copy, &source, copies, CloneFunctionChangeType::ClonedModule, returns, "", nullptr, nullptr, this);
    NamedMDNode *list = module.getOrInsertNamedMetadata(NodeList);
    for (MDNode *node : nodes) list->addOperand(cast<MDNode>(*copies.getMappedMD(node)));
    formLoops(*copy);
  }

  std::string text() {
    // These blocks are found again by their names.
    LLVMContext &context = source.getContext();
    bool discardsNames = context.shouldDiscardValueNames();
    context.setDiscardValueNames(false);
    for (BasicBlock &block : source) {
      if (!block.hasAddressTaken()) continue;
      Value *copied = copies[&block];
      copied->setName("vplan.address." + Twine(addressedBlocks.size()));
      addressedBlocks[copied->getName()] = &block;
    }
    context.setDiscardValueNames(discardsNames);

    std::string text;
    raw_string_ostream stream(text);
    module.print(stream, nullptr);
    return text;
  }

  Function &source;
  Module module;
  Function *copy;
  // What each global of the excerpt stands for, by its name there.
  StringMap<Constant *> globals;
  StringMap<BasicBlock *> addressedBlocks;
  // The nodes that the text cannot spell: those that are distinct, and those that are left out.
  std::vector<MDNode *> nodes;
  std::vector<DILocation *> locations;

private:
  Value *materialize(Value *value) override {
    // Another function has no blocks here.
    if (auto *label = dyn_cast<BlockAddress>(value); label && label->getFunction() != &source)
      return opaqueAddress(*label, Type::getInt8Ty(source.getContext()), enroll(*label));
    auto *global = dyn_cast<GlobalValue>(value);
    return global ? declare(*global) : nullptr;
  }

  // Gives the name that it has in the excerpt.
  std::string enroll(Constant &address) {
    std::string name = address.hasName() ? address.getName().str() : "vplan.unnamed." + std::to_string(globals.size());
    globals[name] = &address;
    return name;
  }

  // An address that is no object of its own.
  GlobalValue *opaqueAddress(Constant &original, Type *contents, StringRef name) {
    auto *type = cast<PointerType>(original.getType());
    return GlobalAlias::create(contents, type->getAddressSpace(), GlobalValue::ExternalLinkage, name, ConstantPointerNull::get(type), &module);
  }

  GlobalValue *declare(GlobalValue &global) {
    std::string name = enroll(global);
    Type *type = global.getValueType();
    unsigned space = global.getAddressSpace();
    if (auto *function = dyn_cast<Function>(&global)) {
      Function *declared = Function::Create(function->getFunctionType(), GlobalValue::ExternalLinkage, space, name, &module);
      if (function->hasExternalWeakLinkage()) declared->setLinkage(GlobalValue::ExternalWeakLinkage);
      declared->setCallingConv(function->getCallingConv());
      declared->setAttributes(function->getAttributes());
      // It would look like the library's function of that name.
      if (!function->isDeclaration()) declared->addFnAttr(Attribute::NoBuiltin);
      return declared;
    }
    if (auto *variable = dyn_cast<GlobalVariable>(&global)) {
      Constant *contents = variable->isDeclaration() ? nullptr : UndefValue::get(type);
      auto *declared = new GlobalVariable(module, type, variable->isConstant(), variable->getLinkage(), contents, name, nullptr,
                                          variable->getThreadLocalMode(), space);
      declared->setAlignment(variable->getAlign());
      return declared;
    }
    return opaqueAddress(global, type, name);
  }

  void findNodes() {
    SmallVector<std::pair<unsigned, MDNode *>> attached;
    source.getAllMetadata(attached);
    for (MDNode *node : make_second_range(attached)) visit(node);
    for (Instruction &inst : instructions(source)) {
      attached.clear();
      inst.getAllMetadata(attached);
      for (MDNode *node : make_second_range(attached)) visit(node);
      for (Value *operand : inst.operands())
        if (auto *wrapped = dyn_cast<MetadataAsValue>(operand)) visit(wrapped->getMetadata());
      for (DbgRecord &record : inst.getDbgRecordRange()) {
        visit(record.getDebugLoc().getAsMDNode());
        if (auto *label = dyn_cast<DbgLabelRecord>(&record)) visit(label->getRawLabel());
        if (auto *variable = dyn_cast<DbgVariableRecord>(&record)) {
          visit(variable->getRawVariable());
          if (variable->isDbgAssign()) visit(variable->getRawAssignID());
        }
      }
    }
  }

  void visit(Metadata *root) {
    // Each with whether it is a field of debug information.
    SmallVector<std::pair<Metadata *, bool>> pending = {{root, false}};
    while (!pending.empty()) {
      auto [next, isField] = pending.pop_back_val();
      auto *node = dyn_cast_or_null<MDNode>(next);
      if (!node || node->getNumOperands() + node->isDistinct() == 0 || !seen.insert(node).second) continue;
      bool isLeftOut = isa<DIType, DICompileUnit>(node) || (isField && isa<MDTuple>(node));
      if (isLeftOut || node->isDistinct()) nodes.push_back(node);
      if (auto *location = dyn_cast<DILocation>(node)) locations.push_back(location);
      if (isLeftOut)
        copies.MD()[node].reset(standIn(node));
      else
        for (Metadata *operand : node->operands()) pending.push_back({operand, isa<DINode>(node)});
    }
  }

  // A type still leads to its namespace, which tells the crate of a method.
  MDNode *standIn(MDNode *node) {
    auto *scope = dyn_cast<DIScope>(node);
    if (!isa<DIType>(node)) return MDTuple::getDistinct(node->getContext(), {});
    DINamespace *outermost = nullptr;
    for (; scope; scope = scope->getScope())
      if (isa<DINamespace>(scope) && !scope->getScope()) outermost = cast<DINamespace>(scope);
    return DINamespace::getDistinct(node->getContext(), outermost, "", false);
  }

  ValueToValueMapTy copies;
  SmallPtrSet<MDNode *, 32> seen;
};

} // namespace
