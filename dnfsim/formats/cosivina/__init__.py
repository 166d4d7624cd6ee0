"""cosivina architectures, computed as version 1.4 of that toolbox computes them."""
