"""What can be read off a curve: an operating point, a partial area, the equal error rate, or the
precision of the highest scores. Each reading is of all the curves and resamples at once.

kernels/readings.cuh follows the arithmetic here, operation for operation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpueval.formulas.areas import partial_shares, standardised
from gpueval.formulas.counts import PER_CLASS, PER_MODEL, Cells, divide, fbeta, per_class
from gpueval.formulas.points import CurvePoints
from gpueval.numerics.areas import fixed_point, from_fixed_point

FBETA = "fbeta"
_FEW_POINTS = 1 << 12  # reading so many is quicker than a bisection
# Rates of one side's rows, and whether each rises with the threshold. They never turn back.
ONE_WAY = {"recall": False, "fpr": False, "fnr": True, "specificity": True}
# These never get worse when a miss becomes a hit, or a false alarm is dropped.
_ORDERLY = {*ONE_WAY, "precision", "npv", "jaccard", "youden", "mcc"}
_ORDERLY |= {"accuracy", "error", "balanced_accuracy"}


class CountFormula(NamedTuple):
    """A count metric of one class against the rest."""

    name: str  # a key of PER_CLASS or PER_MODEL, or FBETA
    higher_is_better: bool
    beta: float = 1.0

    def of(self, floats: Cells) -> np.ndarray:
        """As a sweep gives it, so with 0 for 0 / 0."""
        if self.name in PER_MODEL:
            return PER_MODEL[self.name].binary(floats)
        ratio = fbeta(self.beta) if self.name == FBETA else PER_CLASS[self.name].ratio
        return per_class(ratio, floats, 0.0)

    @property
    def orderly(self) -> bool:
        # With other betas, rounding could put two nearly equal values in the wrong order.
        return self.name in _ORDERLY or (self.name == FBETA and self.beta in (0.5, 1, 2))

    def lacks_rows(self, positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        """Whether it is 0 / 0 at every threshold, for want of one side."""
        needs_both = self.name in ("youden", "mcc")
        return ((positives == 0) & (needs_both or self.name in ("recall", "fnr"))) | (
            (negatives == 0) & (needs_both or self.name in ("fpr", "specificity"))
        )


class Formula(Protocol):
    """A metric of each threshold's counts."""

    @property
    def higher_is_better(self) -> bool: ...

    def of(self, floats: Cells) -> np.ndarray: ...


class Limit(NamedTuple):
    formula: Formula
    at_least: bool
    bound: Any  # a float, or an array with one for each curve

    def met_by(self, values: np.ndarray) -> np.ndarray:
        return values >= self.bound if self.at_least else values <= self.bound


class Choice(NamedTuple):
    """What makes a threshold the best, for `best_threshold` and for a name such as "best_f1"."""

    objective: Formula
    limits: tuple[Limit, ...] = ()

    @property
    def by_curve(self) -> bool:
        """Whether some bound differs between the curves."""
        return any(isinstance(limit.bound, np.ndarray) for limit in self.limits)

    def with_bounds(self, change: Callable[[np.ndarray], np.ndarray]) -> "Choice":
        """With the same change made to every bound that is an array."""
        if not self.by_curve:
            return self
        limits = (
            limit._replace(bound=change(limit.bound)) if np.ndim(limit.bound) else limit
            for limit in self.limits
        )
        return Choice(self.objective, tuple(limits))

    def merits(self, floats: Cells) -> np.ndarray:
        """The best threshold has the highest merit. One that cannot be chosen has -inf."""
        values = self.objective.of(floats)
        merits = np.fmax(values if self.objective.higher_is_better else -values, -np.inf)
        for limit in self.limits:
            merits = np.where(limit.met_by(limit.formula.of(floats)), merits, -np.inf)
        return merits

    def values_from(self, merits: np.ndarray) -> np.ndarray:
        values = merits + 0.0 if self.objective.higher_is_better else 0.0 - merits  # never -0.0
        return np.where(merits > -np.inf, values, np.nan)


