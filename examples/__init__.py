"""Studies that use the library. Run one with `python -m examples.NAME`."""
