// Puts the function of an excerpt that vplan has rewritten back into its module.

#include "llvm/AsmParser/LLParser.h"
#include "llvm/AsmParser/SlotMapping.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace {

// Moves a function or a variable out of its module.
void adopt(GlobalObject &object, Module &module) {
  if (Comdat *comdat = object.getComdat()) object.setComdat(module.getOrInsertComdat(comdat->getName()));
  object.removeFromParent();
  if (auto *function = dyn_cast<Function>(&object))
    module.getFunctionList().push_back(function);
  else
    module.insertGlobalVariable(cast<GlobalVariable>(&object));
}

class Graft final : ValueMapTypeRemapper {
public:
  explicit Graft(Excerpt &excerpt) : excerpt(excerpt), whole(*excerpt.source.getParent()), parsed("", whole.getContext()) {}

  // Gives what is wrong with the text, if anything is. The module does not change.
  std::optional<std::string> read(const std::string &text) {
    LLVMContext &context = whole.getContext();
    SourceMgr sources;
    sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text), SMLoc());
    SMDiagnostic error;
    SlotMapping slots;
    bool discardsNames = context.shouldDiscardValueNames();
    context.setDiscardValueNames(false);
    // An upgrade would drop the debug information, for its stand-ins.
    bool hasFailed = LLParser(text, sources, error, &parsed, nullptr, context, &slots).Run(/*UpgradeDebugInfo=*/false);
    context.setDiscardValueNames(discardsNames);
    if (hasFailed) return (error.getMessage() + ", in `" + error.getLineContents().trim() + "`").str();
#if LLVM_VERSION_MAJOR < 21
    parsed.setIsNewDbgInfoFormat(whole.IsNewDbgInfoFormat);
#endif
    matchTypes(slots);
    return std::nullopt;
  }

  void install() {
    for (auto [own, original] : zip(parsed.getNamedMetadata(NodeList)->operands(), excerpt.nodes)) originals.MD()[own].reset(original);
    std::vector<GlobalObject *> added = matchGlobals();
    replaceBody(*parsed.getFunction(excerpt.copy->getName()));
    for (GlobalObject *object : added) {
      if (auto *function = dyn_cast<Function>(object)) remapBody(*function);
      auto *variable = dyn_cast<GlobalVariable>(object);
      if (variable && variable->hasInitializer()) variable->setInitializer(mapper.mapConstant(*variable->getInitializer()));
    }
    appendEntries("llvm.global_ctors", appendToGlobalCtors);
    appendEntries("llvm.global_dtors", appendToGlobalDtors);
  }

private:
  // The parser has made each struct anew.
  void matchTypes(SlotMapping &slots) {
    for (auto &[name, type] : slots.NamedTypes) {
      types[type] = StructType::getTypeByName(whole.getContext(), name);
      cast<StructType>(type)->setName("");
    }
    if (slots.Types.empty()) return;
    TypeFinder structs;
    structs.run(excerpt.module, /*onlyNamed=*/false);
    unsigned number = 0;
    for (StructType *type : structs)
      if (!type->isLiteral() && !type->hasName()) types[slots.Types[number++]] = type;
  }

  Type *remapType(Type *type) override {
    if (Type *original = types.lookup(type)) return original;
    auto parts = map_to_vector(type->subtypes(), [&](Type *part) { return remapType(part); });
    if (ArrayRef(parts) == type->subtypes()) return type;
    if (type->isArrayTy()) return ArrayType::get(parts[0], type->getArrayNumElements());
    if (type->isFunctionTy()) return FunctionType::get(parts[0], ArrayRef(parts).drop_front(), type->isFunctionVarArg());
    return StructType::get(type->getContext(), parts, cast<StructType>(type)->isPacked());
  }

  // Moves the tables and functions that the module lacks into it, and gives them.
  std::vector<GlobalObject *> matchGlobals() {
    std::vector<GlobalObject *> added;
    for (GlobalValue &global : parsed.global_values()) {
      Constant *original = excerpt.globals.lookup(global.getName());
      if (!original && !global.hasLocalLinkage()) original = external(global.getName());
      if (original)
        originals[&global] = original;
      else if (!global.hasAppendingLinkage())
        added.push_back(cast<GlobalObject>(&global));
    }
    for (GlobalObject *object : added) adopt(*object, whole);
    return added;
  }

  // What the module has under a name that the linker sees. Something private of that name makes way.
  GlobalValue *external(StringRef name) {
    GlobalValue *found = whole.getNamedValue(name);
    if (!found || !found->hasLocalLinkage()) return found;
    found->setName(name + ".local");
    return nullptr;
  }

  void replaceBody(Function &rewritten) {
    Function &function = excerpt.source;
    for (auto [own, original] : zip(rewritten.args(), function.args())) originals[&own] = &original;
    std::vector<BasicBlock *> old;
    for (BasicBlock &block : function) {
      block.dropAllReferences();
      // The new code would get other names than these.
      for (Instruction &inst : block) inst.setName("");
      block.setName("");
      old.push_back(&block);
    }
    std::vector<std::pair<BasicBlock *, BasicBlock *>> addressed;
    for (auto &[name, block] : excerpt.addressedBlocks)
      if (Value *own = rewritten.getValueSymbolTable()->lookup(name)) addressed.push_back({block, cast<BasicBlock>(own)});
    function.splice(function.end(), &rewritten);
    for (auto [block, own] : addressed) BlockAddress::get(block)->replaceAllUsesWith(BlockAddress::get(own));
    for (BasicBlock *block : old) block->eraseFromParent();
    remapBody(function);

    LLVMContext &context = function.getContext();
    AttrBuilder attributes(context, rewritten.getAttributes().getFnAttrs());
    function.setAttributes(function.getAttributes().removeFnAttributes(context).addFnAttributes(context, attributes));
  }

  void remapBody(Function &function) {
    for (Instruction &inst : instructions(function)) {
      mapper.remapInstruction(inst);
      mapper.remapDbgRecordRange(&whole, inst.getDbgRecordRange());
    }
  }

  void appendEntries(StringRef name, void (*append)(Module &, Function *, int, Constant *)) {
    GlobalVariable *list = parsed.getNamedGlobal(name);
    if (!list) return;
    for (Value *operand : list->getInitializer()->operands()) {
      auto *entry = cast<Constant>(operand);
      auto *function = cast<Function>(mapper.mapValue(*entry->getOperand(1)));
      append(whole, function, cast<ConstantInt>(entry->getOperand(0))->getZExtValue(), nullptr);
    }
  }

  Excerpt &excerpt;
  Module &whole;
  Module parsed;
  DenseMap<Type *, Type *> types;
  ValueToValueMapTy originals;
  ValueMapper mapper{originals, RF_IgnoreMissingLocals | RF_ReuseAndMutateDistinctMDs, this};
};

} // namespace
