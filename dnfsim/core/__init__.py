"""Axes, parameters, the part and model interfaces, and the operators that link parts."""
