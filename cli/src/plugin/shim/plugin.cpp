// The plugin that puts vplan in the place of LLVM's two vectorizers. docs/plugin.md describes it.
//
// No extension point lies just where they stand, and a pipeline in text has none at all. So the plugin does its work when LLVM
// asks whether one of them should run, and then says no.

#include "llvm-c/Core.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

// Each of these uses those before it.
#include "server.h"
#include "excerpt.h"
#include "graft.h"
#include "remarks.h"
#include "dispatch.h"

namespace {

// What `vplan cc` has learnt from the source, as words.
constexpr char FactsVariable[] = "VPLAN_FACTS";
constexpr char FactsAttribute[] = "vplan-facts";
// In a module that waits for the link: the build of vplan and the flags that it was compiled with.
constexpr char IdentityMetadata[] = "vplan.identity";
// The folder for modules as they reach the vectorizer. With it, nothing is vectorized.
constexpr char ScalarVariable[] = "VPLAN_SCALAR_IR";

StringRef environment(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

// Which vectorizers are on is private to the builder. An explicit instantiation may name a private member.
PipelineTuningOptions PassBuilder::*tuningMember();
template <PipelineTuningOptions PassBuilder::*Member> struct TuningAccess {
  friend PipelineTuningOptions PassBuilder::*tuningMember() { return Member; }
};
template struct TuningAccess<&PassBuilder::PTO>;

bool hasLoop(const Function &function) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> backedges;
  FindFunctionBackedges(function, backedges);
  return !backedges.empty();
}

// Every seed has two stores, inserts or operations on numbers in one block.
bool mayHaveSeed(const Function &function) {
  return any_of(function, [](const BasicBlock &block) {
    auto stores = count_if(block, IsaPred<StoreInst, InsertElementInst, InsertValueInst>);
    auto operations = count_if(block, IsaPred<BinaryOperator, UnaryOperator, SelectInst, IntrinsicInst>);
    return stores > 1 || operations > 1;
  });
}

// What lasts for one run of a pipeline. Each thread of a compiler has its own.
class Plugin {
public:
  PipelineTuningOptions tuning;
  FunctionAnalysisManager *analyses = nullptr;
  // Whether the pipeline starts from a front end's code, and not from that of objects which are linked.
  bool startsFromSource = false;
  // Whether its code is for a later pipeline, at the link. Unknown before LLVM 20.
  std::optional<bool> isBeforeLink;

  bool shouldRun(StringRef pass, Any unit) {
    const Function *function = nullptr;
    if (const auto *own = any_cast<const Function *>(&unit)) function = *own;
    if (const auto *loop = any_cast<const Loop *>(&unit)) function = (*loop)->getHeader()->getParent();
    if (!function) return true;
    if (!stopped.empty() && stopped.contains(function)) return false;

    bool isLoops = pass == "LoopVectorizePass";
    bool isVectorizer = isLoops || pass == "SLPVectorizerPass";
    // The link runs these again, and its vectorizer wants the loops as they are.
    if (isVectorizer || pass == "LoopUnrollPass" || pass == "WarnMissedTransformationsPass")
      if (precedesLink(*function->getParent())) return false;
    if (!isVectorizer) return true;
    // Both kinds of work are done at the first, since a loop may do best with lanes from within an iteration.
    if (!isLoops && leftToLlvm.contains(function) && (tuning.SLPVectorization || leftToLlvm[function]))
      return leftToLlvm[function];
    bool isLeftToLlvm = vectorize(const_cast<Function &>(*function), isLoops, !isLoops || tuning.SLPVectorization);
    return leftToLlvm[function] = isLeftToLlvm;
  }

  // Tells whether code has changed.
  bool finish(Module &module) {
    if (!environment(ScalarVariable).empty()) save(module);
    if (precedesLink(module)) prepareForLink(module);
    else warnOfLostFlags(module);
    return dispatcher.hoistChoices(module);
  }

private:
  bool precedesLink(const Module &module) const {
    // clang gives a module this flag to have it linked as bitcode. One that holds its bitcode is past that.
    bool isMarked = module.getModuleFlag("EnableSplitLTOUnit") && !module.getNamedGlobal("llvm.embedded.object");
    return isBeforeLink.value_or(startsFromSource && isMarked);
  }

