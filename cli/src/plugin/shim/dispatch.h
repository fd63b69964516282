// Clones of a function for higher levels of x86-64, and the choice among them at run time.
//
// A function stays where it is, under its own name, and starts by calling the best clone that the processor can run. So its
// address, its linkage and what replaces it at the link are as they were.

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ValueMap.h"

namespace {

constexpr char LevelVariable[] = "vplan.level.1";
constexpr char LevelFinder[] = "vplan.level.1.find";
// Constructors of this priority run before a program's own.
constexpr int FinderPriority = 1;
// A caller of up to this many instructions is cloned just to take the choice out of its loop.
constexpr unsigned SmallCaller = 200;

struct Level {
  unsigned number;
  std::string suffix, features;
};

// Whether each level passes a value of this type in its own way.
bool isPassedByLevel(Type *type, const DataLayout &layout) {
  if (type->isVectorTy()) return type->getScalarType()->isIntegerTy(1) || layout.getTypeSizeInBits(type).getKnownMinValue() > 128;
  return any_of(type->subtypes(), [&](Type *part) { return isPassedByLevel(part, layout); });
}

// Whether the function can give up its frame as it goes to a clone. Nothing may be passed or returned as a copy in memory.
bool canJump(const Function &function) {
  auto fitsRegister = [](Type *type) { return !type->isAggregateType() && type->getScalarSizeInBits() <= 64; };
  Type *result = function.getReturnType();
  bool isPair = result->isStructTy() && result->getNumContainedTypes() <= 2 && all_of(result->subtypes(), fitsRegister);
  return (isPair || fitsRegister(result)) &&
         none_of(function.args(), [](const Argument &argument) { return argument.hasPassPointeeByValueCopyAttr(); });
}

// Whether the bits of a result may depend on the lanes or on the level.
bool dependsOnLevel(const Instruction &inst) {
  if (!isa<FPMathOperator>(inst)) return false;
  if (inst.hasAllowReassoc() || inst.hasAllowReciprocal() || inst.hasApproxFunc() || inst.hasNoSignedZeros()) return true;
  // A library's vector function need not round as its scalar one does.
  if (const auto *call = dyn_cast<CallBase>(&inst)) return call->hasFnAttr("vector-function-abi-variant");
  // Where its own machine may fuse a product, the back end picks which.
  return inst.getOpcode() == Instruction::FMul && inst.hasAllowContract() &&
         inst.getFunction()->getFnAttribute("target-features").getValueAsString().contains("+fma");
}

// Whether a call means the same in a copy of its function.
bool canCopy(const CallBase &call) {
  Intrinsic::ID id = call.getIntrinsicID();
  bool seesFrame = is_contained(
      {Intrinsic::returnaddress, Intrinsic::addressofreturnaddress, Intrinsic::frameaddress, Intrinsic::eh_dwarf_cfa}, id);
  const auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand());
  bool mayHaveLabel = assembly && StringRef(assembly->getAsmString()).contains(':');
  return !seesFrame && !mayHaveLabel && !call.cannotDuplicate() && !call.isMustTailCall() &&
         (id != Intrinsic::not_intrinsic || !isPassedByLevel(call.getFunctionType(), call.getDataLayout()));
}

// Whether a clone would compute the same bits, and could take the function's place in every way.
bool canClone(const Function &function) {
  bool isOrdinary = is_contained({CallingConv::C, CallingConv::Fast, CallingConv::Cold}, function.getCallingConv()) &&
                    !function.isVarArg() && !function.hasFnAttribute(Attribute::Naked) && !function.hasAvailableExternallyLinkage();
  // These hooks would run for both.
  bool hasHooks = function.hasFnAttribute("instrument-function-entry-inlined") || function.hasFnAttribute("fentry-call");
  bool doublesStack = !canJump(function) && any_of(instructions(function), IsaPred<AllocaInst>);
  auto isFixed = [](const Instruction &inst) { return dependsOnLevel(inst) || (isa<CallBase>(inst) && !canCopy(cast<CallBase>(inst))); };
  return isOrdinary && !hasHooks && !doublesStack && !function.hasFnAttribute(Attribute::StrictFP) && !function.hasOptSize() &&
         !isPassedByLevel(function.getFunctionType(), function.getDataLayout()) &&
         none_of(function, [](const BasicBlock &block) { return block.hasAddressTaken(); }) && none_of(instructions(function), isFixed);
}

