"""Plumbing that knows nothing of compilers: files, tables, optional packages and processes."""
