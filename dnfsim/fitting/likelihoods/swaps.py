"""Describing reports as those of the target, those of another item and guesses (Bays, Catalao & Husain 2009)."""

import numpy as np
import scipy  # its parts load on first use

KINDS = ("target", "swap", "guess")


def wrapped(differences: np.ndarray, period: float | None) -> np.ndarray:
    """The short way round, if there is a ring."""
    return differences if period is None else differences - period * np.round(differences / period)


def mixture(errors: np.ndarray, shown: np.ndarray, frequencies: np.ndarray, span: float, ring: bool) -> np.ndarray:
    """The likeliest shares of the three kinds.

    Args:
        errors: By trial, the report's distance from the target and then from each other item.
        shown: A mask of the items that there were.
        frequencies: How often each trial counts.
        span: The length of the ring, or of the line over which guesses fall.
        ring: Whether the noise is von Mises, or else normal.
    """
    turns = 2 * np.pi * errors / span
    squares, others = 2 - 2 * np.cos(turns) if ring else turns**2, shown[:, 1:].sum(1)
    weights = np.column_stack([np.ones(len(errors)), shown[:, 1:] / np.maximum(others, 1)[:, None]])

    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        precision, shares = np.exp(logs[0]), np.exp([0, logs[1], logs[2]])
        if ring:
            height, mean = (
                1 / scipy.special.i0e(precision),
                2 - 2 * scipy.special.i1e(precision) / scipy.special.i0e(precision),
            )
        else:
            height, mean = np.sqrt(2 * np.pi * precision), 1 / precision
        each = weights * height * np.exp(-precision * squares / 2) * shares[np.minimum(np.arange(shown.shape[1]), 1)]
        density, total = each.sum(1) + shares[2], 1 + shares[1] * (others > 0) + shares[2]
        slopes = [
            (each * (mean - squares)).sum(1) * precision / 2 / density,
            each[:, 1:].sum(1) / density - shares[1] * (others > 0) / total,
            shares[2] / density - shares[2] / total,
        ]
        return -np.average(np.log(density / total), weights=frequencies), -np.average(slopes, 1, frequencies)

    start = [-np.log(np.median(squares[:, 0]) + 1e-6), -2, -2]
    logs = scipy.optimize.minimize(surprise, start, jac=True, bounds=[(-3, 14), (-12, 12), (-12, 12)]).x
    shares = np.exp([0, logs[1], logs[2]]) * np.column_stack([np.ones(len(others)), others > 0, np.ones(len(others))])
    return np.average(shares / shares.sum(1, keepdims=True), 0, frequencies)
