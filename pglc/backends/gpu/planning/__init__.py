"""From a normalised region to GPU kernels and the host code that launches them."""
