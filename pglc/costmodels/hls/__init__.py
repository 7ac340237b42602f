"""What high-level synthesis for an FPGA would report of a function. docs/hls-model.md describes it.

A schedule of the loop tree gives each cost as a sum of terms. A small network scales each term's resources.
"""
