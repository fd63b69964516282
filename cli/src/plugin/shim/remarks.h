// Hands vplan's remarks to LLVM's diagnostics, under the names of the passes whose place it takes.

#include "llvm/Analysis/OptimizationRemarkEmitter.h"

namespace {

constexpr char LoopPass[] = "loop-vectorize";
constexpr char StraightPass[] = "slp-vectorizer";

bool wantsRemarks(const Function &function) {
  return OptimizationRemarkEmitter::allowExtraAnalysis(function, LoopPass) ||
         OptimizationRemarkEmitter::allowExtraAnalysis(function, StraightPass);
}

// The fields of a message. After these come the parts of its text, each a key and a value.
enum RemarkField { Kind = 1, PassName, RemarkName, File, Line, Column, FirstPart };

template <typename Remark>
void emitAs(const char *pass, const Message &message, const Excerpt &excerpt, OptimizationRemarkEmitter &emitter) {
  auto isThere = [&](const DILocation *at) {
    return at && std::to_string(at->getLine()) == message[Line] && std::to_string(at->getColumn()) == message[Column] &&
           at->getFilename() == message[File];
  };
  auto location = find_if(excerpt.locations, isThere);
  // The block tells how hot the place is.
  BasicBlock *block = &excerpt.source.getEntryBlock();
  for (Instruction &inst : instructions(excerpt.source))
    if (isThere(inst.getDebugLoc().get())) block = inst.getParent();
  Remark remark(pass, message[RemarkName], DebugLoc(location == excerpt.locations.end() ? nullptr : *location), block);
  for (size_t key = FirstPart; key < message.size(); key += 2) remark << ore::NV(message[key], message[key + 1]);
  emitter.emit(remark);
}

void emit(const Message &message, const Excerpt &excerpt, OptimizationRemarkEmitter &emitter) {
  const char *pass = message[PassName] == LoopPass ? LoopPass : StraightPass;
  if (message[Kind] == "passed") emitAs<OptimizationRemark>(pass, message, excerpt, emitter);
  if (message[Kind] == "missed") emitAs<OptimizationRemarkMissed>(pass, message, excerpt, emitter);
  if (message[Kind] == "analysis") emitAs<OptimizationRemarkAnalysis>(pass, message, excerpt, emitter);
  if (message[Kind] == "failure") emitAs<DiagnosticInfoOptimizationFailure>("transform-warning", message, excerpt, emitter);
}

// Keeps LLVM from warning of the same pragmas again, with no cause.
void settlePragmas(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (Loop *loop : loops.getLoopsInPreorder())
    if (hasVectorizeTransformation(loop) == TM_ForcedByUser) addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
}

} // namespace
