"""Compiling and costing an OpenCL C file."""
