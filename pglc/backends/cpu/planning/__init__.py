"""Choosing and applying the order in which a region runs on the CPU."""
