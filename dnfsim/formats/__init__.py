"""Model files: our own, and other simulators'."""
