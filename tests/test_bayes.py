"""The Bayesian models against enumeration."""

import collections
import itertools

import jax
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import dnfsim as dnf
from dnfsim.datasets.font import DETECTORS, FONT
from tests.models import assert_gradients_match

pytestmark = pytest.mark.usefixtures("quick_xla")

SYMBOLS = "-atk"
WORDS = dnf.Lexicon(["kat", "tak", "at", "a", "taka", "kak"], [9, 2, 5, 20, 1, 0])
PRIOR = np.array([9, 2, 5, 20, 1, 1]) / 38
EVIDENCE = np.random.default_rng(0).normal(0, 2, (3, 4))


def enumerate_strings(evidence, spellings, prior, accuracy):
    """The posteriors of the words and of each position's symbol, from every string that there is."""
    count = evidence.shape[1]
    strings = np.array(list(itertools.product(range(count), repeat=len(evidence))))
    with np.errstate(divide="ignore"):
        said = np.log(np.where(strings[:, None] == spellings, accuracy, (1 - accuracy) / (count - 1))).sum(-1)
    joint = softmax(np.log(prior) + said + evidence[np.arange(len(evidence)), strings].sum(-1)[:, None])
    return joint.sum(0), np.array([np.bincount(column, joint.sum(1)) for column in strings.T])


def spoken_truth(evidence, accuracy):
    spellings = [[SYMBOLS.index(p) for p in f"{word}---"[:3]] for word in WORDS.words]
    return enumerate_strings(evidence, np.array(spellings), PRIOR, accuracy)


def test_spoken_models_equal_enumeration(x64):
    words, phonemes = spoken_truth(EVIDENCE, 0.7)
    interactive = dnf.simulate(dnf.multinomial_phonemes(WORDS, EVIDENCE, symbols=SYMBOLS, accuracy=0.7), 4)
    merge = dnf.simulate(dnf.merge_b(WORDS, EVIDENCE, symbols=SYMBOLS, accuracy=0.7), 4)
    ideal = dnf.simulate(dnf.ideal_observer(WORDS, EVIDENCE, symbols=SYMBOLS), 4)
    for result, truth in [
        (interactive["word"][2:], words),
        (interactive["phoneme"][2:], phonemes),
        (merge["decision"][3:], phonemes),
        (merge["phoneme"][1:], softmax(EVIDENCE, 1)),
        (ideal["word"][2:], spoken_truth(EVIDENCE, 1.0)[0]),
    ]:
        np.testing.assert_allclose(result, np.broadcast_to(truth, result.shape), rtol=0, atol=1e-10)


def test_letters_equal_enumeration(x64):
    words = ["ok", "or", "on", "ax"]
    detectors, font = np.array([DETECTORS[c] for c in "O*"]), np.array([DETECTORS[c] for c in FONT])
    evidence = np.einsum("jsv,lsv->jl", detectors, np.log(np.where(font, 0.8, 0.2)))
    spellings = np.array([[ord(c) - ord("a") for c in word] for word in words])
    truth = enumerate_strings(evidence, spellings, np.array([1, 4, 2, 3]), 0.9)
    run = dnf.simulate(dnf.multinomial_letters("O*", dnf.Lexicon(words, [1, 4, 2, 3])), 2, measure=["word", "letter"])
    np.testing.assert_allclose(run["word"], truth[0], rtol=0, atol=1e-10)
    np.testing.assert_allclose(run["letter"], truth[1], rtol=0, atol=1e-10)


def test_leaving_its_own_contribution_in_counts_evidence_twice(shared, x64):
    model = dnf.multinomial_letters("WOR*", dnf.read_lexicon(shared / "reference/ia/WORD.LIS"))
    result = dnf.sweep(model.set({"word.prior_weight": 3}), {"word.correction": [1, 0]}, 2, measure="letter")
    np.testing.assert_allclose(result["letter"].sel(position=3, symbol="K"), [0.932553, 0.986707], atol=1e-6)


@pytest.mark.parametrize("solver", ["heun", "tsit5"])
def test_continuous_time_settles_to_the_posterior(solver):
    model = dnf.multinomial_phonemes(WORDS, EVIDENCE, symbols=SYMBOLS).set({"word.tau": 2})
    run = dnf.simulate(model, 40, dt=0.5, solver=solver, record="phoneme", times=[1, 40])
    early, late = abs(np.asarray(run["phoneme"]) - spoken_truth(EVIDENCE, 0.9)[1]).max((1, 2))
    assert late < 1e-4 < 0.01 < early


