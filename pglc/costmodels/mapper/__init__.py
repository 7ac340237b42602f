"""The mapper: a graph network that predicts a kernel's time on the CPU and on the GPU.

Message passing gives each node a few costs, which are summed by how often it runs. The network answers twice:
alone, and as a correction to the formulas. Builds use the second. The graph does not show what LLVM will
vectorise or how data falls in caches, which is where most of the error lies.
"""
