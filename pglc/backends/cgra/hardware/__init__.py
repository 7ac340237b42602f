"""The array as synthesisable Verilog, and the tools that simulate and synthesise it."""
