"""Figures, from labelled results: see `to_xarray`."""

from dnfsim.plot.fields import activation_map, profile
from dnfsim.plot.results import loss_curve, sweep_map

__all__ = ["activation_map", "loss_curve", "profile", "sweep_map"]
