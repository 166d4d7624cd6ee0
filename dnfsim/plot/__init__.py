"""Figures, from labelled results: see `to_xarray`."""

from dnfsim.plot.fields import activation_map, profile
from dnfsim.plot.fits import fit_check, loss_curve, recovery
from dnfsim.plot.results import regimes, sweep_map
from dnfsim.plot.units import time_courses

__all__ = ["activation_map", "fit_check", "loss_curve", "profile", "recovery", "regimes", "sweep_map", "time_courses"]
