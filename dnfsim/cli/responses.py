"""From the options of `dnfsim fit` that name responses to a likelihood."""

from collections.abc import Mapping, Sequence
from typing import Any

from dnfsim.analysis.peak import PeakPosition
from dnfsim.core import paths
from dnfsim.core.errors import DnfsimError
from dnfsim.fitting.free import LIKELIHOOD
from dnfsim.fitting.likelihoods.base import Likelihood
from dnfsim.fitting.likelihoods.choices import Choices
from dnfsim.fitting.likelihoods.fixations import Fixations
from dnfsim.fitting.likelihoods.reaction_times import ReactionTimes
from dnfsim.fitting.likelihoods.reports import Reports
from dnfsim.fitting.likelihoods.time_courses import TimeCourses

_ITEMS, _TIMING = {"target", "non_target", "relative"}, {"rt_unit", "deadline"}
_KINDS = """Say what to fit:
  time courses     --time and --observe
  fixations        --time and --activation; for a long table, --picture and --looks
  choices          --response or --counts, with --activation or --probability
  reports          --report, with --activation or --position
  reaction times   --rt, --activation and --threshold; with --response, --report or neither"""


def likelihood_from(options: Mapping[str, Any], values: Mapping[str, Any]) -> Likelihood:
    """The one that the options describe, with these values by path."""
    given = {name for name, value in options.items() if value is not False and value not in (None, ())}
    activation, probability = (_signal(f"--{name}", options[name]) for name in ("activation", "probability"))

    def has(*needed: str, optional: Any = ()) -> bool:
        return given - set(optional) == set(needed)

    def reports() -> Reports:
        if isinstance(activation, Mapping):
            raise DnfsimError("A report is read from one signal. Write --activation NAME.")
        return Reports(
            options["report"],
            activation=activation,
            position=options["position"] and PeakPosition(options["position"]),
            target=options["target"],
            non_targets=options["non_target"],
            relative=options["relative"],
            sd=values.get(LIKELIHOOD + "sd"),
        )

    def timed(response: Any, crossing: Any) -> ReactionTimes:
        return ReactionTimes(
            response,
            options["rt"],
            activation=crossing,
            threshold=options["threshold"],
            unit=options["rt_unit"] or "ms",
            deadline=_number_or_column(options["deadline"]),
            withheld=tuple(filter(None, options["withheld"])) if options["withheld"] else None,
            otherwise=options["otherwise"],
            contaminant=values.get(LIKELIHOOD + "contaminant"),
        )

    found: Likelihood
    if has("time", "observe"):
        found = TimeCourses(options["time"], _by_label("--observe", options["observe"], "peak=max:u"))
    elif has("time", "activation", optional=["picture", "looks", "total", "since"]):
        columns = {name: options[name] for name in ("picture", "looks", "since")}
        found = Fixations(options["time"], activation, total=_number_or_column(options["total"]), **columns)
    elif has("rt", "activation", "threshold", optional=_TIMING | {"response", "withheld", "otherwise"}):
        found = timed(options["response"], activation)
    elif has("rt", "activation", "threshold", "report", optional=_TIMING | _ITEMS):
        found = timed(reports(), f"max:{activation}")
    elif has("report", "activation", optional=_ITEMS) or has("report", "position", optional=_ITEMS):
        found = reports()
    elif len(given) == 2 and given & {"response", "counts"} and given & {"activation", "probability"}:
        response = options["response"] or _by_label("--counts", options["counts"], "left=n_left")
        found = Choices(response, activation=activation, probability=probability)
    else:
        got = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(given)) or "none of them"
        raise DnfsimError(f"{_KINDS}\nGot {got}.")
    return paths.replace({LIKELIHOOD[:-1]: found}, values)[LIKELIHOOD[:-1]]


def _number_or_column(text: str | None) -> float | str | None:
    try:
        return text and float(text)
    except ValueError:
        return text


def _by_label(option: str, given: Sequence[str], example: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    found = {label.strip(): value.strip() for label, _, value in pairs if label.strip() and value.strip()}
    if len(found) != len(given):
        raise DnfsimError(f"{option} got {', '.join(given)}. Write it like {example}, once for each.")
    return found


def _signal(option: str, given: Sequence[str]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    return _by_label(option, given, "left=max:u") or None
