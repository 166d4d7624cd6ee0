"""The loss, and the way to its minimum."""
