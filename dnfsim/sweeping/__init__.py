"""Runs of one model over many parameter values."""
