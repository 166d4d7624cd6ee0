"""Fields against what Amari (1977) derived, and against cosivina's values for the two workloads."""

import numpy as np
import pytest
from scipy import optimize, special

import dnfsim as dnf
from dnfsim.models import standard
from tests.models import chain

LINE = dnf.Axis("x", 1201, bounds=(-15, 15))
EXCITATION, NEAR, INHIBITION, FAR = 6.0, 1.0, 5.0, 2.5


def integral_of_kernel(a):
    return (EXCITATION * special.erf(a / NEAR / 2**0.5) - INHIBITION * special.erf(a / FAR / 2**0.5)) / 2


def width_reached(start_width, h):
    kernel = dnf.MexicanHat(EXCITATION, NEAR, INHIBITION, FAR)
    model = dnf.Network({"u": dnf.Field(LINE, tau=1.0, resting_level=h, beta=80.0, kernel=kernel)})
    start = dnf.Snapshot({"u": np.where(np.abs(LINE.sites) < start_width / 2, 0.5, -0.5)})
    return float(dnf.simulate(model, 60, dt=0.1, start=start, measure="sum:u/output")["sum:u/output"]) * LINE.spacing


@pytest.mark.parametrize("h", [-0.9, -1.1])
def test_a_bump_stands_where_the_kernels_integral_cancels_h_and_only_the_wide_one_is_stable(h):
    top = optimize.minimize_scalar(lambda a: -integral_of_kernel(a), bounds=(0, 5)).x
    narrow, wide = (optimize.brentq(lambda a: integral_of_kernel(a) + h, *span) for span in ((0, top), (top, 10)))
    assert width_reached(wide * 1.3, h) == pytest.approx(wide, abs=0.03)
    assert width_reached(narrow * 1.25, h) == pytest.approx(wide, abs=0.03)
    assert width_reached(narrow * 0.75, h) < 1e-6


def test_no_bump_stands_below_the_largest_integral():
    assert width_reached(1.5, -integral_of_kernel(np.linspace(0, 5, 500)).max() - 0.05) < 1e-6


def up_and_down(part, levels, pattern, hold):
    ramp = np.multiply.outer(np.concatenate([levels, levels[::-1]]), pattern)
    model = chain(s=dnf.ArrayInput(part.axes, ramp, frame_duration=hold), u=part)
    peak = dnf.simulate(model, hold * len(ramp), record="max:u", times=hold * np.arange(1, len(ramp) + 1))["max:u"]
    on = np.asarray(peak > 0).reshape(2, -1)
    return levels[on[0]].min(), levels[on[1, ::-1]].min()


def test_a_node_switches_at_its_two_saddle_nodes():
    h, beta, c = -5.0, 4.0, 3.0
    g = (1 + np.array([-1, 1]) * np.sqrt(1 - 4 / (beta * c))) / 2  # where c g'(u) = 1
    expected = special.logit(g) / beta - h - c * g
    node = dnf.Node(tau=2.0, resting_level=h, beta=beta, self_excitation=c)
    np.testing.assert_allclose(up_and_down(node, np.arange(2, 5, 0.01), 1.0, 200), expected, atol=0.012)


def test_detection_shows_hysteresis_only_with_a_kernel():
    x, levels = dnf.Axis("x", 61), np.arange(0.05, 8, 0.1)
    bump = np.exp(-0.5 * ((x.sites - 30) / 4) ** 2)
    on, off = up_and_down(dnf.Field(x, tau=2.0, kernel=dnf.MexicanHat(12, 3, 10, 8)), levels, bump, 100)
    assert off < on - 1
    assert up_and_down(dnf.Field(x, tau=2.0), levels, bump, 100) == pytest.approx((5.05, 5.05))


@pytest.mark.parametrize(
    ("left", "inhibition", "peaks"), [(6.2, 0.9, [True, False]), (5.8, 0.9, [False, True]), (6.2, 0.0, [True, True])]
)
def test_global_inhibition_selects_the_stronger_input(left, inhibition, peaks):
    model = standard.ring().set({"left.amplitude": left, "right.amplitude": 6.0, "u.kernel.inhibition": 0.0})
    u = dnf.simulate(model.set({"u.kernel.global_inhibition": inhibition}), 1500, measure="u")["u"]
    assert [u[29] > 0, u[69] > 0] == peaks


def test_ring_workload_matches_cosivina(x64):
    u = dnf.simulate(standard.ring(), 500, measure="u")["u"]
    assert u.dtype == np.float64
    assert (float(u.max()), float(u.sum())) == pytest.approx((7.110636537207, -471.725157568), abs=1e-8)


def test_sheet_workload_matches_cosivina(x64):
    axes = [dnf.Axis(name, 101, circular=True) for name in "yx"]
    model = chain(
        spot=dnf.GaussInput(axes, position=(50, 50), width=5.0, amplitude=6.0),
        u=dnf.Field(axes, tau=20.0, kernel=dnf.MexicanHat(15, 4, 10, 10, 0.005)),
    )
    u = dnf.simulate(model, 500, measure="u")["u"]
    # cosivina cuts the excitation off at five widths, which leaves out 3e-7 of it on each axis.
    assert (float(u.max()), float(u.sum())) == pytest.approx((10.075428761154, -58237.657794), rel=2e-6)


def test_finer_sites_in_physical_units_give_the_same_field():
    def height(size):
        f = dnf.Axis("f", size, bounds=(200, 1000), unit="Hz")
        kernel = dnf.MexicanHat(12, 30, 6, 80, global_inhibition=0.01)
        model = chain(s=dnf.GaussInput(f, position=600, width=40, amplitude=6), u=dnf.Field(f, beta=1.0, kernel=kernel))
        return float(dnf.simulate(model, 200, measure="max:u")["max:u"])

    assert height(161) == pytest.approx(height(321), abs=1e-3)
    assert height(161) > 2
