"""Measures schedules, and fits the ranker to them."""
