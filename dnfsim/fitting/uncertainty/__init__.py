"""How far a fit can be trusted: errors, intervals, posteriors, comparisons and recovery."""
