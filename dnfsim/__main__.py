"""`python -m dnfsim` is the `dnfsim` command."""

from dnfsim.cli.main import main

main(prog_name="dnfsim")
