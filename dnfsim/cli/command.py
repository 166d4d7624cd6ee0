"""What all commands share: set-up, errors, warnings and output."""

import contextlib
import functools
import json
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dnfsim.core.errors import DnfsimError, DnfsimWarning, in_command

Report = tuple[dict[str, Any], str]
"""A command's result, as data and as text."""

_TORN = re.compile(r"Error reading persistent compilation cache entry for '(\w+)'")


class Unfinished(DnfsimError):
    """Something failed after the main work was done, whose `report` is therefore still shown."""

    def __init__(self, error: DnfsimError, report: Report) -> None:
        super().__init__(str(error))
        self.report = report


class _Mistake(click.ClickException):
    exit_code = 2


def reporting(function: Callable[..., Report]) -> Callable[..., None]:
    """A command's function, with the shared options, set-up and output."""

    @click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Seed; default 0.")
    @click.option("--x64", is_flag=True, help="Compute in float64.")
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @functools.wraps(function)
    def command(x64: bool, as_json: bool, distributed: bool = False, **options: Any) -> None:
        import jax

        from dnfsim.engine.launcher import join_hosts

        _keep_compiled_programs()
        told, failure = in_command.set(True), None
        try:
            if distributed:
                join_hosts()
            with (
                jax.enable_x64(x64 or jax.config.values["jax_enable_x64"]),
                warnings.catch_warnings(record=True) as caught,
            ):
                warnings.simplefilter("always", DnfsimWarning)
                data, text = function(**options)
        except Unfinished as error:
            (data, text), failure = error.report, error
        except DnfsimError as error:
            raise _Mistake(str(error)) from None
        finally:
            in_command.reset(told)
        if messages := _for_the_user(list(dict.fromkeys(str(warning.message) for warning in caught))):
            click.echo("\n".join(f"Warning: {message}" for message in messages), err=True)
            data |= {"warnings": messages}
        if jax.process_index() == 0:
            click.echo(json.dumps(data, allow_nan=False) if as_json else text)
        if failure:
            raise _Mistake(str(failure))

    return command


def _for_the_user(messages: list[str]) -> list[str]:
    """JAX only warns of a torn entry in its cache, and would compile anew for ever. Those are deleted instead."""
    import jax

    for torn in filter(None, map(_TORN.match, messages)):
        for entry in Path(jax.config.jax_compilation_cache_dir).glob(f"{torn[1]}-*"):  # type: ignore[attr-defined]
            with contextlib.suppress(OSError):
                entry.unlink()
    return [message for message in messages if not _TORN.match(message)]


def _keep_compiled_programs() -> None:
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "dnfsim"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
