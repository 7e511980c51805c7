"""What the data behind an interval holds, in words: a table's caption, and its notes."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gpueval.formulas.basis import ALL_ROWS
from gpueval.formulas.evidence import Sides
from gpueval.formulas.names import Metric
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.results import text
from gpueval.results.naming import Naming

FEW = 20  # rows of a class, or groups


class Census(NamedTuple):
    naming: Naming
    counts: Sides  # rows that are not ignored and weigh something
    effective: Sides  # the same, as Kish's numbers
    groups: tuple[np.ndarray, np.ndarray] | None = None  # their number, and the effective one
    group_word: str = "groups"

    def caption(self) -> str:
        parts = [f"{_count(self.counts.whole)} rows"]
        if self.naming.classes.task == BINARY:
            parts.append(f"{_count(self.counts.positives)} positive")
        elif self.naming.classes.task == MULTILABEL:
            parts.append(f"{self.naming.classes.size:,} labels")
        else:
            parts.append(f"{_count((self.counts.positives > 0).sum(axis=-1))} classes")
        if self.groups is not None:
            parts.append(f"in {_count(self.groups[0])} {self.group_word}")
        if _count(self.effective.whole) != _count(self.counts.whole):
            parts.append(f"with weights that make them worth {_count(self.effective.whole)} rows")
        return ", ".join(parts) + "."

    def notes(self, metrics: Collection[Metric]) -> list[str]:
        by_class = [metric for metric in metrics if metric.basis != ALL_ROWS]
        return [*self._few_groups(), *(self._few_rows(by_class) if by_class else ())]

    def _few_groups(self) -> list[str]:
        if self.groups is None:
            return []
        count, effective = (float(np.min(each)) for each in self.groups)
        if count >= FEW:
            return [
                f"A few of the {count:,.0f} {self.group_word} hold most of the data, so they are "
                f"worth only {effective:.1f} of equal size, and the intervals are wide."
            ] * (effective < FEW / 2)
        note = f"There are only {count:.0f} {self.group_word}, so the intervals are wide and rough."
        if self.group_word == "groups":
            note += (
                " groups is for rows that depend on each other, such as one patient's scans. For "
                "a result for each sex or site, use by."
            )
        return [note]

    def _few_rows(self, metrics: list[Metric]) -> list[str]:
        classes, (positives, negatives, _) = self.naming.classes, self.counts
        if classes.task == BINARY:
            sides = ("positive", positives.min()), ("negative", negatives.min())
            return [
                f"There {'is only 1' if count == 1 else f'are only {count:.0f}'} {side} "
                f"row{'s' * int(count != 1)}, so metrics that rest on them are unsure."
                for side, count in sides
                if 0 < count < FEW
            ]
        fewest = np.where(positives > 0, positives, np.inf).reshape(-1, classes.size).min(axis=0)
        rare = np.flatnonzero(fewest < FEW)
        if not len(rare):
            return []
        rare = rare[np.argsort(fewest[rare], kind="stable")]
        named = [f"{classes.labels[place]} ({fewest[place]:.0f})" for place in rare[:5]]
        kind = "Labels" if classes.task == MULTILABEL else "Classes"
        note = f"{kind} with fewer than {FEW} rows: {text.listed(named, len(rare))}."
        if any(metric.average in ("macro", "weighted", "ovo") for metric in metrics):
            note += (
                " An average over such classes can be biased, and its interval may then miss the "
                "true value."
            )
        return [note]


def _count(values: np.ndarray) -> str:
    """One number or, where the models have truths of their own, their range."""
    ends = dict.fromkeys(f"{end:,.0f}" for end in (np.min(values), np.max(values)))
    return " to ".join(ends)
