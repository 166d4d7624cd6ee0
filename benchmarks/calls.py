"""Public calls to time. Each entry sets one up, and gives a function that makes it and returns some of its numbers."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pandas as pd

import dnfsim as dnf
from benchmarks import models
from dnfsim.models import standard

Call = Callable[[], Any]
_CIRCUIT = ["attention.kernel.excitation", "attention to transform.strength", "transform.beta", "normalised.beta"]


def _sweep(model: Any, grid: Any, steps: int, signal: str, paths: Any = (), **options: Any) -> Call:
    """With paths, the gradient of each run's sum of squares."""
    measure = {"value": (lambda view: (view[signal] ** 2).sum()) if paths else signal}
    name, duration = f"d(value)/d({paths[0]})" if paths else "value", steps * model.clock()[1]
    options |= {"measure": measure, "sensitivities": paths, "progress": False}
    return lambda: dnf.sweep(model, grid, duration, **options)[name].to_numpy()


def _simulate(model: Any, steps: int, signal: str) -> Call:
    return lambda: np.asarray(dnf.simulate(model, steps * model.clock()[1], record=signal)[signal])[-1]


def _fit(model: Any, data: Any, free: Any, **options: Any) -> Call:
    return lambda: dnf.fit(model, data, free, progress=False, **options).loss


def _decision(paths: Any = ()) -> Call:
    model = models.decision_field().set({"u.noise.strength": 2.5})
    return _sweep(model, {"drive.strength": np.linspace(4, 5, 16)}, 200, "u", paths, repeats=1024)


def _trace(count: int, paths: Any = (), english: int = 0) -> Call:
    model = dnf.trace(dnf.english_lexicon(english) if english else dnf.read_lexicon(models.LEXICON))
    inputs = [model.say(word) for word in model.lexicon.words if word != "-"][:count]
    return _sweep(model, {"input": inputs}, 100, "word" if paths or not english else "max:word", paths)


def _items(count: int) -> Call:
    model = dnf.trace(dnf.read_lexicon(models.LEXICON))
    words = [word for word in model.lexicon.words if word != "-"]
    table = pd.DataFrame({"target": words[:count], "competitors": words[1 : count + 1]})
    return lambda: dnf.run_items(model, table, progress=False)["activation"].to_numpy()


def _vowels() -> dnf.Tokens:
    cues = ["f0", "F1", "F2", "F3"]
    return dnf.Tokens.from_table(dnf.peterson_barney(), category="vowel", talker="talker", cues=cues, log=True)


def _circuit(count: int, paths: Any = ()) -> Call:
    listener = dnf.Listener.train(tokens := _vowels(), progress=False)
    inputs = listener.inputs(tokens[np.arange(count)])
    return _sweep(listener.network, {}, listener.duration, "rate", paths, conditions=inputs)


def _listen(count: int, memory: Any = "preloaded") -> Call:
    tokens = _vowels()[np.arange(count)]
    return lambda: dnf.Listener.train(tokens, memory=memory, progress=False).hear(tokens, progress=False).compensated


def _wolves(participants: int) -> Call:
    model = dnf.load(models.WOLVES).set(models.WOLVES_STIMULI)
    experiment = dnf.Experiment([dnf.Phase(50 * model.clock()[1], measure="wm_f1")], participants=participants)
    return lambda: np.stack(dnf.run_experiment(model, experiment, progress=False)["wm_f1"].tolist())


def _reaching(participants: int) -> Call:
    """Trials of three phases with a memory, of which the last ends on an event."""
    x = dnf.Axis("x", 80)
    field = dnf.Field((x,), tau=10, kernel=dnf.GaussKernel(4, 18, 0.6), noise=dnf.Noise(1.5, 2.0))
    parts = {"cue": dnf.GaussInput((x,), 20, 4, 0), "u": field, "habit": dnf.MemoryTrace((x,))}
    links = {
        "see": dnf.Connection("cue", "u"),
        "learn": dnf.Connection("u", "habit"),
        "use": dnf.Connection("habit", "u"),
    }
    phases = [
        dnf.Phase(40, {"cue.amplitude": 4.0, "cue.position": "place"}),
        dnf.Phase(30, {"cue.amplitude": 0.0}),
        dnf.Phase(60, {"u.resting_level": 0.5}, until="max:u", measure={"peak": "max:u"}, name="time"),
    ]
    experiment = dnf.Experiment(phases, {"place": [20, 20, 20, 60] * 3}, participants=participants)
    model = dnf.Network(parts, links)
    return lambda: dnf.run_experiment(model, experiment, progress=False)["peak"].to_numpy()


def _plain_field(*sizes: int, **options: Any) -> dnf.Network:
    axes = tuple(dnf.Axis(name, size) for name, size in zip("xyz", sizes, strict=False))
    options = {"kernel": dnf.MexicanHat(12, 3, 8, 7), "noise": dnf.Noise(0.5)} | options
    field = dnf.Field(axes, **options)
    spot = dnf.GaussInput(axes, [size / 2 for size in sizes], 4.0, 6.0)
    return dnf.Network({"spot": spot, "u": field}, {"drive": dnf.Connection("spot", "u")})