// A product and a sum that the function's own machine rounds twice must not become one instruction in a clone. Nor may they
// be folded as one in the function itself.
void splitFusedSums(Function &function) {
  for (Instruction &inst : make_early_inc_range(instructions(function))) {
    auto *call = dyn_cast<IntrinsicInst>(&inst);
    if (!call || call->getIntrinsicID() != Intrinsic::fmuladd) continue;
    IRBuilder<> builder(call);
    builder.setFastMathFlags(call->getFastMathFlags());
    call->replaceAllUsesWith(builder.CreateFAdd(builder.CreateFMul(call->getOperand(0), call->getOperand(1)), call->getOperand(2)));
    call->eraseFromParent();
  }
}

// Under -ffp-contract=fast the back end fuses them whatever their flags say, but not across a fence.
void fenceProducts(Function &function) {
  for (Instruction &inst : make_early_inc_range(instructions(function))) {
    // The back end makes products of these two calls.
    auto *call = dyn_cast<IntrinsicInst>(&inst);
    bool becomesProduct = call && is_contained({Intrinsic::powi, Intrinsic::ldexp}, call->getIntrinsicID());
    if (inst.getOpcode() != Instruction::FMul && !becomesProduct) continue;
    Value *fence = IRBuilder<>(inst.getNextNode()).CreateArithmeticFence(&inst, inst.getType());
    inst.replaceUsesWithIf(fence, [&](Use &use) { return use.getUser() != fence; });
  }
}

class Dispatcher {
public:
  // The fields of the order: the code that finds the level, whether the function's own machine fuses, and three for each level.
  // The clones go to the end of the module, where the pipeline comes to them.
  void clone(Function &function, const Message &order) {
    addFinder(*function.getParent(), order[1]);
    for (size_t field = 3; field < order.size(); field += 3)
      addClone(function, {unsigned(std::stoi(order[field])), order[field + 1], order[field + 2]}, order[2] == "unfused");
  }

  bool isClone(const Function &function) const { return origins.count(&function); }

  // For a function that has been vectorized. Tells whether it has changed.
  bool settle(Function &function) {
    if ((!isClone(function) && !clones.count(&function)) || std::exchange(settled[&function], true)) return false;
    if (isClone(function)) {
      if (origins.lookup(&function).isUnfused) fenceProducts(function);
      return true;
    }
    if (origins.lookup(clones[&function].front()).isUnfused) splitFusedSums(function);
    addChoice(function);
    return true;
  }

  // Lets clones call clones, and gives clones to small functions that would choose in each iteration of a loop. Tells whether any function has clones.
  bool hoistChoices(Module &module) {
    if (clones.empty()) return false;
    // Passes since the vectorizer may have deleted some.
    for (auto entry : clones) erase_if(entry.second, [&](Function *clone) { return !origins.count(clone); });
    for (Function *caller : map_to_vector(module, [](Function &function) { return &function; })) {
      if (caller->isDeclaration() || isClone(*caller) || clones.count(caller)) continue;
      Function *callee = caller->getInstructionCount() <= SmallCaller && canClone(*caller) ? calledInLoop(*caller) : nullptr;
      if (!callee || clones[callee].empty()) continue;
      for (Function *clone : clones.lookup(callee)) {
        Origin origin = origins.lookup(clone);
        settle(addClone(*caller, origin.level, origin.isUnfused));
      }
      settle(*caller);
    }
    for (Function &caller : module) {
      if (!isClone(caller)) continue;
      for (Instruction &inst : instructions(caller))
        if (Function *callee = boundCallee(inst))
          for (Function *clone : clones[callee])
            if (origins.lookup(clone).level.number <= origins.lookup(&caller).level.number) cast<CallBase>(inst).setCalledOperand(clone);
    }
    return true;
  }

private:
  struct Origin {
    Level level;
    bool isUnfused;
  };

  static void addFinder(Module &module, const std::string &text) {
    if (module.getNamedValue(LevelVariable)) return;
    LLVMContext &context = module.getContext();
    bool discardsNames = context.shouldDiscardValueNames();
    context.setDiscardValueNames(false);
    Module parsed("", context);
    SMDiagnostic error;
    if (parseAssemblyInto(MemoryBufferRef(text, LevelFinder), &parsed, nullptr, error)) report_fatal_error(error.getMessage(), false);
    context.setDiscardValueNames(discardsNames);
    Function *finder = parsed.getFunction(LevelFinder);
    adopt(*parsed.getNamedGlobal(LevelVariable), module);
    adopt(*finder, module);
    appendToGlobalCtors(module, finder, FinderPriority);
  }

