"""Reads a function for the HLS cost model. Unlike raising, this refuses no loop, since nothing is built."""
