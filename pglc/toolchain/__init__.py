"""The tools that pglc drives: clang, LLVM, MLIR and the linker, and the cache of what they build."""
