"""Pools of competing units: interactive activation, and its Bayesian form."""
