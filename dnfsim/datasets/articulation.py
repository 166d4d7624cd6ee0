"""How the phonemes of American English are made, by the usual categories of phonetics."""

import pandas as pd

NONE, OTHER = "none", "other"

_FEATURES = {
    "manner": {
        "stop": "P B T D K G",
        "affricate": "CH JH",
        "fricative": "F V TH DH S Z SH ZH HH",
        "nasal": "M N NG",
        "approximant": "L R W Y",
        "vowel": "IY IH EH AE AA AO UH UW AH ER",
        "diphthong": "EY AY OY AW OW",
    },
    "place": {
        "labial": "P B M F V W",
        "dental": "TH DH",
        "alveolar": "T D N S Z L",
        "postalveolar": "SH ZH CH JH R ER",
        "palatal": "Y",
        "velar": "K G NG",
        "glottal": "HH",
    },
    "voicing": {
        "voiceless": "P T K CH F TH S SH HH",
        "voiced": "B D G JH V DH Z ZH M N NG L R W Y IY IH EH AE AA AO UH UW AH ER EY AY OY AW OW",
    },
    "height": {"high": "IY UW", "near-high": "IH UH", "mid": "EH EY AH ER AO OW OY", "low": "AE AA AY AW"},
    # A diphthong counts by where it ends.
    "backness": {"front": "IY IH EH AE EY AY OY", "central": "AH ER", "back": "AA AO UH UW OW AW"},
    "rounding": {"rounded": "AO UH UW OW OY AW W", "unrounded": "IY IH EH AE AA AH ER EY AY"},
}


def articulatory_features() -> pd.DataFrame:
    """Six features of each ARPAbet phoneme, which tell all 39 apart. One that does not apply is `"none"`."""
    columns = {
        feature: {phoneme: value for value, phonemes in values.items() for phoneme in phonemes.split()}
        for feature, values in _FEATURES.items()
    }
    return pd.DataFrame(columns).fillna(NONE).sort_index()
