"""Analyses of a recursive function whose calls may run as tasks."""
