// Hands the module to `pglc opt` before any other pass has run, and carries on with what comes back.
#include "config.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

static bool hasLoop(const Function &F) {
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> Edges;
    if (!F.isDeclaration())
        FindFunctionBackedges(F, Edges);
    return !Edges.empty();
}

// Clang keeps its pointer to the module, so the new contents must go into the old one.
static void empty(Module &M) {
    M.dropAllReferences();
    SmallVector<GlobalValue *> Values(make_pointer_range(M.global_values()));
    for (GlobalValue *Value : Values) {
        Value->removeDeadConstantUsers();
        Value->eraseFromParent();
    }
    while (!M.named_metadata_empty())
        M.eraseNamedMetadata(&*M.named_metadata_begin());
    M.getComdatSymbolTable().clear();
    M.setModuleInlineAsm("");
}

static void replace(Module &M, MemoryBufferRef Text) {
    LLVMContext &Context = M.getContext();
    bool Discarding = Context.shouldDiscardValueNames();
    Context.setDiscardValueNames(false); // the parser refuses to work without names
    empty(M);
    SMDiagnostic Error;
    if (parseAssemblyInto(Text, &M, nullptr, Error))
        report_fatal_error("pglc: cannot read the transformed module: " + Error.getMessage(), false);
    Context.setDiscardValueNames(Discarding);
}

static PreservedAnalyses giveUp(Module &M, const Twine &Cause) {
    StringRef Strict = std::getenv("PGLC_STRICT");
    M.getContext().diagnose(DiagnosticInfoGeneric("pglc left every loop as it was: " + Cause,
                                                  Strict.empty() || Strict == "0" ? DS_Warning : DS_Error));
    return PreservedAnalyses::all();
}

namespace {
struct PglcPass : PassInfoMixin<PglcPass> {
    PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
        if (none_of(M, hasLoop))
            return PreservedAnalyses::all();
        SmallString<128> Path;
        int Descriptor;
        if (std::error_code Error = sys::fs::createTemporaryFile("pglc", "ll", Descriptor, Path))
            return giveUp(M, Error.message());
        FileRemover Remover(Path);
        raw_fd_ostream(Descriptor, /*shouldClose=*/true) << M;

        SmallVector<StringRef> Command{PGLC_PYTHON, "-P", "-m", "pglc", "opt", Path, "-o", Path};
        const DiagnosticHandler *Remarks = M.getContext().getDiagHandlerPtr();
        if (Remarks->isPassedOptRemarkEnabled("pglc"))
            Command.push_back("-Rpass=pglc");
        if (Remarks->isMissedOptRemarkEnabled("pglc"))
            Command.push_back("-Rpass-missed=pglc");
        if (sys::ExecuteAndWait(PGLC_PYTHON, Command))
            return giveUp(M, "`" PGLC_PYTHON " -m pglc opt` failed");
        auto Text = MemoryBuffer::getFile(Path);
        if (!Text)
            return giveUp(M, Text.getError().message());
        replace(M, **Text);
        return PreservedAnalyses::none();
    }
};
} // namespace

extern "C" PassPluginLibraryInfo pglcPassInfo() {
    return {LLVM_PLUGIN_API_VERSION, "pglc", "1", [](PassBuilder &Builder) {
                Builder.registerPipelineStartEPCallback([](ModulePassManager &Passes, OptimizationLevel Level) {
                    if (Level != OptimizationLevel::O0)
                        Passes.addPass(PglcPass());
                });
                Builder.registerPipelineParsingCallback(
                    [](StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
                        if (Name == "pglc")
                            Passes.addPass(PglcPass());
                        return Name == "pglc";
                    });
            }};
}
