"""Models that hear recorded speech."""