  // The link sees no source.
  void prepareForLink(Module &module) const {
    StringRef facts = environment(FactsVariable);
    for (Function &function : module) {
      if (!facts.empty() && !function.isDeclaration()) function.addFnAttr(FactsAttribute, facts);
      // A loop may be inlined into a function with other facts.
      if (facts.contains("ordered"))
        for (Instruction &inst : instructions(function)) inst.setMetadata(LLVMContext::MD_access_group, nullptr);
    }
    // ThinLTO's cache goes by the contents of a module.
    LLVMContext &context = module.getContext();
    Metadata *build = MDString::get(context, sys::path::filename(ownFolder()));
    Metadata *flags = MDString::get(context, environment("VPLAN_FLAGS"));
    module.getOrInsertNamedMetadata(IdentityMetadata)->addOperand(MDNode::get(context, {build, flags}));
  }

  // A build may set the variable for its compiles alone, and the vectorizer runs at the link.
  static void warnOfLostFlags(const Module &module) {
    const NamedMDNode *identities = module.getNamedMetadata(IdentityMetadata);
    if (!identities || !environment("VPLAN_FLAGS").trim().empty()) return;
    for (const MDNode *identity : identities->operands()) {
      const auto *flags = identity->getNumOperands() == 2 ? dyn_cast_or_null<MDString>(identity->getOperand(1)) : nullptr;
      static std::atomic<bool> hasWarned = false;
      if (!flags || flags->getString().trim().empty() || hasWarned.exchange(true)) continue;
      errs() << ("vplan: warning: `" + flags->getString() + "` has no effect: set VPLAN_FLAGS for the link too\n").str();
    }
  }

  std::string scope(bool loops, bool straight) const {
    return std::string(loops ? "loops " : "") + (tuning.LoopVectorization ? "unasked " : "") + (straight ? "straight " : "");
  }

  void save(Module &module) const {
    int file;
    SmallString<128> path;
    if (auto error = sys::fs::createUniqueFile(environment(ScalarVariable) + "/%%%%%%%%.ll", file, path))
      report_fatal_error("vplan cannot write " + path + ": " + error.message(), false);
    raw_fd_ostream(file, true) << "; " << scope(true, tuning.SLPVectorization) << "\n" << module;
  }

  // Tells whether LLVM's own vectorizers should run on the function.
  bool vectorize(Function &function, bool loops, bool straight) {
    if (!environment(ScalarVariable).empty()) {
      analyses->clear(function, function.getName());
      formLoops(function);
      stopped.insert(&function);
      return false;
    }
    if (hasFailed || function.getName().starts_with("vplan.")) return false;
    bool hasWork = (loops && hasLoop(function)) || (straight && mayHaveSeed(function));
    // With no work for either, LLVM's passes do nothing but what other passes expect of them.
    if (!hasWork) return !straight;
    if (int error = server.start()) return fail(function, "cannot run " + ownFolder() + "/vplan: " + sys::StrError(error));

    Excerpt excerpt(function);
    StringRef facts = startsFromSource ? environment(FactsVariable) : function.getFnAttribute(FactsAttribute).getValueAsString();
    std::string words = scope(loops, straight) + (wantsRemarks(function) ? "remarks " : "") + facts.str();
    if (dispatcher.isClone(function)) words += " clone";
    else if (!leftToLlvm.contains(&function) && canClone(function)) words += " clonable";
    server.send({words, function.getParent()->getSourceFileName(), excerpt.text()});
    bool isLeftToLlvm = obey(excerpt);
    if (dispatcher.settle(function)) analyses->clear(function, function.getName());
    return isLeftToLlvm;
  }

