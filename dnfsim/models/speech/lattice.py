"""The best paths through a lattice of words."""

import numpy as np

Path = tuple[int, ...]


def best_in_lattice(
    words: np.ndarray, dummies: np.ndarray, priors: np.ndarray, lengths: np.ndarray, segments: int, count: int
) -> list[tuple[float, Path]]:
    """The `count` best paths that cover all segments, with their log scores. A dummy of length `n` is `-n`.

    Args:
        words: Log scores by word and start.
        dummies: Log scores by length and start.
        priors: Log scores by context and word. A context is the word before; the last is none, or a dummy.
        lengths: Of the words.
        segments: How many there are.
        count: How many paths to give.
    """
    # For each place, the ways to reach it: rows of a score, the last item, and where and in which way that began.
    arriving: list[list[np.ndarray]] = [[np.array([[0.0, -1, -1, -1]])], *([] for _ in range(segments))]
    kept: list[np.ndarray] = []
    for start in range(segments + 1):
        ways = np.concatenate(arriving[start])
        contexts = np.where((ways[:, 1] < 0) | (len(priors) == 1), -1, ways[:, 1]).astype(int)
        order = np.lexsort((-ways[:, 0], contexts))
        best = order[np.arange(len(order)) - np.searchsorted(contexts[order], contexts[order]) < count]
        best = best[np.argsort(-ways[best, 0], kind="stable")]
        kept.append(ways[best])
        scores = ways[best, :1] + priors[contexts[best]] + words[:, min(start, segments - 1)]
        sources = np.argpartition(-scores, min(count, len(best)) - 1, axis=0)[:count]
        for length in range(1, segments - start + 1):
            fitting, before = np.flatnonzero(lengths == length), np.arange(len(best))[:count]
            real = scores[sources[:, fitting], fitting], fitting, start, sources[:, fitting]
            dummy = kept[start][before, 0] + dummies[length - 1, start], -length, start, before
            arriving[start + length] += [
                np.stack(np.broadcast_arrays(*each), -1).reshape(-1, 4) for each in (real, dummy)
            ]

    def path(way: np.ndarray) -> Path:
        items = []
        while way[2] >= 0:
            items.append(int(way[1]))
            way = kept[int(way[2])][int(way[3])]
        return tuple(reversed(items))

    return [(float(way[0]), path(way)) for way in kept[-1][:count]]
