"""Steady states, their stability, and how both change with a parameter."""
