"""Analyses of a coarse loop: one whose iterations get threads as they are, with all their calls inlined."""
