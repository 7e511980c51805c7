"""`Comparison`: every pair of models, and which of them are worse than the best."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpueval.results import text
from gpueval.results.display import Block, Displayed, Table
from gpueval.results.interval import Interval

BEST, REFERENCE, UNDEFINED = "best", "reference", "undefined"
BETTER, WORSE, INCONCLUSIVE = "better", "worse", "inconclusive"
_TEST_NAMES = {
    "bootstrap": "Paired bootstrap test",
    "delong": "DeLong's test",
    "mcnemar": "McNemar's exact test",
}


class Standing(NamedTuple):
    """Each model against the best or the reference, corrected for the number of models.

    The interval of a model's difference leaves out 0 just when its p-value is significant.
    """

    against: int  # that model's place
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray


def rank(estimate: np.ndarray, higher_is_better: bool) -> np.ndarray:
    return np.argsort(-estimate if higher_is_better else estimate, kind="stable")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Every pair of models, and which of them are worse than the best.

    Attributes
    ----------
    interval : Interval
        Each model's own.
    difference, low, high, statistic, p_value, p_adjusted : ndarray
        Of shape (models, models): the row's model against the column's.
    ranking, verdicts, tied_with_best, p_best
        For each model, where it stands.
    notes : list of str
        What a reader must know, in plain sentences.

    Examples
    --------
    >>> y = np.arange(40) % 2
    >>> ge.compare(y, {"old": 0 * y, "new": y}, task="binary", metric="accuracy").verdicts
    ['worse', 'best']
    """

    metric: str
    test: str  # the one that ran: "bootstrap", "delong" or "mcnemar"
    correction: str | None
    higher_is_better: bool
    models: list | None
    backend: str
    interval: Interval  # of each model
    difference: np.ndarray  # row minus column
    low: np.ndarray
    high: np.ndarray
    statistic: np.ndarray  # z or t; for McNemar's test, the smaller count of disagreements
    p_value: np.ndarray
    p_adjusted: np.ndarray
    p_best: np.ndarray | None  # the share of resamples that each model wins, if any were drawn
    tied_with_best: np.ndarray  # whether these rows leave open that the model is the best
    best_lower_bound: float  # for the winner's true value; an upper one where lower is better
    standing: Standing
    reference: Any
    runs: list[int] | None  # how many each model is the mean of
    notes: list[str]
    _data: str  # the rows, in words

    @property
    def ranking(self) -> np.ndarray:
        """The models' numbers, best first."""
        return rank(self.interval.estimate, self.higher_is_better)

    @property
    def verdicts(self) -> list[str]:
        """For each model: "best", "worse", "inconclusive" or "undefined".

        With a reference they are against that, and may also be "reference" or "better".
        """
        against, p_value = self.standing.against, self.standing.p_value
        ahead = (self.difference[:, against] > 0) == self.higher_is_better
        significant = p_value < 1 - self.interval.confidence
        verdicts = np.where(significant, np.where(ahead, BETTER, WORSE), INCONCLUSIVE)
        verdicts[against] = BEST if self.reference is None else REFERENCE
        verdicts[np.isnan(p_value)] = UNDEFINED
        return verdicts.tolist()

    def _pairs(self) -> np.ndarray:
        """The pairs that were tested, as (2, pairs), the better model first."""
        pairs = self.ranking[np.array(np.triu_indices(len(self.ranking), 1))]
        if self.reference is None:
            return pairs
        return pairs[:, (pairs == self.standing.against).any(axis=0)]

    def _names(self) -> list:
        return self.models or [f"model {i}" for i in range(len(self.ranking))]

    def to_pandas(self) -> Any:
        """A data frame with a row for each pair tested, the better model first.

        Examples
        --------
        >>> y = np.arange(40) % 2
        >>> result = ge.compare(y, {"old": 0 * y, "new": y}, task="binary", metric="accuracy")
        >>> result.to_pandas()[["first", "second", "difference"]].to_numpy().tolist()
        [['new', 'old', 0.5]]
        """
        import pandas as pd

        first, second = self._pairs()
        names = self.models or range(len(self.ranking))
        pairs = {"first": [names[i] for i in first], "second": [names[i] for i in second]}
        fields = ("difference", "low", "high", "statistic", "p_value", "p_adjusted")
        return pd.DataFrame(pairs | {name: getattr(self, name)[first, second] for name in fields})

    def _blocks(self) -> list[Block]:
        (against, low, high, p_value), verdicts, names = self.standing, self.verdicts, self._names()
        confidence = self.interval.confidence
        level = f"{100 * confidence:g}%"
        shares = ["p_best"] * (self.p_best is not None)
        target = "the best" if self.reference is None else "the reference"
        corrected = len(names) > 2 and (self.reference is None or self.correction is not None)
        headings = [f"minus {target} [{level}]", "corrected p" if corrected else "p"]

        def row(i: int) -> list:
            gap = f"{text.number(self.difference[i, against])} {text.interval(low[i], high[i])}"
            tested = ["", ""] if i == against else [gap, _p_text(p_value[i], confidence)]
            share = [] if self.p_best is None else [f"{self.p_best[i]:.3f}"]
            return [names[i], self.interval.text_at((i,)), *tested, *share, verdicts[i]]

        rows = [["", f"{self.metric} [{level}]", *headings, *shares, ""]]
        rows += text.shortened(self.ranking, row)
        return [Table(rows), [*self._method(corrected), *self._findings(level)], self.notes]

    def _method(self, corrected: bool) -> list[str]:
        data, test = self._data, _TEST_NAMES[self.test]
        if self.runs is not None:
            counts = " to ".join(map(str, dict.fromkeys((min(self.runs), max(self.runs)))))
            data += f" Each value is the mean of {counts} runs."
            test += " over rows and runs"
        if corrected:
            author = "Hsu" if self.reference is None else str(self.correction).capitalize()
            test += f", with {author}'s correction of each difference's p-value and interval"
        return [data, self.interval._caption(), f"{test}."]

    def _findings(self, level: str) -> list[str]:
        names, verdicts, best = self._names(), self.verdicts, self.ranking[0]
        still_open = [str(names[i]) for i in self.ranking if verdicts[i] == INCONCLUSIVE]
        lines = []
        if still_open:
            lines.append(
                f"These rows cannot tell {names[self.standing.against]} from "
                f"{text.listed(still_open[:10], len(still_open))}. That does not make them equal."
            )
        if not np.isnan(self.best_lower_bound):
            lines.append(
                f"Allowing for its being picked from {len(names):,}, {names[best]} scores "
                f"{'at least' if self.higher_is_better else 'at most'} "
                f"{text.number(self.best_lower_bound)} with {level} confidence."
            )
        return lines


def _p_text(p_value: float, confidence: float) -> str:
    """Two digits, or as many more as keep it on its own side of the significance level."""
    alpha = round(1 - confidence, 12)
    shown = (f"{p_value:.{digits}g}" for digits in range(2, 18))
    return next(digits for digits in shown if (float(digits) < alpha) == (p_value < alpha))
