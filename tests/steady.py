"""Models whose steady states have closed forms."""

import dnfsim as dnf


def node(drive):
    return dnf.Network({"s": dnf.Boost(drive), "u": dnf.Node(self_excitation=6)}, {"c": dnf.Connection("s", "u")})


def delayed_node(delay):
    """`10 du/dt = -u + 1 - 2 u(t - delay)`."""
    return dnf.Network({"u": dnf.Node(resting_level=1)}, {"c": dnf.Connection("u/state", "u", -2, delay=delay)})


def oscillator(slow):
    """Two fields that rest at 0, where each sigmoid's slope is 1. A uniform mode has `[[1, -2], [4, -1]] / tau`."""
    x = dnf.Axis("x", 12, circular=True)
    return dnf.Network(
        {
            "u": dnf.Field(x, resting_level=0, kernel=dnf.GaussKernel(2, 2)),
            "v": dnf.Field(x, tau=slow, resting_level=-2),
        },
        {"up": dnf.Connection("u", "v", 4, kernel=dnf.GaussKernel(2)), "down": dnf.Connection("v", "u", -2)},
    )


def bump(sites, beta):
    """Amari's field, in which a brief cue leaves a bump."""
    x = dnf.Axis("x", sites, circular=True, bounds=(0, 12))
    field = dnf.Field(x, resting_level=-1.5, beta=beta, kernel=dnf.MexicanHat(12, 0.6, 12, 1.5))
    return dnf.Network({"cue": dnf.GaussInput(x, 6, 0.7, 5, offset=50), "u": field}, {"c": dnf.Connection("cue", "u")})
