"""Areas under ROC and precision-recall curves, summed in fixed point.

A step is one distinct score (or one bin of a grid). Lowering the threshold past it takes the
counts from (tp_before, fp_before) to (tp_after, fp_after). With P positives and N negatives in
all, every count as float64, and eP and eN the exponents that `frexp` gives for P and N:

    gain     = (tp_after - tp_before) * 2^(52 - eP)
    ROC term = gain * (((N - fp_after) + (N - fp_before)) * 2^-(eN + 1))
    PR term  = gain * (tp_after / (tp_after + fp_after)), or 0 where that is 0/0

Each term is split into the integers floor(term) and floor((term - floor(term)) * 2^20), whose
sums are exact in any order. A step with no positives adds nothing, so it may be left out.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from gpueval.numerics.limbs import scale

WHOLE_BITS = 52
FRACTION_BITS = 20
ROC, PR = "roc", "pr"


@dataclass
class AreaSums:
    """What a backend knows of some rankings. The arrays share their leading axes."""

    positives: np.ndarray  # float64
    negatives: np.ndarray
    roc: np.ndarray  # int64 (..., 2): the sums of the terms' whole and fractional parts
    pr: np.ndarray  # likewise; either may be left at 0 when it was not asked for

    @classmethod
    def concatenate(cls, parts: Sequence["AreaSums"], axis: int = 0) -> "AreaSums":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(p, name) for p in parts], axis) for name in names))

    def reshape(self, shape: tuple[int, ...]) -> "AreaSums":
        totals = (self.positives.reshape(shape), self.negatives.reshape(shape))
        return AreaSums(*totals, self.roc.reshape(*shape, 2), self.pr.reshape(*shape, 2))

    def area(self, kind: str) -> np.ndarray:
        """ROC AUC or average precision; NaN where it is undefined."""
        sums, full = self.pr, np.frexp(self.positives)[0]
        if kind == ROC:
            sums, full = self.roc, full * np.frexp(self.negatives)[0]
        return np.minimum(from_fixed_point(sums) / np.where(full, full, np.nan), 1.0)


class Steps(NamedTuple):
    """The steps of several rankings, end to end along the last axis."""

    tp_before: np.ndarray
    tp_after: np.ndarray
    fp_before: np.ndarray
    fp_after: np.ndarray
    lengths: np.ndarray  # (rankings,): how many steps each has


def sum_steps(
    steps: Steps, positives: np.ndarray, negatives: np.ndarray, kinds: Collection[str]
) -> AreaSums:
    """The sums of the terms above. `positives` and `negatives` are (..., rankings)."""
    tp_before, tp_after, fp_before, fp_after, lengths = steps
    whole = positives.dtype.kind != "f"
    roc, pr = np.zeros((2, *positives.shape, 2), np.int64)
    sums = AreaSums(positives.astype(np.float64), negatives.astype(np.float64), roc, pr)
    add_up = segment_adder(lengths)

    def each_step(values: np.ndarray) -> np.ndarray:
        return values if len(lengths) == 1 else values.repeat(lengths, axis=-1)

    def scaled(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
        if whole or np.abs(exponents).max(initial=0) < 1022:
            return values * each_step(np.ldexp(1.0, exponents))
        return scale(values, each_step(exponents))

    if whole and whole_pairs_fit(positives + negatives).all():
        gain = np.subtract(tp_after, tp_before, dtype=np.int64)
        if ROC in kinds:
            lost = add_up(gain * (fp_after + fp_before))
            sums.roc = roc_sums_from_pairs(
                2 * negatives * add_up(gain) - lost, positives, negatives
            )
            if PR not in kinds:
                return sums
        gain = scaled(gain, WHOLE_BITS - np.frexp(sums.positives)[1])
    else:
        tp_before, tp_after, fp_before, fp_after = (np.asarray(x, np.float64) for x in steps[:4])
        gain = scaled(tp_after - tp_before, WHOLE_BITS - np.frexp(sums.positives)[1])
        if ROC in kinds:
            total = each_step(sums.negatives)
            below = scaled(
                (total - fp_after) + (total - fp_before), -np.frexp(sums.negatives)[1] - 1
            )
            below *= gain
            _add_parts(below, add_up, roc)
    if PR in kinds:
        precision = np.maximum(tp_after + fp_after, 5e-324)
        np.divide(tp_after, precision, out=precision)
        precision *= gain
        _add_parts(precision, add_up, pr)
    return sums


def whole_pairs_fit(total: np.ndarray) -> np.ndarray:
    """Whether the ROC terms of integer counts that add up to `total` are all whole numbers."""
    return total < 1 << (WHOLE_BITS // 2 - 1)


def roc_sums_from_pairs(
    twice_won: np.ndarray, positives: np.ndarray, negatives: np.ndarray
) -> np.ndarray:
    """The same ROC sums from twice the pairs won plus the pairs tied, where `whole_pairs_fit`."""
    sums = np.zeros((*twice_won.shape, 2), np.int64)
    sums[..., 0] = twice_won << (WHOLE_BITS - 1 - np.frexp(positives)[1] - np.frexp(negatives)[1])
    return sums


def segment_adder(lengths: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that sums consecutive stretches, possibly empty, of a last axis."""
    if len(lengths) == 1:
        return lambda values: np.add.reduce(values, -1, keepdims=True)
    filled = lengths.nonzero()[0]
    starts = (lengths.cumsum() - lengths)[filled]
    if len(filled) == len(lengths):
        return lambda values: np.add.reduceat(values, starts, axis=-1)

    def add_up(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((*values.shape[:-1], len(lengths)), values.dtype)
        totals[..., filled] = np.add.reduceat(values, starts, axis=-1)
        return totals

    return add_up


def _add_parts(
    terms: np.ndarray, add_up: Callable[[np.ndarray], np.ndarray], sums: np.ndarray
) -> None:
    # Whole numbers that add up to less than 2^53 are summed exactly in float64.
    whole = np.floor(terms)
    sums[..., 0] = add_up(whole)
    terms -= whole
    terms *= 1 << FRACTION_BITS
    sums[..., 1] = add_up(np.floor(terms, out=terms))


def fixed_point(shares: np.ndarray) -> np.ndarray:
    """Non-negative terms that add up to 1 at most, as int64 (..., 2): whole and fraction."""
    parts = np.empty((*shares.shape, 2), np.int64)
    _add_parts(shares * 2.0**WHOLE_BITS, np.asarray, parts)
    return parts


def from_fixed_point(sums: np.ndarray) -> np.ndarray:
    return (sums[..., 0] + sums[..., 1] * 2.0**-FRACTION_BITS) * 2.0**-WHOLE_BITS
