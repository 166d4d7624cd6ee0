"""A solver that goes straight to the steady state, so that sweeps and fits can have it."""

import jax
import jax.numpy as jnp

from dnfsim.core.errors import ModelError
from dnfsim.core.model import Flow, Moment
from dnfsim.core.rows import arranged, by_name, rows_of
from dnfsim.engine.adaptive import Adaptive
from dnfsim.engine.roots import find_root
from dnfsim.engine.steppers import Progress, Watch


class Steady(Adaptive):
    """It fails where the model does not settle, even if there is an unstable steady state."""

    def advance(self, model: Flow, now: Moment, end: jax.Array, before: Progress, watch: Watch) -> Progress:
        for path in model.delays():
            raise ModelError(f"The solver 'steady' cannot tell whether {path} lets it settle. Use steady_state.")
        inside = end - 1e-6 * jnp.maximum(end - now.time, jnp.abs(end))  # a jump at the end is not ours
        root = find_root(model, by_name(now.state), now.time, jax.lax.stop_gradient(inside), ())
        state = arranged(rows_of(root.equations.frame.arrays(root.vector)), now.state)
        return before._replace(state=state, solved=before.solved & root.found & root.settled)
