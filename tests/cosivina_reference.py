"""A plain NumPy interpreter of cosivina architectures, written from the specification, and random ones to run."""

import numpy as np


def sigmoid(x, beta):
    return (1 + np.tanh(beta * x / 2)) / 2


def gauss(d, s):
    return np.exp(-(d**2) / (2 * s**2)) if s else (d == 0) * 1.0


def bump(n, position, sigma, circular):
    d = np.arange(1, n + 1) - position
    return gauss(np.minimum(d % n, n - d % n) if circular else d, sigma)


def smooth(x, axis, sigma, reach, circular, normalized):
    n = x.shape[axis]
    left, right = ((n - 1) // 2, n // 2) if circular else (n - 1, n - 1)
    offsets = np.arange(-min(reach, left), min(reach, right) + 1).astype(int)
    taps = gauss(offsets, sigma)
    taps = taps / taps.sum() if normalized else taps
    matrix = sum(
        k * (np.roll(np.eye(n), d, 0) if circular else np.eye(n, k=-d)) for k, d in zip(taps, offsets, strict=True)
    )
    return matrix @ x if axis == 0 else x @ matrix.T


def widest(p, excitation, inhibition):
    return max(excitation * (p["amplitudeExc"] != 0), inhibition * (p["amplitudeInh"] != 0))


def smooth2d(x, p, prefix):
    for axis, name in enumerate("YX"):
        sigma = p[prefix + name]
        x = smooth(x, axis, sigma, np.ceil(sigma * p["cutoffFactor"]), p["circular" + name], p["normalized"])
    return x


def fft_kernel(x, p, sigmas):
    for axis, i in [(0, 0), (1, 1)] if len(x) > 1 else [(1, 0)]:
        pad = 0 if p["circular"][i] else int(p["paddingFactor"] * widest(p, p["sigmaExc"][i], p["sigmaInh"][i]))
        padded = np.pad(x, [(pad, pad) if a == axis else (0, 0) for a in (0, 1)])
        x = smooth(padded, axis, sigmas[i], np.inf, True, p["normalized"]).take(range(pad, pad + x.shape[axis]), axis)
    return x


def sums(x):
    return {"verticalSum": x.sum(0)[None], "horizontalSum": x.sum(1)[None], "fullSum": x.sum()}


def pattern(kind, p):
    if "Custom" in kind:
        return np.array(p.get("pattern", p.get("stimulusPattern")))
    if "Boost" in kind:
        return p["amplitude"]
    if "1D" in kind:
        b = bump(p["size"][1], p["position"], p["sigma"], p["circular"])[None]
    else:
        b = np.outer(
            *(
                bump(n, p["position" + a], p["sigma" + a], p["circular" + a])
                for n, a in zip(p["size"], "YX", strict=True)
            )
        )
    return p["amplitude"] * (b / b.sum() if p["normalized"] and b.sum() and "Timed" not in kind else b)


def initial(kind, p):
    zeros = np.zeros(p.get("size", (1, 1)))
    if kind.endswith(("Stimulus", "Stimulus1D", "Stimulus2D")) and not kind.startswith("Timed"):
        return {"output": pattern(kind, p)}
    match kind:
        case "NeuralField":
            return {"activation": zeros + p["h"], "output": sigmoid(zeros + p["h"], p["beta"]), "h": p["h"]}
        case "MemoryTrace":
            return {"output": zeros, "activeRegions": zeros}
        case "DynamicVariable":
            return {"state": zeros + p["initialState"], "initialState": zeros + p["initialState"]}
        case "AdaptiveWeightMatrix":
            return {"weights": zeros, "output": zeros[:1]}
        case "WeightMatrix":
            return {"output": zeros[:1]}
        case "LateralInteractions1D":
            return {"output": zeros, "fullSum": 0}
        case "LateralInteractions2D":
            return {"output": zeros} | sums(zeros)
        case "SumAllDimensions":
            return sums(zeros)
        case "ShiftInput":
            return {"output": zeros + p["fillValue"]}
        case "DiagonalSum":
            return {"output": np.zeros((1, 2 * p["inputSize"][0] - 1))}
        case "DiagonalExpansion":
            return {"output": np.zeros([(p["inputSize"][1] + 1) // 2] * 2)}
    return {"output": zeros}


def update(kind, p, own, inputs, t, dt):
    x = inputs[0] if inputs else None
    if kind.startswith("Timed"):
        rows = [i for i, (start, end) in enumerate(np.atleast_2d(p["onTimes"])) if start <= t <= end]
        if kind == "TimedBoost":
            return {"output": np.resize(p["amplitude"], 9)[rows[0]] if rows else 0}
        return {"output": bool(rows) * (x if kind == "TimedSwitch" else pattern(kind, p))}
    match kind:
        case "NeuralField":
            u = own["activation"] + dt / p["tau"] * (-own["activation"] + p["h"] + sum(inputs))
            return {"activation": u, "output": sigmoid(u, p["beta"])}
        case "MemoryTrace":
            m, a = own["output"], x > p["threshold"]
            return {
                "activeRegions": a,
                "output": np.where(a, m + (x - m) / p["tauBuild"], m - m / p["tauDecay"]) if a.any() else m,
            }
        case "DynamicVariable":
            return {"state": own["state"] + dt / p["tau"] * sum(inputs)}
        case "AdaptiveWeightMatrix":
            w, gate = own["weights"], inputs[2] if len(inputs) > 2 else 1
            return {"output": x @ w, "weights": w + gate * p["learningRate"] * x.T * (inputs[1] - w)}
        case "GaussKernel1D":
            reach = np.ceil(p["sigma"] * p["cutoffFactor"])
            return {"output": p["amplitude"] * smooth(x, 1, p["sigma"], reach, p["circular"], p["normalized"])}
        case "MexicanHatKernel1D" | "LateralInteractions1D":
            reach = np.ceil(widest(p, p["sigmaExc"], p["sigmaInh"]) * p["cutoffFactor"])
            a, b = (
                p["amplitude" + k] * smooth(x, 1, p["sigma" + k], reach, p["circular"], p["normalized"])
                for k in ("Exc", "Inh")
            )
            return {"output": a - b + p.get("amplitudeGlobal", 0) * x.sum(), "fullSum": x.sum()}
        case "GaussKernel2D":
            return {"output": p["amplitude"] * smooth2d(x, p, "sigma")}
        case "MexicanHatKernel2D" | "LateralInteractions2D":
            a, b = (p["amplitude" + k] * smooth2d(x, p, "sigma" + k) for k in ("Exc", "Inh"))
            return {"output": a - b + p.get("amplitudeGlobal", 0) * x.sum()} | sums(x)
        case "KernelFFT":
            a, b = (p["amplitude" + k] * fft_kernel(x, p, p["sigma" + k]) for k in ("Exc", "Inh"))
            return {"output": a - b + p["amplitudeGlobal"] * x.sum()}
        case "LateralInteractionsDiscrete":
            return {"output": p["amplitudeExc"] * x + p["amplitudeGlobal"] * x.sum()}
        case "SumAllDimensions":
            return sums(x)
        case "ShiftInput":
            moved = np.full(x.shape, p["fillValue"])
            for i, j in np.ndindex(x.shape):
                a, b = i - p["shiftValue"][0], j - p["shiftValue"][1]
                if p["circular"] or (0 <= a < len(x) and 0 <= b < x.shape[1]):
                    moved[i, j] = p["amplitude"] * x[a % len(x), b % x.shape[1]]
            return {"output": moved}
    formula = {
        "ScaleInput": lambda: p["amplitude"] * x,
        "SumInputs": lambda: sum(inputs),
        "PointwiseProduct": lambda: x * inputs[1],
        "Sigmoid": lambda: sigmoid(x - p["threshold"], p["beta"]),
        "HalfWaveRectification": lambda: np.maximum(x, 0),
        "Transpose": lambda: x.T,
        "WeightMatrix": lambda: x @ np.array(p["weights"]),
        "ExpandDimension2D": lambda: np.zeros(p["size"]) + x.reshape((1, -1) if p["expandDimension"] == 1 else (-1, 1)),
        "SumDimension": lambda: p["amplitude"] * x.sum(tuple(np.ravel(p["sumDimensions"]) - 1)).reshape(p["size"]),
        "DiagonalSum": lambda: p["amplitude"] * np.array([np.trace(x[::-1], k) for k in range(1 - len(x), len(x))]),
        "DiagonalExpansion": lambda: x[0][np.add.outer(*[np.arange((x.size + 1) // 2)] * 2)],
    }.get(kind)
    return {"output": formula()} if formula else {}


class Simulator:
    def __init__(self, document):
        self.elements = {e["label"]: e | {"param": dict(e["param"])} for e in document["simulator"]["elements"]}
        self.t, self.dt = document["simulator"]["tZero"], document["simulator"]["deltaT"]
        self.values = {}
        for label in self.elements:
            self.start(label)

    def start(self, label):
        e = self.elements[label]
        self.values[label] = {k: np.atleast_2d(v) * 1.0 for k, v in initial(e["class"], e["param"]).items()}

    def update(self, label):
        e, own = self.elements[label], self.values[label]
        inputs = [self.values[i["label"]][i["component"]] for i in e["input"]]
        new = update(e["class"], e["param"], own, inputs, self.t, self.dt)
        own |= {k: np.atleast_2d(v) * 1.0 for k, v in new.items() if k in own}

    def run(self, steps):
        history = [self.flat()]
        for _ in range(steps):
            self.t += self.dt
            for label in self.elements:
                self.update(label)
            history.append(self.flat())
        return {name: np.array([moment[name] for moment in history]) for name in history[0]}

    def flat(self):
        return {f"{label}/{name}": value for label, own in self.values.items() for name, value in own.items()}

    def set(self, label, name, value):
        """`setElementParameters`."""
        kind = self.elements[label]["class"]
        self.elements[label]["param"][name] = value
        if "Stimulus" in kind and not kind.startswith("Timed"):
            self.start(label)
        elif name == "h":
            self.values[label]["h"] = np.atleast_2d(value)
        elif ("Kernel" in kind or "Timed" in kind or "Lateral" in kind) and name not in ("onTimes", "amplitudeGlobal"):
            self.start(label)
            self.update(label)


def document(*elements, deltaT=1, tZero=0):
    """An architecture from (label, class, parameters, inputs...) tuples."""

    def entry(label, kind, param, *inputs):
        sources = [
            dict(zip(("label", "component"), (name if "/" in name else name + "/output").split("/"), strict=True))
            for name in inputs
        ]
        return {"label": label, "class": kind, "param": param, "nInputs": len(inputs), "input": sources}

    return {"simulator": {"deltaT": deltaT, "tZero": tZero, "elements": [entry(*element) for element in elements]}}


def random_document(seed):
    """Every class but the noise, with random parameters, in a random order, and wired at random where sizes allow."""
    rng = np.random.default_rng(seed)
    m, n = (int(size) for size in rng.choice(np.arange(3, 10), 2, replace=False))
    node, row, short, column, sheet, square, long = (1, 1), (1, n), (1, m), (m, 1), (m, n), (n, n), (1, 2 * n - 1)
    dt, start = [(1, 0), (0.1, 0), (0.7, -2.1), (2, 5)][seed % 4]

    def pick(*options):
        return options[rng.integers(len(options))]

    def window():
        return [round(start + dt * k, 9) for k in sorted(rng.choice([*range(-1, 12), 2.5], 2).tolist())]

    def draw(name, size):
        if name.startswith(("circular", "normalized")):
            return pick(0, 1)
        if name.startswith("sigma"):
            return pick(0, 0.6, 1.3, 2, 7.5)
        if name.startswith("amplitude"):
            return pick(0, *rng.uniform(-0.6, 0.6, 4))
        if name.startswith("position"):
            return pick(2, rng.uniform(-2, 11))
        if name in ("pattern", "stimulusPattern", "weights", "initialState"):
            return rng.normal(0, 0.5, size).tolist()
        fixed = {"cutoffFactor": pick(1, 2.5, 5), "onTimes": pick(window(), [window(), window()]), "h": rng.normal()}
        return fixed.get(name, rng.uniform(3, 9) if name.startswith("tau") else rng.uniform(0.1, 0.9))

    gauss1, gauss2 = "sigma amplitude circular normalized", "sigmaY sigmaX amplitude circularY circularX normalized"
    hat1 = "sigmaExc sigmaInh amplitudeExc amplitudeInh circular normalized cutoffFactor"
    hat2 = (
        "sigmaExcY sigmaExcX sigmaInhY sigmaInhX amplitudeExc amplitudeInh circularY circularX normalized cutoffFactor"
    )
    any_size, way = pick(row, sheet), pick(1, 2)

    def fft(size):
        axes = range(1 + (size[0] > 1))
        widths = {name: [pick(0, 1, 2) for _ in axes] for name in ("sigmaExc", "sigmaInh")}
        return widths | {"circular": [pick(0, 1) for _ in axes], "paddingFactor": pick(1, 3)}

    plans = [  # class, size, random parameters, sizes of the inputs, other parameters
        *(("NeuralField", size, "tau h beta", [size, size, node], {}) for size in (node, row, short, square, long)),
        ("NeuralField", sheet, "tau h beta", [sheet, sheet, row, column], {}),
        ("MemoryTrace", any_size, "tauBuild tauDecay threshold", [any_size], {}),
        ("DynamicVariable", row, "tau initialState", [row, node], {}),
        ("AdaptiveWeightMatrix", sheet, "learningRate", [short, row, node][: pick(2, 3)], {}),
        *((timed + "GaussStimulus1D", row, gauss1 + " position onTimes", [], {}) for timed in ("", "Timed")),
        *(
            (timed + "GaussStimulus2D", sheet, gauss2 + " positionY positionX onTimes", [], {})
            for timed in ("", "Timed")
        ),
        ("BoostStimulus", node, "amplitude", [], {}),
        ("CustomStimulus", column, "pattern", [], {}),
        ("TimedCustomStimulus", any_size, "stimulusPattern onTimes", [], {}),
        ("TimedBoost", node, "", [], {"onTimes": [window(), window()], "amplitude": pick(0.4, [[0.3], [-0.8]])}),
        ("TimedSwitch", row, "onTimes", [row], {}),
        ("GaussKernel1D", row, gauss1 + " cutoffFactor", [row], {}),
        ("MexicanHatKernel1D", short, hat1, [short], {}),
        ("LateralInteractions1D", row, hat1 + " amplitudeGlobal", [row], {}),
        ("GaussKernel2D", sheet, gauss2 + " cutoffFactor", [sheet], {}),
        ("MexicanHatKernel2D", square, hat2, [square], {}),
        ("LateralInteractions2D", sheet, hat2 + " amplitudeGlobal", [sheet], {}),
        ("LateralInteractionsDiscrete", short, "amplitudeExc amplitudeGlobal", [short], {}),
        *(
            ("KernelFFT", size, "amplitudeExc amplitudeInh amplitudeGlobal normalized", [size], fft(size))
            for size in (row, sheet)
        ),
        ("ScaleInput", any_size, "amplitude", [any_size], {}),
        ("SumInputs", sheet, "", [row, column, node], {}),
        ("PointwiseProduct", row, "", [row, pick(row, node)], {}),
        ("Sigmoid", any_size, "beta threshold", [any_size], {}),
        ("HalfWaveRectification", row, "", [row], {}),
        ("Transpose", column, "", [short], {}),
        ("WeightMatrix", sheet, "weights", [short], {}),
        ("ExpandDimension2D", sheet, "", [row if way == 1 else pick(short, column)], {"expandDimension": way}),
        ("SumDimension", row if way == 1 else short, "amplitude", [sheet], {"sumDimensions": way}),
        ("SumDimension", node, "amplitude", [any_size], {"sumDimensions": [1, 2]}),
        ("SumAllDimensions", sheet, "", [sheet], {}),
        (
            "ShiftInput",
            any_size,
            "amplitude circular fillValue",
            [any_size],
            {"shiftValue": [pick(0, -1), pick(2, -3, 12)]},
        ),
        ("DiagonalSum", long, "amplitude", [square], {"inputSize": square}),
        ("DiagonalExpansion", square, "amplitude", [long], {"inputSize": long}),
    ]
    made = {
        f"e {i}.{kind}": (kind, {"size": size} | {name: draw(name, size) for name in names.split()} | others, wanted)
        for i, (kind, size, names, wanted, others) in enumerate(plans[j] for j in rng.permutation(len(plans)))
    }
    offers = {
        f"{label}/{name}": np.atleast_2d(v).shape
        for label, (kind, p, _) in made.items()
        for name, v in initial(kind, p).items()
    }
    wired = [
        (label, kind, p, *(pick(*(name for name in offers if offers[name] == size)) for size in wanted))
        for label, (kind, p, wanted) in made.items()
    ]
    return document(*wired, deltaT=dt, tZero=start)
