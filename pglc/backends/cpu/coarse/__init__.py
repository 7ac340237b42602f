"""Threads for a coarse loop: its inspector, its chunks, its commit, and the offer in the host."""
