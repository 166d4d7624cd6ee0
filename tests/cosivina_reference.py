"""A plain NumPy interpreter of cosivina architectures, and random ones to run.

It was written from the specification, and from what cosivina does under Octave for the classes that this leaves out.
"""

import functools

import numpy as np
from scipy import interpolate, signal


def sigmoid(x, beta):
    return (1 + np.tanh(beta * x / 2)) / 2


def gauss(d, s):
    return np.exp(-(d**2) / (2 * s**2)) if s else (d == 0) * 1.0


def bump(n, position, sigma, circular):
    d = np.arange(1, n + 1) - position
    return gauss(np.minimum(d % n, n - d % n) if circular else d, sigma)


def matlab(x, count=2):
    """With sizes of 1 at the end only as far as `count` dimensions."""
    x = np.atleast_2d(x) * 1.0
    while x.ndim > count and x.shape[-1] == 1:
        x = x[..., 0]
    return x.reshape(x.shape + (1,) * (count - x.ndim))


def window(n, left, right, circular):
    most = ((n - 1) // 2, n // 2) if circular else (n - 1, n - 1)
    return np.arange(-min(left, most[0]), min(right, most[1]) + 1).astype(int)


def convolved(x, axis, taps, offsets, circular, normalized):
    n, taps = x.shape[axis], taps / taps.sum() if normalized and taps.any() else taps
    matrix = sum(
        k * (np.roll(np.eye(n), d, 0) if circular else np.eye(n, k=-d)) for k, d in zip(taps, offsets, strict=True)
    )
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def smooth(x, axis, sigma, reach, circular, normalized):
    offsets = window(x.shape[axis], reach, reach, circular)
    return convolved(x, axis, gauss(offsets, sigma), offsets, circular, normalized)


def shifted(x, p, sigma):
    reach, shift = p["cutoffFactor"] * widest(p, p["sigmaExc"], p["sigmaInh"]), p["shift"]
    sides = np.ceil(reach + np.array([-shift, shift] if p["circular"] else [abs(shift)] * 2)).clip(0)
    offsets = window(x.size, *sides, p["circular"])
    return convolved(x, 1, gauss(offsets - shift, sigma), offsets, p["circular"], p["normalized"])


def widest(p, excitation, inhibition):
    return max(excitation * (p["amplitudeExc"] != 0), inhibition * (p["amplitudeInh"] != 0))


def smooth_all(x, p, prefix):
    x = matlab(x, len(p["size"]))
    for axis, name in enumerate("YXZ"[: x.ndim]):
        sigma, circular = p[prefix + name], p["circular" + name]
        reach = np.ceil(sigma * p["cutoffFactor"])
        offsets = window(x.shape[axis], reach, reach, circular)
        taps = gauss(offsets, sigma)
        if name == "X" and "sigmaZ" in p and not p["circularY"]:  # GaussKernel3D's slip
            circular, offsets = False, np.arange(len(taps)) - len(taps) // 2
        x = convolved(x, axis, taps, offsets, circular, p["normalized"])
    return x


def fft_kernel(x, p, sigmas):
    x = matlab(x, len(p["size"]))
    for i, axis in enumerate(range(x.ndim) if len(sigmas) > 1 else [np.argmax(x.shape)]):
        circular = "circular" not in p or p["circular"][i]
        pad = 0 if circular else int(p["paddingFactor"] * widest(p, p["sigmaExc"][i], p["sigmaInh"][i]))
        padded = np.pad(x, [(pad, pad) if a == axis else (0, 0) for a in range(x.ndim)])
        x = smooth(padded, axis, sigmas[i], np.inf, True, p["normalized"]).take(range(pad, pad + x.shape[axis]), axis)
    return x


def single_node(p, u, total):
    def rate(u):
        return (p["h"] - u + p["selfExcitation"] * sigmoid(u, p["beta"]) + total) / p["tau"]

    points = np.arange(p["range"][0], p["range"][1] + 1e-9, p["resolution"])
    found = {"activation": u, "output": sigmoid(u, p["beta"]), "rateOfChange": rate(u), "input": total, "h": p["h"]}
    return found | {"samplingPoints": points, "sampledRatesOfChange": rate(points)}


def interpolated(x, p):
    x, points, method = np.squeeze(x), np.array(p["interpolationPoints"]), p["method"]
    sites = np.arange(1, len(x) + 1)
    curves = {
        "linear": functools.partial(interpolate.make_interp_spline, k=1),
        "spline": interpolate.CubicSpline,
        "pchip": interpolate.PchipInterpolator,
        "makima": functools.partial(interpolate.Akima1DInterpolator, method="makima", extrapolate=True),
    }
    if method in curves:
        values = curves[method](sites, x)(points)
    else:
        chosen = {"nearest": np.floor(points + 0.5), "previous": np.floor(points), "next": np.ceil(points)}[method]
        values = x[chosen.clip(1, len(x)).astype(int) - 1]
    if p["extrapValue"] != "extrap":
        values[(points < 1) | (points > len(x))] = p["extrapValue"]
    return values


def convolution(x, y, p):
    flip = p["flipInputs"]
    result = signal.convolve2d(np.flip(x) if flip == 1 else x, np.flip(y) if flip == 2 else y)
    kept = [
        {"full": slice(None), "same": slice(k // 2, k // 2 + n), "valid": slice(k - 1, n)}[p["shape"]]
        for n, k in zip(x.shape, y.shape, strict=True)
    ]
    return np.flip(result[*kept]) if flip == 3 else result[*kept]


def expanded(x, p):
    result, x = np.zeros(p["outputSize"]), x.reshape(p["inputSize"])
    for site in np.ndindex(result.shape):
        result[site] = x[*(site[to - 1] * (n > 1) for to, n in zip(p["dimensionMapping"], x.shape, strict=True))]
    return result


def summed(x, p):
    left = matlab(x, 4).sum(tuple(np.ravel(p["sumDimensions"]) - 1)).squeeze()
    left = left.transpose(np.array(p.get("dimensionOrder", [1, 2])) - 1) if left.ndim > 1 else left
    return p["amplitude"] * left.reshape(p["size"], order="F")


def sums(x):
    return {"verticalSum": x.sum(0)[None], "horizontalSum": x.sum(1)[None], "fullSum": x.sum()}


def numbers(value):
    """JSONlab writes an array of three dimensions as its size and its values, column after column."""
    return (
        np.reshape(value["_ArrayData_"], value["_ArraySize_"], order="F")
        if isinstance(value, dict)
        else np.array(value)
    )


def jsonlab(x):
    packed = {"_ArrayType_": "double", "_ArraySize_": x.shape, "_ArrayData_": x.ravel("F").tolist()}
    return packed if x.ndim > 2 else x.tolist()


def pattern(kind, p):
    if "Custom" in kind:
        return numbers(p.get("pattern", p.get("stimulusPattern")))
    if "Boost" in kind:
        return p["amplitude"]
    if "1D" in kind:
        b = bump(p["size"][1], p["position"], p["sigma"], p["circular"])[None]
    else:
        axes = zip(p["size"], "YXZ", strict=False)
        b = functools.reduce(
            np.multiply.outer, (bump(n, p["position" + a], p["sigma" + a], p["circular" + a]) for n, a in axes)
        )
    return p["amplitude"] * (b / b.sum() if p["normalized"] and b.sum() and "Timed" not in kind else b)


def initial(kind, p):
    zeros = np.zeros(p.get("outputSize", p.get("size", (1, 1))))
    if kind.endswith(("Stimulus", "Stimulus1D", "Stimulus2D", "Stimulus3D")) and not kind.startswith("Timed"):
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
        case "LateralInteractions1D" | "LateralInteractionsShifted1D" | "LateralInteractions3D":
            return {"output": zeros, "fullSum": 0}
        case "SingleNodeDynamics":
            return single_node(p, p["h"], 0)
        case "AttractorDynamics":
            return {"phiDot": 0, "phiDotAll": zeros}
        case "ScalarToGaussian":
            return {"output": zeros, "position": 0}
        case "LFP":
            return dict.fromkeys(["output", "flipoutput"], np.full(p["timeSlots"], np.nan))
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
    count = max(each.ndim for each in [*inputs, *own.values()])
    inputs = [matlab(each, count) for each in inputs]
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
        case "LateralInteractionsShifted1D":
            a, b = (p["amplitude" + k] * shifted(x, p, p["sigma" + k]) for k in ("Exc", "Inh"))
            return {"output": a - b + p["amplitudeGlobal"] * x.sum(), "fullSum": x.sum()}
        case "GaussKernel2D" | "GaussKernel3D":
            return {"output": p["amplitude"] * smooth_all(x, p, "sigma")}
        case "MexicanHatKernel2D" | "LateralInteractions2D" | "MexicanHatKernel3D" | "LateralInteractions3D":
            a, b = (p["amplitude" + k] * smooth_all(x, p, "sigma" + k) for k in ("Exc", "Inh"))
            return {"output": a - b + p.get("amplitudeGlobal", 0) * x.sum()} | sums(x)
        case "KernelFFT":
            a, b = (p["amplitude" + k] * fft_kernel(x, p, p["sigma" + k]) for k in ("Exc", "Inh"))
            return {"output": a - b + p["amplitudeGlobal"] * x.sum()}
        case "KernelInverseFFT":
            delta = np.eye(1, x.size).reshape(x.shape)
            a, b = (matlab(p["amplitude" + k] * fft_kernel(delta, p, p["sigma" + k])) for k in ("Exc", "Inh"))
            kernel = a - b + p["amplitudeGlobal"] * bool(p["amplitudeExc"] or p["amplitudeInh"])
            return {"output": np.fft.ifftn(x * np.fft.fftn(kernel)).real}
        case "SingleNodeDynamics":
            return single_node(p, own["activation"] + dt * own["rateOfChange"], sum(inputs))
        case "AttractorDynamics":
            angles = (np.arange(1, x.size + 1) - p["zeroPosition"]) * 2 * np.pi / x.size
            pulls = [-p["amplitude"] * (x * np.sin(phi - angles)).sum() for phi in (inputs[1], *angles)]
            return {"phiDot": pulls[0], "phiDotAll": np.array(pulls[1:])}
        case "ScalarToGaussian":
            position = p["inputScale"] * x.item() + p["inputOffset"]
            return {"position": position, "output": pattern("1D", p | {"position": position})}
        case "CustomStimulusSequence":
            patterns, begun = numbers(p["stimulusPatterns"]), np.flatnonzero(np.array(p["startTimes"]) <= t)
            return {"output": patterns.take(begun[-1], 2 if patterns.ndim == 3 else 0)} if begun.size else {}
        case "LFP" if t % p["interval"] == 0:
            slots = np.append(sum(np.abs(each).mean() for each in inputs), own["output"][0, :-1])
            return {"output": slots, "flipoutput": slots[::-1]}
        case "LateralInteractionsDiscrete":
            return {"output": p["amplitudeExc"] * x + p["amplitudeGlobal"] * x.sum()}
        case "SumAllDimensions":
            return sums(x)
        case "ShiftInput":
            moved = np.full(x.shape, p["fillValue"])
            for site in np.ndindex(x.shape):
                source = np.subtract(site, p["shiftValue"][: x.ndim])
                if p["circular"]:
                    moved[site] = p["amplitude"] * x[*source % x.shape]
                elif 0 <= source[0] < len(x) and 0 <= source[1] < x.shape[1] and not any(site[2:]):
                    moved[site] = p["amplitude"] * x[*source[:2], *site[2:]]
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
        "SumDimension": lambda: summed(x, p),
        "ExpandDimension": lambda: expanded(x, p),
        "FastFourierTransform": lambda: np.fft.fftn(x),
        "Convolution": lambda: convolution(*inputs, p),
        "Interpolation1D": lambda: interpolated(x, p),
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
        self.values[label] = {k: matlab(v) for k, v in initial(e["class"], e["param"]).items()}

    def update(self, label):
        e, own = self.elements[label], self.values[label]
        inputs = [self.values[i["label"]][i["component"]] for i in e["input"]]
        new = update(e["class"], e["param"], own, inputs, self.t, self.dt)
        own |= {k: matlab(v) for k, v in new.items() if k in own}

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

    def times():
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
            return jsonlab(rng.normal(0, 0.5, size))
        fixed = {"cutoffFactor": pick(1, 2.5, 5), "onTimes": pick(times(), [times(), times()]), "h": rng.normal()}
        return fixed.get(name, rng.uniform(3, 9) if name.startswith("tau") else rng.uniform(0.1, 0.9))

    gauss1, gauss2 = "sigma amplitude circular normalized", "sigmaY sigmaX amplitude circularY circularX normalized"
    hat1 = "sigmaExc sigmaInh amplitudeExc amplitudeInh circular normalized cutoffFactor"
    hat2 = (
        "sigmaExcY sigmaExcX sigmaInhY sigmaInhX amplitudeExc amplitudeInh circularY circularX normalized cutoffFactor"
    )
    any_size, way = pick(row, sheet), pick(1, 2)

    def fft(size):
        axes = range(1 if size in (row, column) else len(size))
        widths = {name: [pick(0, 1, 2) for _ in axes] for name in ("sigmaExc", "sigmaInh")}
        return widths | {"circular": [pick(0, 1) for _ in axes], "paddingFactor": pick(1, 3)}

    k = pick(2, 3, 4)
    box, tube, turned, hyper = (m, n, k), (1, 1, k), (k, m, n), (n, 2, k, m)
    gauss3, hat3, hat = (
        " sigmaZ circularZ",
        " sigmaExcZ sigmaInhZ circularZ",
        "amplitudeExc amplitudeInh amplitudeGlobal",
    )
    around, wraps, spectral = pick(row, sheet, box), pick((0, 0), (0, 1), (0, 1), (1, 1)), pick(row, column, box)
    frames, taps = pick(row, sheet), pick(column, row, sheet)
    method = pick("linear", "nearest", "previous", "next", "pchip", "spline")
    shape, points = pick("same", "full", "valid"), [1, m, 2.5, *rng.uniform(0, 10, n - 3)]
    result = {"same": sheet, "full": np.add(sheet, taps) - 1, "valid": np.subtract(sheet, taps) + 1}[shape]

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
        ("TimedBoost", node, "", [], {"onTimes": [times(), times()], "amplitude": pick(0.4, [[0.3], [-0.8]])}),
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
        ("NeuralField", box, "tau h beta", [box, box, box, sheet, tube, row], {}),
        ("GaussStimulus3D", box, gauss2 + gauss3 + " positionY positionX positionZ", [], {}),
        ("CustomStimulus", turned, "pattern", [], {}),
        (
            "GaussKernel3D",
            box,
            f"{gauss2}{gauss3} cutoffFactor",
            [box],
            dict(zip(("circularY", "circularX"), wraps, strict=True)),
        ),
        ("MexicanHatKernel3D", box, hat2 + hat3, [box], {}),
        ("LateralInteractions3D", box, hat2 + hat3 + " amplitudeGlobal", [box], {}),
        ("LateralInteractionsShifted1D", row, hat1 + " amplitudeGlobal", [row], {"shift": pick(1, -2.4, 0.5, 6)}),
        ("KernelFFT", spectral, hat + " normalized", [spectral], fft(spectral)),
        ("FastFourierTransform", around, "", [around], {}),
        (
            "KernelInverseFFT",
            around,
            hat + " normalized",
            ["spectrum"],
            {n: v for n, v in fft(around).items() if "sigma" in n},
        ),
        pick(
            ("MemoryTrace", box, "tauBuild tauDecay threshold", [box], {}),
            ("PointwiseProduct", box, "", [pick(tube, column), box], {}),
            ("ShiftInput", box, "amplitude circular fillValue", [box], {"shiftValue": [1, -2, 1]}),
        ),
        ("ExpandDimension", box, "", [turned], {"inputSize": turned, "outputSize": box, "dimensionMapping": [3, 1, 2]}),
        ("ExpandDimension", hyper, "", [sheet], {"inputSize": sheet, "outputSize": hyper, "dimensionMapping": [4, 1]}),
        ("SumDimension", box, "amplitude", [hyper], {"sumDimensions": 2, "dimensionOrder": [3, 1, 2]}),
        ("SumDimension", (1, k), "amplitude", [box], {"sumDimensions": [2, 1]}),
        ("ExpandDimension", tube, "", [(1, k)], {"inputSize": (1, k), "outputSize": tube, "dimensionMapping": [1, 3]}),
        (
            "SingleNodeDynamics",
            node,
            "tau h beta selfExcitation",
            [node, node],
            {"range": [-1, 0.2], "resolution": pick(0.1, 0.5)},
        ),
        ("AttractorDynamics", row, "amplitude zeroPosition", [row, node], {}),
        ("ScalarToGaussian", row, gauss1 + " inputScale", [node], {"inputOffset": rng.uniform(-2, 11)}),
        ("Convolution", tuple(map(int, result)), "", [sheet, taps], {"flipInputs": pick(0, 1, 2, 3), "shape": shape}),
        (
            "CustomStimulusSequence",
            frames,
            "",
            [],
            {
                "stimulusSize": frames,
                "stimulusPatterns": jsonlab(rng.normal(0, 0.5, (4, n) if frames == row else (m, n, 4))),
                "startTimes": sorted(times() + times()),
            },
        ),
        (
            "Interpolation1D",
            row,
            "",
            [pick(row, column)],
            {"interpolationPoints": points, "method": method, "extrapValue": pick(0.3, "extrap")},
        ),
        ("LFP", node, "", [box, row, node], {"timeSlots": 5, "interval": pick(1, 2, 3)}),
    ]
    made = {
        f"e {i}.{kind}": (kind, {"size": size} | {name: draw(name, size) for name in names.split()} | others, wanted)
        for i, (kind, size, names, wanted, others) in enumerate(plans[j] for j in rng.permutation(len(plans)))
    }
    offers = {
        f"{label}/{name}": matlab(v).shape
        for label, (kind, p, _) in made.items()
        for name, v in initial(kind, p).items()
        if kind != "LFP" and name not in ("position", "input")  # those are NaN or empty at first, or in mid-update
    }
    offers |= {name: "spectrum" for name in offers if "FastFourier" in name}
    wired = [
        (label, kind, p, *(pick(*(name for name in offers if offers[name] == size)) for size in wanted))
        for label, (kind, p, wanted) in made.items()
    ]
    return document(*wired, deltaT=dt, tZero=start)
