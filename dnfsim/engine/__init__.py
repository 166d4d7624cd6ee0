"""Time stepping, recording and batching, for any model."""
