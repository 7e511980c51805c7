"""What the data behind an interval holds, in words: a table's caption, and its notes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gpueval.formulas.basis import ALL_ROWS
from gpueval.formulas.evidence import Sides, takes_exclusions
from gpueval.formulas.names import Metric
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.results import text
from gpueval.results.naming import Naming

FEW = 20  # rows of a class, groups or slices
_SUMMARY_WORDS = {
    None: "",
    "mean": " Values are means over the slices, which are drawn whole.",
    "worst": " Values are those of the worst slice.",
    "gap": " Values are gaps between the extreme slices.",
}
_BIASED = (
    "Luck helps to pick the extreme slices, and this method does not allow for that, so it can "
    "show a difference between slices that are alike. The default method does."
)


class Census(NamedTuple):
    naming: Naming
    counts: Sides  # rows that are not ignored and weigh something
    effective: Sides  # the same, as Kish's numbers
    groups: tuple[np.ndarray, np.ndarray] | None = None  # their number, and the effective one
    group_word: str = "groups"
    summary: str | None = None
    drawn_whole: int | None = None  # how many slices, or groups of them, a mean is drawn from
    undefined: Sequence[str] = ()  # notes on the slices that a summary leaves out
    classical: bool = False  # whether the intervals are plain quantiles of the resamples
    shares: np.ndarray | None = None  # each class's positives, as a share of the weight

    def caption(self) -> str:
        if self.naming.slices is None:
            return f"{', '.join(self._contents())}."
        axis, count = len(self.naming.model_shape), len(self.naming.slices)
        pooled = Sides(*(side.sum(axis=axis) for side in self.counts))
        parts = Census(self.naming, pooled, pooled)._contents()
        parts.append(f"in {_counted(count, 'slices')} of {_counted(self.counts.whole, 'rows')}")
        if self.groups is not None:
            parts[-1] += f" and {_counted(self.groups[0], self.group_word)}"
        summary = _SUMMARY_WORDS[self.summary]
        if self.summary == "mean" and self.drawn_whole is None:
            summary = " Values are means over the slices, which are held fixed."
        elif self.summary in ("worst", "gap") and not self.classical:
            summary = f"{summary[:-1]}, with intervals from simultaneous ones."
        return f"{', '.join(parts)}.{summary}"

    def _contents(self) -> list[str]:
        parts = [_counted(self.counts.whole, "rows")]
        if self.naming.classes.task == BINARY:
            parts.append(f"{_count(self.counts.positives)} positive")
        elif self.naming.classes.task == MULTILABEL:
            parts.append(_counted(self.naming.classes.size, "labels"))
        else:
            parts.append(_counted((self.counts.positives > 0).sum(axis=-1), "classes"))
        if self.groups is not None:
            parts.append(f"in {_counted(self.groups[0], self.group_word)}")
        if _count(self.effective.whole) != _count(self.counts.whole):
            worth = _counted(self.effective.whole, "rows")
            parts.append(f"with weights that make them worth {worth}")
        return parts

    def notes(self, metrics: Collection[Metric]) -> list[str]:
        by_class = [metric for metric in metrics if metric.basis != ALL_ROWS]
        if self.naming.slices is None:
            return [*self._few_groups(), *(self._few_rows(by_class) if by_class else ())]
        if self.drawn_whole is not None:
            return [*self.undefined, *self._few_slices(self.drawn_whole)]
        biased = [_BIASED] * (self.classical and self.summary in ("worst", "gap"))
        return [*self.undefined, *biased, *self._small_slices(by_class)]

    def _few_slices(self, count: int) -> list[str]:
        slices = self.naming.slices
        assert slices is not None
        if not 0 < count < FEW:
            return []
        what = "groups" if count < len(slices) else "cases" if slices.cases else "slices"
        note = (
            f"There are only {count} {what}, and the mean takes them for a sample of many, so its "
            "interval is wide and rough."
        )
        if what == "slices":
            note += " If these slices are all that matter, pass stratify=True to hold them fixed."
        return [note]

    def _small_slices(self, by_class: list[Metric]) -> list[str]:
        slices, (positives, negatives, whole) = self.naming.slices, self.counts
        assert slices is not None
        amounts = {"rows": whole}
        if by_class and self.naming.classes.task == BINARY:
            amounts = {"positive rows": positives[..., 0], "negative rows": negatives[..., 0]}
        elif by_class:
            amounts = {"rows of some class": self._class_rows(by_class).min(axis=-1)}
        if self.groups is not None:
            amounts[self.group_word] = self.groups[0]
        notes = []
        for what, amount in amounts.items():
            fewest = amount.min(axis=tuple(range(amount.ndim - 1)))
            if (fewest < FEW).any():
                notes.append(f"Slices with fewer than {FEW} {what}: {_fewest(slices.ids, fewest)}.")
        if self.groups is not None and self.groups[0].max(initial=0) == 1:
            notes[-1] = (
                f"Each slice is within one of the {self.group_word}, which are drawn whole, so "
                "nothing shows how its value would vary. For an interval over the slices, pass "
                "summary='mean'."
            )
        return notes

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

    def _class_rows(self, metrics: list[Metric]) -> np.ndarray:
        """Each class's rows, or infinity if it has none or these metrics all leave it out."""
        positives = self.counts.positives
        used = self.naming.classes.averaged if all(map(takes_exclusions, metrics)) else True
        return np.where((positives > 0) & used, positives, np.inf)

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
        fewest = self._class_rows(metrics).reshape(-1, classes.size).min(axis=0)
        if not (fewest < FEW).any():
            return []
        kind = "Labels" if classes.task == MULTILABEL else "Classes"
        note = f"{kind} with fewer than {FEW} rows: {_fewest(classes.labels, fewest)}."
        averaged = np.any((fewest < FEW) & classes.averaged)
        if averaged and any(metric.average in ("macro", "weighted", "ovo") for metric in metrics):
            note += (
                " An average over such classes can be biased, and its interval may then miss the "
                "true value."
            )
        return [note]


def _fewest(names: Sequence | np.ndarray, counts: np.ndarray) -> str:
    """The first few of those with fewer than FEW, from the smallest up, with their counts."""
    small = np.flatnonzero(counts < FEW)
    first = small[np.argsort(counts[small], kind="stable")[:5]]
    return text.listed([f"{names[place]} ({counts[place]:.0f})" for place in first], len(small))


def _counted(values: np.ndarray | int, plural: str) -> str:
    return text.counted(_count(values), plural)


def _count(values: np.ndarray | int) -> str:
    """One number or, where it differs among the models or slices, their range."""
    values = values if np.size(values) else 0
    ends = dict.fromkeys(f"{end:,.0f}" for end in (np.min(values), np.max(values)))
    return " to ".join(ends)
