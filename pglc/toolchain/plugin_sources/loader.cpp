// What clang loads. It refers to none of LLVM's symbols, so that any clang can load it and be told
// plainly that it is the wrong one. The pass itself, in PGLC_PASS_LIBRARY, only loads into its own LLVM.
#include "config.h"
#include "llvm/Plugins/PassPlugin.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string>

[[noreturn]] static void refuse(const std::string &Cause) {
    std::fprintf(stderr,
                 "pglc: error: this plugin needs LLVM %d, but %s. Use clang-%d, or compile with pglc itself.\n",
                 PGLC_LLVM_MAJOR, Cause.c_str(), PGLC_LLVM_MAJOR);
    std::exit(1);
}

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    using GetVersion = void (*)(unsigned *, unsigned *, unsigned *);
    unsigned Major = PGLC_LLVM_MAJOR;
    if (auto Get = reinterpret_cast<GetVersion>(dlsym(RTLD_DEFAULT, "LLVMGetVersion")))
        Get(&Major, nullptr, nullptr);
    if (Major != PGLC_LLVM_MAJOR)
        refuse("this compiler has LLVM " + std::to_string(Major));

    Dl_info Self;
    dladdr(reinterpret_cast<void *>(&refuse), &Self);
    std::string Path = Self.dli_fname;
    Path.replace(Path.rfind('/') + 1, std::string::npos, PGLC_PASS_LIBRARY);
    void *Pass = dlopen(Path.c_str(), RTLD_NOW);
    if (!Pass)
        refuse(std::string("this compiler has another version (") + dlerror() + ")");
    return reinterpret_cast<llvm::PassPluginLibraryInfo (*)()>(dlsym(Pass, "pglcPassInfo"))();
}
