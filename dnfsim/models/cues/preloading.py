"""Memories and shifts by arithmetic, as in the paper. Values are by token and cue, with NaN where one is missing."""

import numpy as np
import pandas as pd
import scipy

from dnfsim.models.cues.circuit import TRACE_WIDTH, VALUE, bumps


def traces(values: np.ndarray, talkers: np.ndarray) -> np.ndarray:
    """By cue, site and talker. Hebbian learning with a talker's node on settles at that talker's mean pattern."""
    patterns = [np.nan_to_num(bumps(VALUE, values[talkers == t], TRACE_WIDTH)) for t in range(talkers.max() + 1)]
    return np.stack([pattern.mean(0) for pattern in patterns], axis=-1)


def shifts(values: np.ndarray, talkers: np.ndarray, contexts: np.ndarray | None) -> list[np.ndarray]:
    """What moves each talker's mean to the population's, by talker and cue; and the same for any contexts.

    With contexts, both come from one least-squares regression on their indicators.
    """
    centred = values - np.nanmean(values, 0)
    if contexts is None:
        return [np.nan_to_num(-pd.DataFrame(centred).groupby(talkers).mean().to_numpy())]
    indicators = [scipy.sparse.identity(own.max() + 1, format="csr")[own] for own in (talkers, contexts)]
    design = scipy.sparse.hstack(indicators, format="csr")
    effects = [
        scipy.sparse.linalg.lsqr(design[~np.isnan(cue)], cue[~np.isnan(cue)], 0, 1e-12, 1e-12)[0] for cue in centred.T
    ]
    by_talker, by_context = np.split(-np.transpose(effects), [talkers.max() + 1])
    common = by_context[contexts].mean(0)  # the regression cannot tell whose it is
    return [by_talker + common, by_context - common]
