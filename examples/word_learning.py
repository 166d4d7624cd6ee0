"""Cross-situational word learning with a 2-D memory trace. The model and its parameters are ours.

A word is heard with its object and one or two others in view, so no single trial says which is meant. A field
over words and object features makes one peak where the word's ridge crosses an object's, and its trace favours
that crossing next time. Only the right pairing is there every time, so it wins.
"""

import numpy as np
import pandas as pd

import dnfsim as dnf
from examples.study import effort, proportions, run

WORDS, BLOCKS, IN_VIEW = 6, 8, (2, 3)
FEATURES = 6.0 * np.arange(WORDS) + 3  # of each word's object


def learner() -> dnf.Network:
    word, feature, thing = dnf.Axis("word", WORDS), dnf.Axis("feature", 36, circular=True), dnf.Axis("object", WORDS)
    kernel = dnf.GaussKernel(width=(0, 1), excitation=9, global_inhibition=2.2)
    return dnf.Network(
        {
            "heard": dnf.GaussInput(word, position=0, width=0, amplitude=4),
            "seen": dnf.GaussInput([thing, feature], FEATURES, width=1, amplitude=np.zeros(WORDS), over="feature"),
            "pairing": dnf.Field([word, feature], tau=8, resting_level=-7, kernel=kernel, noise=dnf.Noise(0.5)),
            "lexicon": dnf.MemoryTrace([word, feature], tau_build=200, tau_decay=5000),
        },
        {
            "hear": dnf.Connection("heard", "pairing"),
            "see": dnf.Connection("seen", "pairing"),
            "learn": dnf.Connection("pairing", "lexicon"),
            "recall": dnf.Connection("lexicon", "pairing", 2.0),
        },
    )


def scenes(participants: int) -> pd.DataFrame:
    """For each participant and block, every word once in a random order, with random other objects."""
    rng = np.random.default_rng(0)
    rows = []
    for participant in range(participants):
        in_view = IN_VIEW[participant % len(IN_VIEW)]
        for block in range(1, BLOCKS + 1):
            for word in rng.permutation(WORDS):
                others = rng.choice(np.delete(np.arange(WORDS), word), in_view - 1, replace=False)
                rows.append((in_view, block, word, 3.0 * np.isin(np.arange(WORDS), [word, *others])))
    return pd.DataFrame(rows, columns=["objects in view", "block", "word", "scene"])


def study(participants: int) -> pd.DataFrame:
    """How often the learner looks at the named object, by block."""
    trials = scenes(participants)
    look = {"look": dnf.PeakPosition("pairing", axis="feature")}
    experiment = dnf.Experiment(
        [dnf.Phase(100, {"heard.position": "word", "seen.amplitude": "scene"}, measure=look)],
        trials,
        participants=participants,
        order=np.arange(len(trials)).reshape(participants, -1),
    )
    table = dnf.run_experiment(learner(), experiment)
    table["correct"] = (table["look"] - FEATURES[table["word"]]).abs() < 3
    return table.pivot_table("correct", index="block", columns="objects in view")


if __name__ == "__main__":
    run(
        __doc__,
        "word_learning",
        study,
        lambda table, ax: proportions(table, ax).set(ylabel="looks at the named object", title="Word learning"),
        participants=effort(300, quick=12),
    )
