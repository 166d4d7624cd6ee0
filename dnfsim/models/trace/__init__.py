"""TRACE (McClelland & Elman 1986), as jTRACE computes it."""