  // Does what the server says of one function.
  bool obey(Excerpt &excerpt) {
    Function &function = excerpt.source;
    std::optional<OptimizationRemarkEmitter> emitter;
    while (std::optional<Message> message = server.receive()) {
      StringRef order = message->front();
      if (order == "remark") {
        if (!emitter) emitter.emplace(&function);
        emit(*message, excerpt, *emitter);
        continue;
      }
      emitter.reset();
      if (order == "clone") dispatcher.clone(function, *message);
      if (order == "install") install(excerpt, message->back());
      if (order == "settle-pragmas") settlePragmas(function);
      if (order == "verify" && verifyFunction(function, &errs())) fail(function, "it made code that LLVM does not accept");
      if (order == "done" || order == "then-llvm") return order == "then-llvm";
    }
    // It has said why, unless it has crashed.
    int status = server.stop();
    if (!WIFSIGNALED(status)) return fail(function, "it cannot go on");
    warnOfFault(function, strsignal(WTERMSIG(status)));
    return false;
  }

  void install(Excerpt &excerpt, const std::string &text) {
    Graft graft(excerpt);
    if (std::optional<std::string> cause = graft.read(text)) return warnOfFault(excerpt.source, *cause);
    analyses->clear(excerpt.source, excerpt.source.getName());
    graft.install();
  }

  // As one of LLVM's warnings, this would fail a build under -Werror, and rustc would drop it.
  static void warnOfFault(const Function &function, StringRef cause) {
    errs() << ("vplan: warning: a fault in vplan, in `" + function.getName() + "`: " + cause + "; the function stays scalar\n").str();
  }

  bool fail(const Function &function, const std::string &cause) {
    hasFailed = true;
    function.getContext().diagnose(DiagnosticInfoUnsupported(function, "vplan has failed: " + cause));
    return false;
  }

  Server server;
  Dispatcher dispatcher;
  bool hasFailed = false;
  // For each function that has come to a vectorizer, whether it is left to LLVM.
  DenseMap<const Function *, bool> leftToLlvm;
  DenseSet<const Function *> stopped;
};

struct FinishPass : PassInfoMixin<FinishPass> {
  std::shared_ptr<Plugin> plugin;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return plugin->finish(module) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "vplan-finish"; }
  static bool isRequired() { return true; }
};

[[maybe_unused]] bool isPreLink(ThinOrFullLTOPhase phase) {
  return phase == ThinOrFullLTOPhase::ThinLTOPreLink || phase == ThinOrFullLTOPhase::FullLTOPreLink;
}

void attach(PassBuilder &builder) {
  unsigned major;
  LLVMGetVersion(&major, nullptr, nullptr);
  if (major != LLVM_VERSION_MAJOR)
    report_fatal_error("this plugin of vplan is for LLVM " + Twine(LLVM_VERSION_MAJOR) + ", not " + Twine(major), false);
  PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks();
  if (!callbacks) report_fatal_error("vplan needs a pass builder with instrumentation", false);

  auto plugin = std::make_shared<Plugin>();
  plugin->tuning = builder.*tuningMember();
  callbacks->registerShouldRunOptionalPassCallback([=](StringRef pass, Any unit) { return plugin->shouldRun(pass, unit); });
  builder.registerAnalysisRegistrationCallback([=](FunctionAnalysisManager &analyses) { plugin->analyses = &analyses; });
  builder.registerPipelineStartEPCallback([=](ModulePassManager &, OptimizationLevel) { plugin->startsFromSource = true; });
  // From LLVM 20 on, the callback is told the phase.
  builder.registerOptimizerLastEPCallback([=, &builder](ModulePassManager &passes, OptimizationLevel level, auto... phase) {
    // opt turns the vectorizers on as it reads the name of a pipeline.
    plugin->tuning = builder.*tuningMember();
    ((plugin->isBeforeLink = isPreLink(phase)), ...);
    if (level != OptimizationLevel::O0) passes.addPass(FinishPass{{}, plugin});
  });
  builder.registerFullLinkTimeOptimizationLastEPCallback(
      [=](ModulePassManager &passes, OptimizationLevel) { passes.addPass(FinishPass{{}, plugin}); });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() { return {LLVM_PLUGIN_API_VERSION, "vplan", LLVM_VERSION_STRING, attach}; }
