"""Each mistake names the part, what was wrong, and what to try."""

import numpy as np
import pytest

import dnfsim as dnf
from tests.models import Autoregression, X, chain, runaway, small_field

Y = dnf.Axis("y", 5)


def linked(target="u", source="s", **options):
    return dnf.Network(
        {"s": dnf.Field(X), "u": dnf.Field(X), "v": dnf.Field(Y)}, {"link": dnf.Connection(source, target, **options)}
    )


def fit_peak(free, **options):
    return dnf.fit(small_field(), dnf.Observations({"max:u": 1.0}, 5, **options), free)


MISTAKES = [
    (lambda: small_field().set({"u.kernel.exitation": 1}), "'u.kernel.exitation'.*Did you mean 'u.kernel.excitation'"),
    (lambda: dnf.sweep(small_field(), {"u.resting": [1]}, 5), "Did you mean 'u.resting_level'"),
    (lambda: fit_peak({"U.tau": (1, 20)}), "Did you mean 'u.tau'"),
    (lambda: small_field().set({"u.tau[2]": 1}), r"no element 'u.tau\[2\]'"),
    (lambda: small_field().set({"u.tau": [1, 2]}), "u.tau takes one number.*use sweep"),
    (lambda: small_field().set({"u.tau": "fast"}), "u.*tau takes numbers.*'fast'"),
    (lambda: small_field(tau=-1), "u.tau is -1.*more than 0"),
    (lambda: small_field(tau=0), "u.tau is 0.*more than 0"),
    (lambda: small_field(tau=None), "Field 'u'"),
    (lambda: small_field(resting_level=np.nan), "u.resting_level is nan.*finite"),
    (lambda: small_field(kernel=dnf.GaussKernel(-2)), "u.kernel.width is -2.*0 or more"),
    (lambda: small_field().set({"cue.width": -1}), "cue.width is -1"),
    (lambda: dnf.sweep(small_field(), {"cue.width": [1, -3]}, 5), "cue.width is -3"),
    (lambda: fit_peak({"cue.width": (-1, 5)}), "reach too far.*cue.width is -1"),
    (lambda: dnf.simulate(small_field(tau=0.02), 5), "dt=1 is too large for u.tau = 0.02.*Try dt=0.002"),
    (lambda: dnf.sweep(small_field(), {"u.tau": [5, 0.5]}, 5), "too large for u.tau = 0.5"),
    (lambda: fit_peak({"u.tau": (0.1, 20)}), "too large for u.tau = 0.1"),
    (lambda: linked("v"), "Connection 'link'.*x .31 sites.*y .5 sites.*no axis in common.*sum_over"),
    (
        lambda: chain(s=dnf.Field(X), u=dnf.Field(dnf.Axis("x", 31))),
        "Field 'u'.*differs from x .31 sites, ring. in 's'",
    ),
    (lambda: chain(u=dnf.Field([X, X])), "Field 'u'.*'x' is named twice"),
    (lambda: dnf.Network([("u", dnf.Node()), ("u", dnf.Node())]), "'u' is used twice"),
    (lambda: dnf.Network({"u": dnf.Node()}, {"u": dnf.Connection("u", "u")}), "'u' is used twice"),
    (lambda: dnf.Network({"a.b": dnf.Node()}), "'a.b' cannot be a name"),
    (lambda: dnf.Network([dnf.Node()]), "needs a name"),
    (lambda: linked("uu"), "Connection 'link'.*target 'uu' is not a part. Did you mean 'u'"),
    (lambda: linked(source="s/outptu"), "Connection 'link'.*Did you mean 's/output'"),
    (lambda: linked(gate="v"), "Connection 'link'.*gate 'v'.*fits neither"),
    (lambda: linked("v", weights=np.ones((5, 31))), r"Connection 'link'.*shape \(5, 31\).*needs \(31, 5\)"),
    (lambda: chain(u=dnf.Node(), s=dnf.Boost()), "Connection 'u to s'.*target 's' has no 'input'"),
    (lambda: small_field(resting_level=np.zeros(4)), r"Field 'u'.*shape \(4,\).*needs \(31,\)"),
    (lambda: small_field(kernel=dnf.GaussKernel(1, over="z")), "Field 'u'.*no axis 'z'"),
    (lambda: small_field(kernel=dnf.GaussKernel([1, 2])), "Field 'u'.*one for each axis"),
    (lambda: small_field(kernel=dnf.FreeKernel([1, 2])), "Field 'u'.*odd length"),
    (lambda: small_field(noise=0.5), r"Field 'u'.*Noise\(strength\)"),
    (lambda: small_field(output_function="sigmod"), "Field 'u'.*Did you mean 'sigmoid'"),
    (lambda: chain(s=dnf.ArrayInput(X, np.ones((4, 31)))), "ArrayInput 's'.*frame_duration"),
    (lambda: chain(s=dnf.GaussInput([X, Y], [1, 2, 3], 1)), "GaussInput 's'.*position"),
    (lambda: chain(r=dnf.PlaceToRate(X)), "PlaceToRate 'r'.*PeakPosition"),
    (
        lambda: chain(t=dnf.TransformField([X, dnf.Axis("z", 5, bounds=(0, 1))], result=Y)),
        "TransformField 't'.*same spacing",
    ),
    (
        lambda: dnf.Network({"r": dnf.PlaceToRate(Y)}, {"loop": dnf.Connection("r", "r")}),
        "depends on itself with no state between.*loop.*Put a Field",
    ),
    (lambda: small_field(kernel=dnf.GaussKernel(3, 5, -0.5)), "u.kernel.global_inhibition is -0.5"),
    (lambda: dnf.simulate(small_field(), 5, measure={"p": dnf.PeakPosition("u/output")}), "Give a threshold"),
    (lambda: dnf.simulate(small_field(), 5, measure={"p": dnf.ThresholdTime("max:u/output")}), "Give a threshold"),
    (lambda: dnf.simulate(small_field(), 5, measure={"p": lambda view: np.tanh(view["u"])}), "Use jnp.where"),
    (lambda: dnf.plot.activation_map(np.ones((2, 2))), "to_xarray"),
    (lambda: fit_peak(["u.tau"]), "Give bounds by path"),
    (lambda: chain(u=dnf.Field([dnf.Axis(name, 10**6) for name in "ab"])), "GB.*'u'"),
    (lambda: dnf.Axis("x", 0), "Axis 'x'.*1 or more"),
    (lambda: dnf.Axis("x", 5, bounds=(2, 1)), "Axis 'x'.*low < high"),
    (lambda: dnf.simulate(dnf.Node(), 5), "Put it in a Network"),
    (lambda: dnf.simulate(small_field(), -5), "duration is -5"),
    (lambda: dnf.simulate(small_field(), 5, dt=2), "5 is not a whole number of steps of dt=2"),
    (lambda: dnf.simulate(small_field(), 1e12), "the most is"),
    (lambda: dnf.simulate(small_field(), 5, times=[6]), "between 0 and the duration"),
    (lambda: dnf.simulate(small_field(), 5, times=[1.5]), "1.5 is not a whole number of steps"),
    (lambda: dnf.simulate(small_field(), 5, record="u/outpt"), "Did you mean 'u/output'"),
    (lambda: dnf.simulate(small_field(), 5, measure="maxx:u"), "Did you mean 'max'"),
    (lambda: dnf.simulate(small_field(), 5, record={"t": dnf.ThresholdTime("u")}), "belong in measure="),
    (lambda: dnf.simulate(small_field(), 5, solver="tsit"), "Did you mean 'tsit5'"),
    (lambda: dnf.simulate(small_field(noise=dnf.Noise(1)), 5, solver="tsit5"), "'u': it has noise.*'euler'"),
    (lambda: dnf.simulate(Autoregression(), 5, solver="heun"), "defines its own step"),
    (lambda: dnf.simulate(small_field(), 5, start=dnf.Snapshot({"u": np.ones(3)})), r"'u' with shape \(3,\)"),
    (lambda: dnf.simulate(small_field(), 5)["cue"], "'cue' was not recorded"),
    (lambda: dnf.sweep(small_field(), {"u.tau": 5}, 5), "u.tau needs a list"),
    (lambda: dnf.sweep(small_field(), {}, 5, conditions={"u.tau": [5], "u.beta": [1, 2]}), "the lengths are"),
    (lambda: dnf.sweep(small_field(), {}, 5, repeats=0), "repeats is 0"),
    (lambda: dnf.sweep(small_field(), {}, 10_000, repeats=10**9, record="u"), "GB.*keep less"),
    (lambda: fit_peak({"u.tau": (30, 2)}), "low < high"),
    (lambda: fit_peak({"u.tau": (2, 30)}, times=[1, 2]), r"'max:u' have shape \(\).*\(2,\)"),
    (
        lambda: dnf.fit(runaway().set({"u.self_excitation": 9}), dnf.Observations({"u": 1}, 99), {"u.tau": (1, 5)}),
        "not finite at any start",
    ),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES, ids=[message[:40] for _, message in MISTAKES])
def test_mistake(mistake, message):
    with pytest.raises(dnf.DnfsimError, match=message):
        mistake()
