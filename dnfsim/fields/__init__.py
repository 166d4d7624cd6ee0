"""The parts of dynamic field models."""
