"""How well any model's responses agree with the intended categories, and with listeners."""

import dataclasses

import numpy as np
import pandas as pd

from dnfsim.models.cues.tokens import Tokens


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    """A model's responses to tokens.

    Attributes:
        tokens: What was heard.
        categories: The model's.
        shares: Each category's share of the model's output, by token.
    """

    tokens: Tokens
    categories: pd.Index
    shares: np.ndarray

    @property
    def category(self) -> np.ndarray:
        """The number of each token's intended category; -1 if the model does not know it."""
        return self.categories.get_indexer(pd.Index(self.tokens.categories))

    def _by_token(self) -> pd.DataFrame:
        intended = self.category[:, None] == np.arange(len(self.categories))
        scores = {
            "accuracy": self.shares.argmax(1) == self.category,
            "accuracy_probabilistic": (self.shares * intended).sum(1),
        }
        listeners = {} if self.tokens.listeners is None else {"listeners": self.tokens.listeners}
        return pd.DataFrame(scores | listeners, dtype=float)

    @property
    def accuracy(self) -> float:
        """How often the category with the largest share is the intended one."""
        return float(self._by_token()["accuracy"].mean())

    @property
    def accuracy_probabilistic(self) -> float:
        """The intended category's mean share."""
        return float(self._by_token()["accuracy_probabilistic"].mean())

    def by_category(self) -> pd.DataFrame:
        """For each intended category, the number of tokens, both accuracies, and that of any listeners."""
        groups = self._by_token().groupby(pd.Index(self.tokens.categories, name="category"), sort=False)
        return pd.concat([groups.size().rename("n"), groups.mean()], axis=1)

    def summary(self) -> dict[str, float]:
        """Both accuracies. With listeners, also the root mean square over categories of how far each is from theirs."""
        scores = {"accuracy": self.accuracy, "accuracy_probabilistic": self.accuracy_probabilistic}
        table = self.by_category()
        if "listeners" not in table or table["listeners"].isna().all():
            return scores
        errors = table[list(scores)].sub(table["listeners"], axis=0).pow(2).mean().pow(0.5)
        return scores | {"rmse": float(errors.iloc[0]), "rmse_probabilistic": float(errors.iloc[1])}
