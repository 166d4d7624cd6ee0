"""The runs of a batch with their noise taken away."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax

from dnfsim.core import paths
from dnfsim.core.model import Flow, Moment, State, silencing
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.batch import Batch
from dnfsim.engine.steppers import Progress, Stepper, Watch


class _Drift(Flow):
    """As much of a flow as a stepper uses, without its additive noise, which then costs no draws."""

    flow: Flow

    def initial_state(self) -> State:
        return self.flow.initial_state()

    def derive(self, varied: frozenset[str]) -> Any:
        return self.flow.derive(varied)

    def rate(self, now: Moment) -> State:
        return self.flow.rate(now)

    def confine(self, state: State) -> State:
        return self.flow.confine(state)


class _Quiet(Stepper):
    """Any noise that is neither additive nor declared gets the same key at every step, and so stands still."""

    stepper: Stepper

    def advance(self, model: Any, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        model = _Drift(model) if isinstance(model, Flow) else model
        return self.stepper.advance(model, dataclasses.replace(now, step_key=now.run_key), end, before, watch)


def without_noise(batch: Batch, values: Mapping[str, Any]) -> tuple[Batch, dict[str, Any]]:
    """The batch, and one run's values by path."""
    model, protocol = paths.replace(batch.model, silencing(batch.model, batch.model.parameters())), batch.protocol
    if not isinstance(protocol.stepper, Adaptive):
        protocol = dataclasses.replace(protocol, stepper=_Quiet(protocol.stepper))
    return dataclasses.replace(batch, model=model, protocol=protocol), {**values, **silencing(model, values)}