  Function &addClone(Function &function, const Level &level, bool isUnfused) {
    ValueToValueMapTy copies;
    Function &clone = *CloneFunction(&function, copies);
    clone.setName(function.getName() + level.suffix);
    clone.setDLLStorageClass(GlobalValue::DefaultStorageClass);
    // Objects that share an inline function share its clones too.
    bool isShared = function.hasLinkOnceODRLinkage() || function.hasWeakODRLinkage();
    clone.setLinkage(isShared ? GlobalValue::LinkOnceODRLinkage : GlobalValue::InternalLinkage);
    clone.setVisibility(isShared ? GlobalValue::HiddenVisibility : GlobalValue::DefaultVisibility);
    clone.setComdat(isShared ? clone.getParent()->getOrInsertComdat(clone.getName()) : nullptr);
    clone.setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    // Nobody takes its address.
    clone.setMetadata(LLVMContext::MD_type, nullptr);
    StringRef own = function.getFnAttribute("target-features").getValueAsString();
    clone.addFnAttr("target-features", own.empty() ? level.features : own.str() + "," + level.features);
    if (isUnfused) splitFusedSums(clone);
    origins[&clone] = {level, isUnfused};
    clones[&function].push_back(&clone);
    return clone;
  }

  void addChoice(Function &function) {
    LLVMContext &context = function.getContext();
    BasicBlock &entry = function.getEntryBlock();
    BasicBlock *next = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca(), "own.level");
    // A slot of fixed size has to stay in the entry.
    for (Instruction &inst : make_early_inc_range(*next))
      if (isa<AllocaInst>(inst) && isa<Constant>(inst.getOperand(0))) inst.moveBefore(entry, entry.begin());
    IRBuilder<> builder(entry.getTerminator());
    DISubprogram *scope = function.getSubprogram();
    builder.SetCurrentDebugLocation(scope ? DILocation::get(context, scope->getScopeLine(), 0, scope) : nullptr);
    Value *level = builder.CreateLoad(builder.getInt8Ty(), function.getParent()->getNamedValue(LevelVariable));
    // From the lowest level on, each test goes in front of the last.
    for (Function *clone : clones[&function]) {
      BasicBlock *test = BasicBlock::Create(context, "test.level", &function, next);
      BasicBlock *higher = BasicBlock::Create(context, "higher.level", &function, next);
      builder.SetInsertPoint(test);
      builder.CreateCondBr(builder.CreateICmpUGE(level, builder.getInt8(origins.lookup(clone).level.number)), higher, next);
      builder.SetInsertPoint(higher);
      CallInst *call = builder.CreateCall(clone, map_to_vector(function.args(), [](Argument &argument) -> Value * { return &argument; }));
      call->setCallingConv(clone->getCallingConv());
      call->setAttributes(clone->getAttributes().removeFnAttributes(context));
      if (canJump(function)) call->setTailCallKind(CallInst::TCK_MustTail);
      call->getType()->isVoidTy() ? builder.CreateRetVoid() : builder.CreateRet(call);
      next = test;
    }
    entry.getTerminator()->setSuccessor(0, next);
    function.setMemoryEffects(function.getMemoryEffects() | MemoryEffects::readOnly());
  }

  // The function with clones that an instruction calls, if no other can take its place.
  Function *boundCallee(Instruction &inst) const {
    auto *call = dyn_cast<CallBase>(&inst);
    Function *callee = call ? call->getCalledFunction() : nullptr;
    if (!callee || !clones.count(callee) || callee->isInterposable()) return nullptr;
    return callee->isDSOLocal() || callee->hasLinkOnceODRLinkage() ? callee : nullptr;
  }

  Function *calledInLoop(Function &caller) const {
    DominatorTree dominators(caller);
    LoopInfo loops(dominators);
    for (Instruction &inst : instructions(caller)) {
      Function *callee = loops.getLoopFor(inst.getParent()) ? boundCallee(inst) : nullptr;
      auto isAlike = [&](StringRef name) { return caller.getFnAttribute(name) == callee->getFnAttribute(name); };
      if (callee && isAlike("target-cpu") && isAlike("target-features")) return callee;
    }
    return nullptr;
  }

  // An entry goes when its function is deleted, and does not pass to one that replaces it.
  struct Unfollowed : ValueMapConfig<const Function *> {
    enum { FollowRAUW = false };
  };
  template <typename Entry> using FunctionMap = ValueMap<const Function *, Entry, Unfollowed>;

  // From the lowest level to the highest.
  FunctionMap<SmallVector<Function *, 2>> clones;
  FunctionMap<Origin> origins;
  FunctionMap<bool> settled;
};

} // namespace
