"""The linking rule against its formula, in every form of table."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dnfsim as dnf

PICTURES, RATES, TIMES = ["target", "cohort", "other"], np.array([0.1, 0.05, 0.0]), np.arange(0, 200, 20)
RULE = {"onset": 1, "lag": 20, "time_scale": 20, "temperature": 0.4, "early": 0.3, "early_time": 50, "lapse": 0.1}


class Ramps(dnf.DiscreteModel):
    def initial_state(self):
        return {"a": jnp.zeros(3)}

    def signals(self):
        return {"a": (dnf.Categories("picture", PICTURES),)}

    def step(self, now):
        return {"a": now.state["a"] + RATES}


HEARD = (TIMES / 20 / 10)[:, None]
LOOKING = HEARD + (1 - HEARD) * 0.3 * (1 - np.exp(-TIMES[:, None] / 50))
EXACT = 0.9 * LOOKING * special.softmax(np.outer(TIMES / 20, RATES) / 0.4, axis=1) + 0.1 / 3
COUNTS = np.array([np.random.default_rng(0).multinomial(30, [*row, 1 - row.sum()]) for row in EXACT])
WIDE = pd.DataFrame(COUNTS[:, :3], columns=PICTURES).assign(ms=TIMES)
LONG = WIDE.melt("ms", var_name="what", value_name="n")


def fitted(table, free=None, **options):
    return dnf.fit(Ramps(), dnf.Trials(table, dnf.Fixations("ms", "a", **RULE | options), 10), free)


def test_every_form_of_table_has_the_formulas_loss():
    multinomial = -(COUNTS * np.log(np.column_stack([EXACT, 1 - EXACT.sum(1)]))).sum()
    binomial = -(COUNTS[:, :3] * np.log(EXACT) + (30 - COUNTS[:, :3]) * np.log(1 - EXACT)).sum()
    samples = {"ms": 500 + np.repeat(TIMES, 30), "word": 500, "what": np.repeat([*PICTURES, ""] * 10, COUNTS.ravel())}
    shares, long = LONG.assign(n=LONG["n"] / 30), {"picture": "what", "looks": "n"}
    assert fitted(WIDE, total=30).loss == pytest.approx(multinomial, rel=1e-4)
    assert fitted(samples, picture="what", since="word").loss == pytest.approx(multinomial, rel=1e-4)
    assert fitted(LONG, total=30, **long).loss == pytest.approx(binomial, rel=1e-4)
    assert fitted(shares, total=30, **long).loss == pytest.approx(binomial, rel=1e-4)
    assert fitted(shares, **long).loss == pytest.approx(np.mean((COUNTS[:, :3] / 30 - EXACT) ** 2), rel=1e-4)
    with pytest.raises(dnf.DataError, match="with the number of trials as total="):
        fitted(WIDE)


def test_errors_allow_for_looks_that_are_counted_many_times():
    rng = np.random.default_rng(1)
    table = LONG.assign(n=stats.binom.rvs(30, EXACT.T.ravel(), random_state=rng))
    once, often = (
        fitted(
            table.assign(n=times * table["n"]),
            {"likelihood.lapse": (0, 1)},
            picture="what",
            looks="n",
            total=30 * times,
        )
        for times in (1, 25)
    )
    assert often.standard_errors["likelihood.lapse"] == pytest.approx(once.standard_errors["likelihood.lapse"], rel=0.4)


def test_errors_do_not_depend_on_jitter_in_the_times():
    rng, times = np.random.default_rng(2), np.tile(TIMES, 20)
    seen = np.repeat(rng.choice([*PICTURES, ""], 40), 5)
    exact, jittered = (
        fitted({"ms": own, "what": seen}, {"likelihood.lapse": (0, 1)}, picture="what").standard_errors
        for own in (times, times + rng.uniform(0, 0.01, 200))
    )
    assert jittered == pytest.approx(exact, rel=0.02)
