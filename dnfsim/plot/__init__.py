"""Figures, from labelled results: see `to_xarray`."""

from dnfsim.plot.fields import activation_map, profile
from dnfsim.plot.results import loss_curve, sweep_map
from dnfsim.plot.units import time_courses

__all__ = ["activation_map", "loss_curve", "profile", "sweep_map", "time_courses"]
