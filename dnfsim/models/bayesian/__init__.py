"""Bayesian models of words: multinomial IA and its sampler, Merge B and Shortlist B."""
