"""The list of passes, the placement of loops among targets, and the dispatch."""
