"""Fitting by gradient: likelihoods, the search, and what can be said of its result."""
