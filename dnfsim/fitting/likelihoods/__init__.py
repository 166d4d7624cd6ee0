"""The probability of each kind of response. `base` has the interface."""
