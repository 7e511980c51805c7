"""`Comparison`: every pair of models, and which of them cannot be told from the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpueval.results import text
from gpueval.results.interval import Interval


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The pairwise arrays are (models, models), and compare the row's model with the column's."""

    metric: str
    test: str
    correction: str | None
    higher_is_better: bool
    models: list | None
    backend: str
    interval: Interval  # of each model
    difference: np.ndarray  # row minus column
    low: np.ndarray
    high: np.ndarray
    statistic: np.ndarray  # a z score; for McNemar's test, the smaller count of disagreements
    p_value: np.ndarray
    p_adjusted: np.ndarray
    p_best: np.ndarray | None  # from a bootstrap: the share of resamples that each model wins

    @property
    def ranking(self) -> np.ndarray:
        """The models' numbers, best first."""
        estimate = self.interval.estimate
        return np.argsort(-estimate if self.higher_is_better else estimate, kind="stable")

    @property
    def tied_with_best(self) -> np.ndarray:
        """Whether each model's adjusted p-value against the best is at least 1 - confidence."""
        return self.p_adjusted[:, self.ranking[0]] >= 1 - self.interval.confidence

    def to_pandas(self) -> Any:
        """A row for each pair, the better model first, in the order of the ranking."""
        import pandas as pd

        first, second = self.ranking[np.array(np.triu_indices(len(self.ranking), 1))]
        names = self.models or range(len(self.ranking))
        pairs = {"first": [names[i] for i in first], "second": [names[i] for i in second]}
        fields = ("difference", "low", "high", "statistic", "p_value", "p_adjusted")
        return pd.DataFrame(pairs | {name: getattr(self, name)[first, second] for name in fields})

    def _verdicts(self) -> np.ndarray:
        """For each model: "best", "tied", "worse" or "undefined"."""
        best = self.ranking[0]
        verdicts = np.where(self.tied_with_best, "tied", "worse").astype(object)
        verdicts[best] = "best"
        verdicts[np.isnan(self.p_adjusted[:, best])] = "undefined"
        return verdicts

    def __repr__(self) -> str:
        best, tied, verdicts = self.ranking[0], self.tied_with_best, self._verdicts()
        names = self.models or [f"model {i}" for i in range(len(tied))]
        level = f"{100 * self.interval.confidence:g}%"
        shares = ["p_best"] * (self.p_best is not None)
        rows: list[list] = [
            ["", f"{self.metric} [{level}]", f"minus the best [{level}]", "p", *shares, ""]
        ]
        for i in text.shortened(self.ranking):
            if i is None:
                rows.append(["..."])
                continue
            p = self.p_adjusted[i, best]
            gap = [text.number(x[i, best]) for x in (self.difference, self.low, self.high)]
            against = ["", ""] if i == best else ["{} [{}, {}]".format(*gap), f"{p:.2g}"]
            share = [] if self.p_best is None else [f"{self.p_best[i]:.3f}"]
            rows.append([names[i], self.interval.text_at((i,)), *against, *share, verdicts[i]])
        others = [text.printable(names[i]) for i in self.ranking[1:] if tied[i]]
        listed = ", ".join(others[:10]) + (f" and {len(others) - 10} more" if others[10:] else "")
        test = {
            "bootstrap": "Paired bootstrap",
            "delong": "DeLong's test",
            "mcnemar": "McNemar's exact test",
        }
        correction = (
            f"{self.correction.capitalize()}'s correction" if self.correction else "no correction"
        )
        return (
            f"{text.table(rows)}\n\n{test[self.test]}, with {correction}. "
            f"Cannot be told from {text.printable(names[best])}: {listed or 'none'}."
        )
