"""Runs one function on the CGRA, with real data, and checks its results against the CPU's."""
