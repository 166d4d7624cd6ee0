import numpy as np
import pytest

import dnfsim as dnf
from tests.models import at_start, chain, leaky_node

HUE = dnf.Axis("hue", 90, circular=True, bounds=(-180, 180), unit="deg")
LINE = dnf.Axis("x", 41, bounds=(0, 10))


def peak(part, **options):
    return dnf.simulate(chain(s=part), 0, measure={"at": dnf.PeakPosition("s", **options)})["at"]


def test_peak_position_is_right_all_round_a_ring():
    positions = np.array([-180, -179.3, 179.1, 0.0, *np.random.default_rng(0).uniform(-180, 180, 30)])
    found = dnf.sweep(
        chain(s=dnf.GaussInput(HUE, 0, 15)), {"s.position": positions}, 0, measure={"at": dnf.PeakPosition("s")}
    )
    assert np.abs((found["at"] - positions + 180) % 360 - 180).max() < 0.1
    assert ((found["at"] >= -180) & (found["at"] < 180)).all()


def test_peak_position_ignores_a_second_peak_and_centres_a_plateau():
    bumps = np.exp(-2 * (LINE.sites - 2.6) ** 2) + 0.9 * np.exp(-2 * (LINE.sites - 8) ** 2)
    assert peak(dnf.ArrayInput(LINE, bumps)) == pytest.approx(2.6, abs=0.02)
    assert peak(dnf.ArrayInput(LINE, (LINE.sites > 3) & (LINE.sites < 7)), threshold=0.5) == pytest.approx(5)
    assert np.isnan(peak(dnf.ArrayInput(LINE, bumps - 2)))


def test_peak_position_in_several_dimensions():
    spot = dnf.GaussInput([HUE, LINE], (170, 3.3), (20, 1))
    assert (peak(spot, axis="hue"), peak(spot, axis=LINE)) == pytest.approx((170, 3.3), abs=0.03)
    copies = dnf.GaussInput([LINE, dnf.Axis("n", 2)], [3.3, 7.0], 1.0, over="x")
    np.testing.assert_allclose(peak(copies, keep="n"), [3.3, 7.0], atol=0.02)


def test_place_to_rate_tells_a_low_peak_from_none():
    model = chain(s=dnf.GaussInput(LINE, 0.0, 0.0), rate=dnf.PlaceToRate(LINE))
    assert at_start(model, "rate") == 1
    assert at_start(model.set({"s.position": 7.3, "s.width": 0.5, "s.amplitude": 3}), "rate") == pytest.approx(1.73)
    assert at_start(model.set({"s.amplitude": 0}), "rate") == 0


def test_threshold_time_is_the_first_crossing_or_nan():
    measure = {"rt": dnf.ThresholdTime("u"), "at once": dnf.ThresholdTime("u", -6)}
    result = dnf.sweep(
        leaky_node(onset=3, offset=30), {"s.amplitude": [4, 8, 20]}, 60, dt=0.25, solver="heun", measure=measure
    )
    np.testing.assert_allclose(result["rt"], [np.nan, 3 + 10 * np.log(8 / 3), 3 + 10 * np.log(20 / 15)], atol=3e-3)
    assert (result["at once"] == 0).all()
    assert (result["status"] == "ok").all()