def _decision_fit(repeats: int) -> Call:
    model = models.decision_field().set({"u.noise.strength": 2.5, "drive.strength": 5.0})
    trials, rng = models.decision_trials(2000, repeats), np.random.default_rng(0)
    cells: Any = trials.table
    table = cells.loc[np.arange(2000) % 4].assign(trials=1, rt=300 + rng.gamma(6, 60, 2000))
    table["response"] = np.where(rng.random(2000) < 0.5 + 0.4 * table["coherence"], "left", "right")
    data = dnf.Trials(table, trials.likelihood, 64, conditions=trials.conditions, repeats=repeats)
    return _fit(model, data, models.DECISION_FREE, steps=100)


def _course_fit() -> Call:
    heights = dnf.Observations({"max:u": [1.5, 6.0, 7.5]}, duration=200, times=[50, 100, 200])
    return _fit(standard.ring(), heights, {"u.tau": (5, 50), models.EXCITATION: (10, 25), models.WIDTH: (2, 6)})


def _own_gradient() -> Call:
    model = models.noisy_ring()
    gradient = jax.jit(jax.grad(lambda tau: dnf.simulate(model.set({"u.tau": tau}), 500, measure="u")["u"].sum()))
    return lambda: np.asarray(gradient(20.0))


def _regimes() -> Call:
    grid = {models.EXCITATION: np.linspace(5, 40, 24), "u.resting_level": np.linspace(-9, -1, 24)}
    return lambda: dnf.regime_map(standard.ring(), grid, 300, "u", progress=False)["sustained"].to_numpy()


def _recorded() -> Call:
    model = _plain_field(64)
    return lambda: dnf.sweep(model, _LEVELS, 200, record="u", repeats=32, progress=False)["u"].to_numpy()[:, :, -1]


_LEVELS = {"u.resting_level": np.linspace(-6, -4, 16)}
CALLS: dict[str, Callable[[], Call]] = {
    "noisy-ring": lambda: _sweep(models.noisy_ring(), models.kernels(32), 500, "u"),
    "decision": _decision,
    "decision-gradient": functools.partial(_decision, models.DECISION_PATHS),
    "three-layer": lambda: _sweep(
        dnf.load(models.THREE_LAYERS), {"field u.h": np.linspace(-8, -5, 512)}, 200, "field u/activation"
    ),
    "ring": lambda: _sweep(standard.ring(), models.kernels(32), 500, "u"),
    "sheet": lambda: _sweep(standard.sheet(), models.kernels(4), 500, "u"),
    "trace": functools.partial(_trace, 212),
    "trace-gradient": functools.partial(_trace, 32, models.TRACE_FREE),
    "cues": functools.partial(_circuit, 512),
    "cues-gradient": functools.partial(_circuit, 128, _CIRCUIT),
    "wolves": functools.partial(_wolves, 16),
    "one-ring": lambda: _simulate(standard.ring(), 500, "u"),
    "one-short": lambda: _simulate(models.decision_field(), 20, "u"),
    "one-noisy-ring": lambda: _simulate(models.noisy_ring(), 5000, "u"),
    "one-sheet": lambda: _simulate(standard.sheet(), 500, "max:u"),
    "one-large-sheet": lambda: _simulate(_plain_field(400, 400, noise=None), 50, "max:u"),
    "one-trace": lambda: _simulate(dnf.trace(dnf.read_lexicon(models.LEXICON), input="-bark-"), 100, "word"),
    "one-wolves": functools.partial(_wolves, 1),
    "small-sweep": lambda: _sweep(models.noisy_ring(), {"u.tau": [10, 20, 30]}, 100, "u"),
    "heun": lambda: _sweep(_plain_field(128), _LEVELS, 200, "u", repeats=32, solver="heun"),
    "recorded": _recorded,
    "cube": lambda: _sweep(_plain_field(24, 32, 20), _LEVELS, 60, "max:u"),
    "long-line": lambda: _sweep(_plain_field(2000), _LEVELS, 200, "max:u", repeats=4),
    "regimes": _regimes,
    "english": functools.partial(_trace, 16, english=20_000),
    "few-items": functools.partial(_items, 3),
    "items": functools.partial(_items, 200),
    "few-participants": functools.partial(_reaching, 3),
    "participants": functools.partial(_reaching, 300),
    "few-tokens": functools.partial(_listen, 60),
    "tokens": functools.partial(_listen, 1520),
    "online": functools.partial(_listen, 200, "online"),
    "course-fit": _course_fit,
    "noisy-fit": functools.partial(_decision_fit, 500),
    "own-gradient": _own_gradient,
}
