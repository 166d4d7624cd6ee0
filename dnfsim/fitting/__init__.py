"""Gradient fitting."""