def test_the_sampler_converges_to_the_exact_version():
    network = dnf.multinomial_phonemes(WORDS, EVIDENCE / 2, symbols=SYMBOLS, accuracy=0.6)
    chains = dnf.sweep(dnf.GibbsSampler(network), {}, 120, record=["word", "phoneme"], repeats=500)
    first, settled = chains["phoneme"].sel(time=1), chains.sel(time=slice(20, None))
    np.testing.assert_allclose(first.mean("repeat"), softmax(EVIDENCE / 2, 1), atol=0.07)
    for name, truth in zip(["word", "phoneme"], spoken_truth(EVIDENCE / 2, 0.6), strict=True):
        np.testing.assert_allclose(settled[name].mean(["repeat", "time"]), truth, atol=0.012)
    assert (settled["phoneme"].sum("symbol") == 1).all()


def test_the_sampler_reads_letters():
    network = dnf.multinomial_letters("O*", dnf.Lexicon(["ok", "or", "ax"], [1, 4, 3])).set(
        {"word.weights.accuracy": 0.5}
    )
    chains = dnf.sweep(dnf.GibbsSampler(network), {}, 60, measure="letter", repeats=3000)
    np.testing.assert_allclose(chains["letter"].mean("repeat"), dnf.simulate(network, 2)["letter"][-1], atol=0.03)


@pytest.mark.parametrize("accuracy", [0.9, 1.0])
@pytest.mark.parametrize("scale", [1e2, 1e6])
def test_extreme_evidence_survives_float32(accuracy, scale):
    evidence = np.array([[-np.inf, -scale, 0, 1], [-scale, 0, -scale, -2 * scale], [-scale, -scale, 0.5, 0]]) - scale
    model = dnf.multinomial_phonemes(WORDS, evidence, symbols=SYMBOLS, accuracy=accuracy)
    run = dnf.simulate(model, 3, measure=["word", "phoneme"])
    assert run.ok
    for name, truth in zip(["word", "phoneme"], spoken_truth(evidence, accuracy), strict=True):
        np.testing.assert_allclose(run[name], truth, atol=1e-5)
    slope = jax.grad(lambda gain: dnf.simulate(model.set({"evidence.amplitude": gain}), 3)["phoneme"][-1, 0, 3])(1.0)
    assert np.isfinite(slope)


def paths(evidence, finished, unknown, vowelless):
    """The weight of every path, as a tuple of (word, start). Dummies are spelt out, phoneme by phoneme."""
    heard, found = len(evidence), collections.Counter()

    def extend(path, start, weight):
        if start >= heard:
            found[path] += weight * (start == heard or not finished)
            return
        options = [(word, word, prior) for word, prior in zip(WORDS.words, PRIOR, strict=True)]
        for length in range(1, heard - start + 1):
            for string in map("".join, itertools.product(SYMBOLS, repeat=length)):
                prior = unknown / 8**length
                options.append(("?" * length, string, prior * (1 if "a" in string else vowelless)))
                if length == heard - start:  # all the longer dummies that begin like this
                    options.append(("?" * (length + 1), string, prior))
        totals = collections.Counter()
        for word, string, prior in options:
            likelihood = sum(row[SYMBOLS.index(p)] for row, p in zip(evidence[start:], string, strict=False))
            totals[word] += prior * np.exp(likelihood)
        for word, total in totals.items():
            extend((*path, (word, start)), start + len(word), weight * total)

    extend((), 0, 1.0)
    return {path: weight / found.total() for path, weight in found.items()}


@pytest.mark.parametrize("unknown", [0.0, 0.3])
def test_shortlist_b_equals_enumeration(unknown, x64):
    evidence = np.random.default_rng(1).normal(0, 1.5, (5, 2, 4))
    model = dnf.shortlist_b(WORDS, evidence, symbols=SYMBOLS, unknown=unknown, vowelless=0.1)
    run = dnf.simulate(model, model.cycles)
    for step in (1, 4, 7, 10, 11):
        so_far = [evidence[s, min(step - 1 - 2 * s, 1)] for s in range(5) if 2 * s < step]
        every, truth = paths(so_far, step == 11, unknown, 0.1), np.zeros((7, 5))
        for path, probability in every.items():
            for word, start in path:
                truth[WORDS.index(word) if word in WORDS else 6, start] += probability
        np.testing.assert_allclose(np.vstack([run["word"][step], run["unknown"][step]]), truth, rtol=0, atol=1e-10)
    best = sorted(every.items(), key=lambda pair: -pair[1])[:6]
    assert model.best_paths(6) == [(tuple(w for w, _ in path), pytest.approx(p, abs=1e-10)) for path, p in best]


