"""Rewrites of loops that no target owns."""
