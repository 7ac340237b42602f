"""Decisions as the user meets them: remarks, YAML, JSON, pictures and the page."""
