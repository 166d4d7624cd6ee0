"""Massaro's models of how several sources of information, such as sound and sight, make one response."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from dnfsim.core.axes import Axes, Categories
from dnfsim.core.connection import Connection
from dnfsim.core.errors import ModelError, blame
from dnfsim.core.network import Network
from dnfsim.core.parameters import Parameter, parameter
from dnfsim.core.part import Part, PartMoment
from dnfsim.fields.field import Field
from dnfsim.pools.bayesian import BayesianPool, safe_log
from dnfsim.pools.response import Share

ResponseLabels = Sequence[str] | Mapping[str, str]


class Source(Part):
    """The support, from 0 to 1, that one source gives each response. `log` and `log_odds` are outputs too.

    Args:
        axes: The responses.
        supports: A value for each level of the source, or for each level and response.
        signs: With one value `v` a level: for each response, `+` if its support is `v`, and `-` if it is `1 - v`.
        level: The level that is shown, counted from 1. At 0 the source is absent, and every support is 0.5.
    """

    supports: Parameter = parameter(kind="probability")
    signs: str = eqx.field(static=True, default="")
    level: Parameter = parameter(1.0, "non-negative", counts="supports")

    def ports(self) -> dict[str, Axes]:
        return {}

    def outputs(self) -> dict[str, Axes]:
        return dict.fromkeys(("output", "log", "log_odds"), self.axes)

    def derive(self, varied: frozenset[str]) -> jax.Array:
        supports = jnp.asarray(self.supports)
        if supports.ndim == 1:
            supports = jnp.where(np.array(list(self.signs)) == "+", supports[:, None], 1 - supports[:, None])
        if supports.shape[1:] != self.shape:
            raise ModelError(f"it needs a support for each level, or for each level and {self.shape[0]} responses.")
        levels = jnp.concatenate([jnp.full((1, *self.shape), 0.5), supports])
        return levels.at[jnp.round(self.level).astype(int)].get(mode="fill")  # NaN for a traced level too high

    def output(self, now: PartMoment) -> jax.Array:
        return now.derived

    def log(self, now: PartMoment) -> jax.Array:
        """The logarithm of the support."""
        return safe_log(now.derived) + 0 * now.derived  # keeps a NaN

    def log_odds(self, now: PartMoment) -> jax.Array:
        """The logit of the support."""
        return self.log(now) - safe_log(1 - now.derived)


def sources(supports: Mapping[str, Any], responses: ResponseLabels) -> tuple[Categories, dict[str, Part]]:
    """The axis of responses, and a `Source` for each entry of `supports`. The arguments are those of `flmp`."""
    axis = Categories("alternative", responses)
    if not isinstance(responses, Mapping):
        responses = {label: sign * len(supports) for label, sign in zip(responses, "-+", strict=False)}
    parts: dict[str, Part] = {}
    for number, (name, values) in enumerate(supports.items()):
        signs = "".join(own[number : number + 1] for own in responses.values())
        if np.ndim(values) == 1 and (len(signs) != axis.size or set(signs) - set("+-")):
            raise ModelError("Give each response a + or - for each source, such as {'ma': '+-', 'mi': '--', ...}.")
        with blame(name, "Source"):
            parts[name] = Source((axis,), values, signs)
    return axis, parts


def flmp(supports: Mapping[str, Any], responses: ResponseLabels) -> Network:
    """The fuzzy logical model of perception: supports multiply, and are normalised over the responses.

    After one cycle, `response` holds the probabilities. `NAME.level` chooses what a source shows: see `Source`.

    Args:
        supports: For each source, by name, a support for each of its levels; or for each level and response.
        responses: Two labels, of which a high support favours the second. Or for any number, a dict from labels
            to a sign for each source: `{"high i": "++", "high u": "+-", "low i": "-+", "low u": "--"}`.
    """
    axis, parts = sources(supports, responses)
    links = {f"from {name}": Connection(f"{name}/log", "response") for name in parts}
    return Network(parts | {"response": BayesianPool((axis,))}, links)


def two_layer_network(supports: Mapping[str, Any], responses: ResponseLabels) -> Network:
    """Massaro's connectionist model: inputs add through weights of +1 and -1 into sigmoid units.

    A source's input is the logit of its support, and `response` is each unit's share of the activity after one
    cycle. With two responses that equals `flmp`, whose arguments it takes. With four, none gets more than 0.5.
    """
    axis, parts = sources(supports, responses)
    links = {f"from {name}": Connection(f"{name}/log_odds", "units") for name in parts}
    parts |= {"units": Field((axis,), tau=1.0, resting_level=0.0, beta=1.0), "response": Share((axis,))}
    return Network(parts, links | {"decision": Connection("units", "response")})
