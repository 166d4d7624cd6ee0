"""TRACE's equations as plain loops over units, written apart from the package's arrays and gathers."""

import math

import numpy as np

DEFAULTS = {
    **{"alpha_if": 1.0, "alpha_fp": 0.02, "alpha_pw": 0.05, "alpha_wp": 0.03, "alpha_pf": 0.0},
    **{"gamma_f": 0.04, "gamma_p": 0.04, "gamma_w": 0.03, "decay_f": 0.01, "decay_p": 0.03, "decay_w": 0.05},
    **{"rest_f": -0.1, "rest_p": -0.1, "rest_w": -0.01, "min": -0.3, "max": 1.0, "attention": 1.0, "bias": 0.0},
    **{"f_slices": 99, "slices_per_phon": 3, "delta_input": 6, "nreps": 1, "length_normalization": 0},
    **{"freq_rest_scale": 0.0, "freq_rest_const": 1.0, "freq_weight_scale": 0.0},
}
TAPS = {1: 0.75 / 2.625, 2: 1 / 2.625, 3: 0.75 / 2.625}


def lg(x):
    return 0.434294482 * math.log(x)


def make_input(segments, spread, parameters):
    """Segments are pairs of features by dimension and level, and a duration."""
    v = DEFAULTS | parameters
    heard, centre = np.zeros((*segments[0][0].shape, v["f_slices"])), v["delta_input"]
    for features, duration in segments:
        if centre >= v["f_slices"]:
            break
        for c, t in np.ndindex(len(spread), v["f_slices"]):
            reach, distance = spread[c] * duration, abs(t - centre)
            if distance < math.floor(reach):
                heard[c, :, t] += features[c] * (v["max"] - (v["max"] - max(v["min"], 0)) * distance / reach)
        centre += math.floor(v["delta_input"] * duration + 0.5)
    return np.clip(heard, v["min"], v["max"])


def run(heard, features, spread, words, frequencies, parameters, cycles, contexts=(), allophones=()):
    """The three layers at the end. Words are lists of phoneme numbers.

    A context is (phoneme, towards, share, neighbour, -1 if the neighbour comes before or +1 if after).
    """
    v = DEFAULTS | parameters
    T, K = v["f_slices"], v["slices_per_phon"]
    S, e = T // K, v["delta_input"] // K
    rises = np.array([[v["freq_rest_scale"] * lg(v["freq_rest_const"] + f) if f > 0 else 0] for f in frequencies])
    gains = [1 + v["freq_weight_scale"] * lg(f) if f > 0 else 1 for f in frequencies]
    windows = np.zeros((len(spread), T, S))
    for c, t, s in np.ndindex(windows.shape):
        norm = sum(max(1 - abs(d) / spread[c], 0) ** 2 for d in range(-20, 21))
        windows[c, t, s] = max(1 - abs(K * s - t) / spread[c], 0) / norm

    def clip(x):
        return np.clip(x, v["min"], v["max"])

    def update(a, n, rest, decay):
        return clip(a + n * np.where(n > 0, v["max"] - a, a - v["min"]) - decay * (a - rest))

    def at(layer, unit, s):
        return max(layer[unit, s], 0) if 0 <= s < S else 0

    def cells(s):
        return [cell for cell in (s - 1, s) if 0 <= cell <= S - 2]

    def extent(word, u):
        return range(u, u + 2 * len(word) if u + 2 * len(word) <= S else S - 1)

    def phoneme_input(F, P, W):
        match = v["alpha_fp"] * np.einsum("pcv,cvt,cts->ps", features, np.maximum(F, 0), windows)
        net, pooled = match.copy(), np.zeros(S)
        for p, s in np.ndindex(P.shape):
            pooled[cells(s)] += at(P, p, s)
        for p, s in np.ndindex(P.shape):
            net[p, s] -= v["gamma_p"] * (pooled[cells(s)].sum() - (s <= S - 2) * len(cells(s)) * at(P, p, s))
        for s in range(S):
            for p, towards, share, neighbour, side in contexts:
                scale = np.linalg.norm(features[p]) / np.linalg.norm(
                    (1 - share) * features[p] + share * features[towards]
                )
                changed = scale * ((1 - share) * match[p, s] + share * match[towards, s])
                net[p, s] += at(P, neighbour, s + side * e) * (changed - match[p, s])
            for p, q in allophones:
                net[p, s] += v["gamma_p"] * len(cells(s)) * P[q, s]
        for w, s in np.ndindex(len(words), S - 1):
            for o, p in enumerate(words[w]):
                gain = 1 if v["freq_weight_scale"] < 0 else gains[w]
                net[p, s] += v["alpha_wp"] * gain * sum(k * at(W, w, s - 2 * o + 2 - j) for j, k in TAPS.items())
        return net

    def word_input(P, W):
        net, pooled, mean = np.zeros(W.shape), np.zeros(S), np.mean([len(word) for word in words])
        for w, u in np.ndindex(W.shape):
            pooled[extent(words[w], u)] += at(W, w, u) ** 2
        for w, u in np.ndindex(W.shape):
            taps = [(o, p, j) for o, p in enumerate(words[w]) for j in range(1, min(3, 2 * e - 1) + 1)]
            support = sum(TAPS[j] * at(P, p, u + e * o + e - j) for o, p, j in taps) * (u <= S - 2)
            rivals = sum(min(3, pooled[cell]) - at(W, w, u) ** 2 for cell in extent(words[w], u))
            share = min(1, mean / len(words[w])) if v["length_normalization"] else 1
            net[w, u] = 2 * v["alpha_pw"] * gains[w] * support - v["gamma_w"] * share * rivals
        return v["attention"] * net - v["bias"]

    F = update(np.full(heard.shape, clip(v["rest_f"])), heard * (np.arange(T) == 0), v["rest_f"], v["decay_f"])
    P, W = np.full((len(features), S), clip(v["rest_p"])), np.full((len(words), S), clip(v["rest_w"])) + rises
    at_once = max(v["nreps"], 1)
    for n, repeat in np.ndindex(cycles, max(-v["nreps"], 1)):
        due = (np.arange(T) > n * at_once) & (np.arange(T) <= (n + 1) * at_once)
        rivals = np.maximum(F, 0).sum(1, keepdims=True) - np.maximum(F, 0)
        net = (repeat == 0) * (due * clip(v["alpha_if"] * heard) - v["gamma_f"] * rivals)
        net += v["alpha_pf"] * np.einsum("pcv,ps,cts->cvt", features, np.maximum(P, 0), windows)
        F, P, W = (
            update(F, net, v["rest_f"], v["decay_f"]),
            update(P, phoneme_input(F, P, W), v["rest_p"], v["decay_p"]),
            update(W, word_input(P, W), v["rest_w"] + rises, v["decay_w"]),
        )
    return {"feature": F.reshape(-1, T), "phoneme": P, "word": W}
