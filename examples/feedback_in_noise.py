"""Does feedback help in noise? TRACE with it, TRACE without it, and the ideal observer, all on the same noisy input.

Norris, McQueen & Cutler (2016) hold that feedback shifts bias and cannot raise sensitivity. Magnuson and colleagues
(2018) find that it makes TRACE more accurate. The first task is to name the word, scored by the most active
word and by their criterion of a Luce probability above 0.9. The second is to tell whether a word's
p or b was said as it should be, or as the other: the hits and false alarms give d' and the criterion.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.special import log_ndtr, ndtri, softmax

import dnfsim as dnf
from examples.study import effort, run

NOISE = effort((0.5, 1.0, 1.5, 2.0), quick=(1.0,))
FEEDBACK = {"feedback off": 0.0, "feedback on": 0.03}
SLICES, CYCLES = 66, 80
LEXICAL_ODDS = 9  # what the ideal observer believes of a word against its mispronunciation


def at_word_onset(view: dnf.View) -> object:
    return view["word"][:, 4]


def clean(model: dnf.Trace, inputs: list[str]) -> np.ndarray:
    return dnf.sweep(model.set({"noise_sd": 0}), {"input": inputs}, 0, measure={"heard": "input"})[
        "heard"
    ].values.reshape(len(inputs), -1)


def log_likelihoods(heard: np.ndarray, templates: np.ndarray, sd: float) -> np.ndarray:
    """By trial and template, up to a constant. TRACE clips its input, so the normal noise is censored."""
    low, high = heard <= np.float32(-0.3), heard >= 1
    inside = ~(low | high)
    normal = ((heard * inside) @ templates.T - inside @ templates.T**2 / 2) / sd**2
    return normal + low @ log_ndtr((-0.3 - templates.T) / sd) + high @ log_ndtr((templates.T - 1) / sd)


def listen(model: dnf.Trace, conditions: dict[str, Any], **measure: Any) -> tuple[np.ndarray, dict[str, xr.Dataset]]:
    """The noisy inputs, and what each model made of them. The same seed gives both the same noise."""
    runs = {
        name: dnf.sweep(
            model.set({"alpha_wp": gain}), {}, CYCLES, conditions=conditions, measure={"heard": "input"} | measure
        )
        for name, gain in FEEDBACK.items()
    }
    return runs["feedback on"]["heard"].values.reshape(len(conditions["input"]), -1), runs


def naming(model: dnf.Trace, spoken: dict[int, str], trials: int) -> dict[str, list[float]]:
    """How often the target ends up the best word, and how often its probability ever passes 0.9."""
    words, targets = list(spoken), np.random.default_rng(0).choice(len(spoken), trials)
    conditions = {"input": [spoken[words[t]] for t in targets], "readout.items": np.array(words)[targets]}
    heard, runs = listen(model, conditions, words=at_word_onset, sure=dnf.RunningMax("readout/probability"))
    posterior = softmax(log_likelihoods(heard, clean(model, list(spoken.values())), model.get("noise_sd")), axis=1)
    scores = {name: (own["words"].values[:, words], own["sure"].values[:, 0]) for name, own in runs.items()}
    scores["ideal observer"] = posterior, posterior[np.arange(trials), targets]
    return {name: [(best.argmax(1) == targets).mean(), (sure > 0.9).mean()] for name, (best, sure) in scores.items()}


def detection(model: dnf.Trace, spoken: dict[int, str], trials: int) -> dict[str, list[float]]:
    """Sensitivity and bias. Half the trials are words, and half have their last p or b swapped for the other."""
    swaps = [(text, max(text.rfind("p"), text.rfind("b"))) for text in spoken.values()]
    pairs = [(text, text[:i] + "pb"[text[i] == "p"] + text[i + 1 :], i) for text, i in swaps if i > 0]
    pairs, half = [pair for pair in pairs if pair[1] not in spoken.values()], trials // 2
    *versions, places = zip(*[pairs[i] for i in np.random.default_rng(0).choice(len(pairs), half)], strict=True)
    heard, runs = listen(model, {"input": [*versions[0], *versions[1]]}, phonemes="phoneme")

    each, support = np.arange(2 * half), []
    for texts in versions:
        units = np.tile([model.symbols.index(text[i]) for text, i in zip(texts, places, strict=True)], 2)
        own = {
            name: result["phonemes"].values[each, units, np.tile(places, 2) * 2 + 2] for name, result in runs.items()
        }
        own["ideal observer"] = log_likelihoods(heard, clean(model, list(texts)), model.get("noise_sd"))[
            each, each % half
        ]
        support.append(pd.DataFrame(own))
    support[0]["ideal observer"] += np.log(LEXICAL_ODDS)
    yes = (support[0] > support[1]).groupby(each >= half).sum()
    hits, false_alarms = ndtri((yes.to_numpy() + 0.5) / (half + 1))
    return {name: [h - f, (h + f) / 2] for name, h, f in zip(map(str, yes), hits, false_alarms, strict=True)}


def study(trials: int, lexicon: str = "", noise: Sequence[float] = NOISE) -> pd.DataFrame:
    words = dnf.read_lexicon(lexicon) if lexicon else dnf.trace_lexicon()
    model = dnf.trace(words, f_slices=SLICES).watching(words.words[:1], alignment="frauenfelder", k=20)
    spoken = {w: f"-{''.join(form)}-" for w, form in enumerate(words.forms) if len(form) <= 8 and form != ("-",)}
    rows: dict[tuple[float, str], list[float]] = {}
    for sd in noise:
        named, detected = (task(model.set({"noise_sd": sd}), spoken, trials) for task in (naming, detection))
        rows |= {(sd, name): named[name] + detected[name] for name in named}
    columns = ["best at the end", "probability passes 0.9", "sensitivity (d')", "bias to the word (-c)"]
    return pd.DataFrame(rows, columns).T.rename_axis(["noise", "listener"])


def report(table: pd.DataFrame) -> str:
    gain = table.xs("feedback on", level=1) - table.xs("feedback off", level=1)
    return f"{table.round(2).to_string()}\n\nWhat feedback adds:\n{gain.round(2).to_string()}"


def draw(table: pd.DataFrame, *panels: Axes) -> None:
    for ax, column in zip(panels, table, strict=True):
        table[column].unstack().plot(ax=ax, marker="o", xlabel="noise SD", ylabel=str(column), legend=ax is panels[0])


if __name__ == "__main__":
    run(__doc__, "feedback_in_noise", study, draw, report=report, panels=4, trials=effort(600, quick=64), lexicon="")
