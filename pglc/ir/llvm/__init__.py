"""LLVM IR as text. No other package knows how LLVM spells a module."""