@dataclass(frozen=True)
class BestValue:
    """The best `objective` of the thresholds that meet a constraint, for each of its bounds."""

    objective: CountFormula
    constraint: CountFormula | None = None
    at_least: bool = True
    bounds: tuple[float, ...] = (0.0,)  # ascending

    @property
    def at_corners(self) -> bool:
        """Whether a threshold just below some positive's score, or above all, is always best."""
        limit = self.constraint
        return self.objective.orderly and (
            limit is None or (limit.orderly and limit.higher_is_better == self.at_least)
        )

    @property
    def one_way(self) -> bool:
        """Whether the objective and the constraint each move one way with the threshold."""
        limit = self.constraint
        return limit is not None and limit.name in ONE_WAY and self.objective.name in ONE_WAY

    def lacks_rows(self, positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        limit = self.constraint or self.objective
        return self.objective.lacks_rows(positives, negatives) | limit.lacks_rows(
            positives, negatives
        )

    def read(self, points: CurvePoints) -> np.ndarray:
        if self.one_way and points.steady:
            return self.values_from(self._at_edges(points))
        return self.values_from(self.spread(self._scanned(points)))

    def spread(self, best: np.ndarray) -> np.ndarray:
        """From the best merit whose tightest bound is each one, to the best that meets each one."""
        order = slice(None, None, -1 if self.at_least else 1)
        return np.maximum.accumulate(best[:, order], axis=1)[:, order]

    def choice(self, bound: Any) -> Choice:
        limits = (Limit(self.constraint, self.at_least, bound),) if self.constraint else ()
        return Choice(self.objective, limits)

    def values_from(self, best: np.ndarray) -> np.ndarray:
        return Choice(self.objective).values_from(best)

    def _at_edges(self, points: CurvePoints) -> np.ndarray:
        """The allowed thresholds are one stretch, and the best of them is at one of its ends."""
        assert self.constraint is not None
        upper = ONE_WAY[self.constraint.name] == self.at_least  # whether the stretch is at the top
        first, last = (ends[:, None, None] for ends in points.reachable.T)
        choice = self.choice(np.array(self.bounds)[:, None])
        (limit,) = choice.limits
        edge = points.first_where(
            lambda cells: limit.met_by(limit.formula.of(cells.as_floats(False))) == upper,
            len(self.bounds),
        )
        lowest, highest = (edge, last) if upper else (first, edge - 1)
        lowest, highest = np.maximum(lowest, first), np.minimum(highest, last)
        rises = ONE_WAY[self.objective.name] == self.objective.higher_is_better
        floats = points.at(points.within(highest if rises else lowest)).as_floats(False)
        return np.where(lowest <= highest, choice.merits(floats), -np.inf)

    def _scanned(self, points: CurvePoints) -> np.ndarray:
        size, lanes = len(self.bounds), points.resamples
        best = np.full((len(points.lengths), size, lanes), -np.inf)
        for curves, lengths, places in points.pieces(*points.reachable.T):
            floats = points.along(places).as_floats(False)
            if size == 1:
                merit = self.choice(self.bounds[0]).merits(floats)[:, None]
                found = np.maximum.reduceat(merit, lengths.cumsum() - lengths)
                best[curves] = np.maximum(best[curves], found)
                continue
            assert self.constraint is not None
            # Searching is quickest along a curve, where one value is close to the last.
            rates, side = self.constraint.of(floats).T, "right" if self.at_least else "left"
            tightest = np.searchsorted(self.bounds, rates, side).T - self.at_least  # type: ignore[call-overload]
            allowed = (tightest >= 0) & (tightest < size) & ~np.isnan(rates.T)
            merit = np.where(allowed, Choice(self.objective).merits(floats), -np.inf)
            rows = tightest.clip(0, size - 1) + (size * curves).repeat(lengths)[:, None]
            np.maximum.at(
                best.reshape(-1), (rows * lanes + np.arange(lanes)).ravel(), merit.ravel()
            )
        return best


@dataclass(frozen=True)
class PartialArea:
    max_fpr: float

    def read(self, points: CurvePoints) -> np.ndarray:
        positives, negatives = points.positives, points.negatives
        first = points.starts
        if points.lengths.sum() * points.resamples > _FEW_POINTS:  # the lower points add nothing
            inside = points.first_where(
                lambda cells: divide(cells.fp, negatives[:, None], 0.0) < self.max_fpr
            )
            first = np.maximum(inside.min(axis=(1, 2)) - 1, first)
        sums = np.zeros((*positives.shape, 2), np.int64)
        for curves, lengths, places in points.pieces(first, points.starts + points.lengths - 2):
            totals = [side[curves].repeat(lengths, axis=0) for side in (positives, negatives)]
            (tpr, fpr), (next_tpr, next_fpr) = (
                [divide(*pair, 0.0) for pair in zip(points.along(at)[:2], totals, strict=True)]
                for at in (places + 1, places)
            )
            shares = partial_shares(tpr, fpr, next_tpr, next_fpr, self.max_fpr)
            sums[curves] += np.add.reduceat(fixed_point(shares), lengths.cumsum() - lengths)
        return self.values_from(sums, positives, negatives)[:, None]

    def values_from(
        self, sums: np.ndarray, positives: np.ndarray, negatives: np.ndarray
    ) -> np.ndarray:
        area = standardised(from_fixed_point(sums), self.max_fpr)
        return np.where((positives == 0) | (negatives == 0), np.nan, area)


@dataclass(frozen=True)
class EqualError:
    """Where the straight lines between a ROC curve's points have fpr = fnr."""

    def read(self, points: CurvePoints) -> np.ndarray:
        def rates(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
            positives, negatives = points.positives[:, None], points.negatives[:, None]
            return divide(cells.fp, negatives), divide(cells.fn, positives)

        place = points.first_where(lambda cells: np.less_equal(*rates(cells)))
        fpr, fnr = rates(points.at(points.within(place)))
        next_fpr, next_fnr = rates(points.at(points.within(place - 1)))
        short, beyond = fnr - fpr, next_fpr - next_fnr
        return fpr + (next_fpr - fpr) * divide(short, short + beyond)


@dataclass(frozen=True)
class TopPrecision:
    """Among the highest scores that weigh k in all. Those tied at the edge share its places."""

    k: int

    def read(self, points: CurvePoints) -> np.ndarray:
        def taken(place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            cells = points.at(points.within(place))
            return 1.0 * cells.tp, 1.0 * cells.tp + cells.fp

        place = points.first_where(lambda cells: 1.0 * cells.tp + cells.fp < float(self.k))
        (hits, rows), (next_hits, next_rows) = taken(place), taken(place - 1)
        shared = divide((next_hits - hits) * (self.k - rows), next_rows - rows)
        return np.where(next_rows >= self.k, np.minimum((hits + shared) / self.k, 1.0), np.nan)


Reading = BestValue | PartialArea | EqualError | TopPrecision


class Read(NamedTuple):
    """Some readings of some curves. The arrays share their leading axes."""

    positives: np.ndarray  # float64
    negatives: np.ndarray
    values: np.ndarray  # (..., the readings' values end to end)

    @classmethod
    def concatenate(cls, parts: Sequence["Read"], axis: int = 0) -> "Read":
        return cls(*(np.concatenate(field, axis) for field in zip(*parts, strict=True)))

    def reshape(self, shape: tuple[int, ...]) -> "Read":
        positives = self.positives.reshape(shape)
        values = self.values.reshape(*positives.shape, self.values.shape[-1])
        return Read(positives, self.negatives.reshape(shape), values)

    def by_slice(self, models: int, columns: int, slices: int) -> "Read":
        """From a backend's order, with each column's slices together, to (tables, columns)."""
        turned = Read(*(field.swapaxes(1, 2) for field in self.reshape((models, columns, slices))))
        return turned.reshape((models * slices, columns))

    def of(self, reading: Reading, readings: Sequence[Reading]) -> np.ndarray:
        """(..., values) of one of the `readings` that these are."""
        start = sum(map(width, readings[: readings.index(reading)]))
        return self.values[..., start : start + width(reading)]


def width(reading: Reading) -> int:
    """How many values it has for one curve."""
    return len(reading.bounds) if isinstance(reading, BestValue) else 1


def read_curves(points: CurvePoints, readings: Sequence[Reading]) -> Read:
    """Of shape (resamples, curves)."""
    values = np.concatenate([reading.read(points) for reading in readings], axis=1)
    return Read(1.0 * points.positives.T, 1.0 * points.negatives.T, values.transpose(2, 0, 1))