@pytest.mark.parametrize("sharpness", [1, 1e5])
def test_shortlist_b_segments_speech_in_float32(sharpness):
    lexicon = dnf.pronounced(["ship", "shipping", "inquiry", "choir", "in", "a"])
    model = dnf.shortlist_b(lexicon, "- SH IH P IH N K W AY R IY -", sharpness=sharpness)
    final = dnf.to_xarray(dnf.simulate(model, model.cycles, measure="word"))["word"]
    assert final.sel(lexeme="ship", start=0) > 0.95 and final.sel(lexeme="inquiry", start=3) > 0.95
    assert final.max() <= 1 + 1e-5
    assert model.best_paths(1)[0][0] == ("ship", "inquiry")


def test_flmp_and_the_two_layer_network(x64):
    supports = {"vowel": np.array([0.02, 0.4, 0.9]), "tone": np.array([0.3, 0.99])}
    grid = {"vowel.level": range(4), "tone.level": range(3)}
    vowel, tone = np.meshgrid([0.5, *supports["vowel"]], [0.5, *supports["tone"]], indexing="ij")
    four = {"a": "++", "b": "+-", "c": "-+", "d": "--"}

    def table(make, responses):
        return dnf.sweep(make(supports, responses), grid, 1, measure="response")["response"].values

    products = np.stack([vowel * tone, vowel * (1 - tone), (1 - vowel) * tone, (1 - vowel) * (1 - tone)], -1)
    np.testing.assert_allclose(table(dnf.flmp, four), products, atol=1e-12)
    assert 0.49 < table(dnf.two_layer_network, four).max() < 0.5
    for make in (dnf.flmp, dnf.two_layer_network):
        np.testing.assert_allclose(table(make, ["no", "yes"])[..., 1], products[..., 0] / products[..., [0, 3]].sum(-1))


@pytest.mark.parametrize("name", ["letters", "merge", "shortlist", "flmp"])
def test_every_continuous_parameter_has_its_gradient(name, x64):
    model, signal, free = {
        "letters": lambda: (
            dnf.multinomial_letters("O*", dnf.Lexicon(["ok", "or"], [1, 4])).set({"word.tau": 2, "letter.tau": 2}),
            "letter",
            "word.weights.accuracy letter.weights.accuracy word.prior_weight word.prior[0] word.correction "
            "word.tau letter.tau",
        ),
        "merge": lambda: (
            dnf.merge_b(WORDS, EVIDENCE, symbols=SYMBOLS),
            "decision",
            "lexical.strength evidence.amplitude evidence.values[1,2] word.weights.accuracy",
        ),
        "shortlist": lambda: (
            dnf.shortlist_b(WORDS, EVIDENCE, symbols=SYMBOLS, unknown=0.2, vowelless=0.3),
            "word",
            "sharpness prior_weight unknown vowelless evidence[1,0,2]",
        ),
        "flmp": lambda: (dnf.flmp({"a": [0.2], "v": [0.7]}, "bd"), "response", "a.supports[0] v.supports[0]"),
    }[name]()  # fmt: skip
    assert_gradients_match(lambda model: (dnf.simulate(model, 4)[signal] ** 2).sum(), model, free.split())


def test_evidence_is_the_likelihood_of_noisy_features():
    phonology = dnf.trace_phonology()
    evidence = dnf.phoneme_evidence("b" * 4000, phonology, sd=1.0, seed=0)
    b, p = (phonology.symbols.index(symbol) for symbol in "bp")
    # Under the true model, the likelihood ratio of any rival averages 1.
    assert logsumexp(evidence[:, p] - evidence[:, b]) - np.log(4000) == pytest.approx(0, abs=0.25)
    halfway = dnf.phoneme_evidence("?", phonology, continuum="bp3")[0]
    assert halfway[b] == pytest.approx(halfway[p]) == halfway.max()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dnf.ideal_observer(WORDS, EVIDENCE), r"shape \(3, 4\)"),
        (lambda: dnf.ideal_observer(WORDS, EVIDENCE * np.nan, symbols=SYMBOLS), "NaN"),
        (lambda: dnf.ideal_observer(WORDS, softmax(EVIDENCE, 1), symbols=SYMBOLS), "logarithms"),
        (lambda: dnf.flmp({"a": [0.2]}, "bd").set({"a.level": 2}), "from 0 to 1"),
        (lambda: dnf.ideal_observer(WORDS, EVIDENCE, symbols="xatk"), "'at' ends before"),
        (lambda: dnf.shortlist_b(WORDS, EVIDENCE, symbols="-atx"), "unknown phoneme 'k'"),
        (lambda: dnf.shortlist_b(WORDS, "kaz"), "unknown phoneme 'z'"),
        (lambda: dnf.GibbsSampler(dnf.ideal_observer(WORDS, "kat")), "multinomial_letters"),
        (lambda: dnf.flmp({"a": [0.2, 1.5]}, "bd"), "between 0 and 1"),
        (lambda: dnf.flmp({"a": [0.2]}, "bdg"), r"\+ or -"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(dnf.DnfsimError, match=message):
        make()
