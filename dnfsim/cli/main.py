"""The commands and their options. JAX is imported only once a command runs, so that help is instant."""

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dnfsim.core.errors import DnfsimError

Report = tuple[dict[str, Any], str]
"""A command's result, as data and as text."""


class _Mistake(click.ClickException):
    exit_code = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dnfsim")
def main() -> None:
    """Simulate, sweep and fit dynamic neural fields. Try: dnfsim demo"""


def _command(function: Callable[..., Report]) -> click.Command:
    """Make a command, with the options, set-up and output that all commands share."""

    @main.command()
    @click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Seed; default 0.")
    @click.option("--x64", is_flag=True, help="Compute in float64.")
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @functools.wraps(function)
    def command(x64: bool, as_json: bool, **options: Any) -> None:
        import jax

        _keep_compiled_programs()
        try:
            with jax.enable_x64(x64):
                data, text = function(**options)
        except DnfsimError as error:
            raise _Mistake(str(error)) from None
        click.echo(json.dumps(data, allow_nan=False) if as_json else text)

    return command


def _keep_compiled_programs() -> None:
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "dnfsim"))


@_command
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="dnfsim-demo",
    show_default=True,
    help="The folder for the figures.",
)
def demo(out: Path, seed: int) -> Report:
    """Run, sweep and fit the cue-compensation model on Peterson & Barney's vowels.

    \b
    Example:
      dnfsim demo --out figures
    """
    from dnfsim.cli.demo import run_demo

    return run_demo(out, seed)


def _choice(name: str, choices: list[str], text: str) -> Callable[[Any], Any]:
    return click.option(name, type=click.Choice(choices), default=choices[0], show_default=True, help=text)


@_command
@click.argument("table", type=click.Path(exists=True, dir_okay=False))
@click.option("--category", required=True, metavar="COL", help="The column of categories.")
@click.option("--talker", required=True, metavar="COL", help="The column of talkers.")
@click.option("--cues", metavar="A,B", help="The columns of cues; by default every other numeric column.")
@click.option("--log", is_flag=True, help="Take the logarithm of every cue.")
@click.option("--missing", type=float, metavar="VALUE", help="A number that stands for a missing cue, such as 0.")
@click.option("--test-where", metavar="COL=VALUE", help="The test tokens; by default a stratified random third.")
@_choice("--compensate", ["talker", "none"], "Whether to shift each cue for its talker.")
@_choice("--identify", ["block", "running", "given"], "Identify the talker from the block, the block so far, or not.")
@_choice("--memory", ["preloaded"], "Where the talkers' memories and shifts come from.")
@click.option("--set", "settings", multiple=True, metavar="PATH=VALUE", help="Change a parameter of the circuit.")
def cues(memory: str, **options: Any) -> Report:
    """Categorise the tokens of TABLE through the cue-compensation model.

    TABLE has a row for each token. A block is one talker's test tokens, in the order of the file.

    \b
    Example:
      dnfsim cues vowels.csv --category vowel --talker speaker --cues F1,F2 --log
    """
    from dnfsim.cli.cues import run_cues

    return run_cues(**options)


@_command
def info(seed: int) -> Report:
    """Show versions and devices.

    \b
    Example:
      dnfsim info --json
    """
    from importlib.metadata import version

    import jax

    versions = {name: version(name) for name in ("dnfsim", "jax", "diffrax", "equinox", "optax")}
    devices = [f"{device.platform}: {device.device_kind}" for device in jax.devices()]
    lines = [f"{name} {number}" for name, number in versions.items()] + [f"device {name}" for name in devices]
    return {"versions": versions, "devices": devices}, "\n".join(lines)
