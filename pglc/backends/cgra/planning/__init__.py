"""From a loop nest to a dataflow kernel for the CGRA."""
