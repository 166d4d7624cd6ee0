"""Peterson & Barney's vowel measurements."""

from importlib import resources

import pandas as pd


def peterson_barney() -> pd.DataFrame:
    """1,520 American English vowels: 76 talkers who each said 10 vowels twice, in /hVd/ words.

    The columns are `talker`, `group` (man, woman or child), `vowel` (ARPAbet), `repetition` (1 or 2), and
    `f0`, `F1`, `F2` and `F3` in Hz.

    Measured by Peterson, G. E., & Barney, H. L. (1952). Control methods used in a study of the vowels.
    Journal of the Acoustical Society of America, 24(2), 175-184. The values are those of Praat's table
    "Peterson & Barney 1952" (Boersma & Weenink); the repetition is the order of a talker's two rows there.
    """
    with resources.files("dnfsim.datasets").joinpath("peterson_barney_1952.csv").open() as file:
        return pd.read_csv(file, dtype={"talker": str})
