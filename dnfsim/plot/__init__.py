"""Figures, from labelled results: see `to_xarray`."""

from dnfsim.plot.branches import bifurcations
from dnfsim.plot.cues import cue_histograms
from dnfsim.plot.diagram import architecture
from dnfsim.plot.fields import activation_map, animation, profile, snapshot
from dnfsim.plot.fits import fit_check, loss_curve, recovery
from dnfsim.plot.results import regimes, sweep_curves, sweep_map
from dnfsim.plot.units import time_courses

__all__ = [
    "activation_map",
    "animation",
    "architecture",
    "bifurcations",
    "cue_histograms",
    "fit_check",
    "loss_curve",
    "profile",
    "recovery",
    "regimes",
    "snapshot",
    "sweep_curves",
    "sweep_map",
    "time_courses",
]
