"""Two plain fields, for trying things out and for benchmarks."""

from dnfsim.core.axes import Axis
from dnfsim.core.connection import Connection
from dnfsim.core.network import Network
from dnfsim.fields.field import Field
from dnfsim.fields.inputs import GaussInput
from dnfsim.fields.kernels import MexicanHat


def ring() -> Network:
    """A circular field of 101 sites with two inputs."""
    x = Axis("x", 101, circular=True)
    return Network(
        parts={
            "left": GaussInput((x,), position=29.0, width=5.0, amplitude=6.0),
            "right": GaussInput((x,), position=69.0, width=5.0, amplitude=5.5),
            "u": Field((x,), tau=20.0, kernel=MexicanHat(15.0, 4.0, 10.0, 10.0, global_inhibition=0.1)),
        },
        connections={"from left": Connection("left", "u"), "from right": Connection("right", "u")},
    )


def sheet() -> Network:
    """A circular field of 101 x 101 sites with one input."""
    axes = Axis("y", 101, circular=True), Axis("x", 101, circular=True)
    return Network(
        parts={
            "spot": GaussInput(axes, position=(50.0, 50.0), width=5.0, amplitude=6.0),
            "u": Field(axes, tau=20.0, kernel=MexicanHat(15.0, 4.0, 10.0, 10.0, global_inhibition=0.005)),
        },
        connections={"from spot": Connection("spot", "u")},
    )
