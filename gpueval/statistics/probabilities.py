"""Statistics of predicted probabilities, to which a row adds its weight times a real amount."""

from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules
from gpueval.numerics.amounts import PLACES, Room, no_room
from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import WIDE_FLOATS, comparable_thresholds, key_values, narrow_dtype
from gpueval.numerics.logarithm import LEAST_PROBABILITY, negative_log
from gpueval.statistics.base import Rows, Shapes

LOG_LOSS, BRIER, PREDICTED = AMOUNT_TABLES = ("log_loss", "brier", "predicted")
BINS = "bins"
_GUESSED_BINS = 1 << 20  # up to here float32 finds a probability's nearest edge


class Terms(NamedTuple):
    """What each row adds to a table. A row has an entry for each label, or else one."""

    # Cells (models, rows, entries), not counting an axis of digits. None: entry i has cell i.
    cells: np.ndarray | None
    # Float64 (models, rows, entries, parts), which the caller may overwrite. An entry's parts are
    # added up, and are 0 if it is ignored. None: a table of plain counts, as `Statistic.cells`.
    amounts: np.ndarray | None


@dataclass(frozen=True)
class Probabilities:
    """Its tables are among these. K is the number of labels if multi-label, and otherwise 1.

    log_loss    (K, PLACES): -ln of the truth's probability, which counts as at least `least`.
    brier       (K, PLACES): (probability - truth)², summed over the classes if multi-class.
    bins        (K, bins, 2): the negatives and positives, by the inner edges that they exceed.
    predicted   (K, bins, PLACES): the probabilities of those rows.

    A multi-class row is binned by its highest probability, and is positive if that class is right.
    """

    log_loss: bool = False
    brier: bool = False
    bins: int = 0
    least: float = LEAST_PROBABILITY

    def __or__(self, other: "Probabilities") -> "Probabilities":
        return Probabilities(*map(max, astuple(self), astuple(other)))

    @property
    def edges(self) -> np.ndarray:
        return np.arange(self.bins + 1) / max(1, self.bins)

    def shapes(self, rules: Rules) -> Shapes:
        entries = rules.classes if rules.task == MULTILABEL else 1
        losses = [LOG_LOSS] * self.log_loss + [BRIER] * self.brier
        shapes: Shapes = dict.fromkeys(losses, (entries, PLACES))
        if self.bins:
            shapes |= {BINS: (entries, self.bins, 2), PREDICTED: (entries, self.bins, PLACES)}
        return shapes

    def for_models(self, models: slice) -> "Probabilities":
        return self

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        """None of its tables is filled by cells alone: see `terms`."""
        return {}

    def terms(self, rows: Rows, room: Room = no_room) -> dict[str, Terms]:
        """With `room`, they last until it is next used."""
        found: dict[str, Terms] = {}
        truth = rows.truth.reshape(len(rows.truth), -1)
        scores, positive = rows.pred, truth
        numbers = partial(_probabilities, dtype=rows.dtype, room=room)
        if rows.rules.task == MULTICLASS:
            places = np.arange(len(truth)), rows.truth
            if self.log_loss:
                of_truth = numbers(rows.pred[:, *places], LOG_LOSS)
                found[LOG_LOSS] = Terms(None, self._log_loss(of_truth, room)[..., None, None])
            if self.brier:
                errors = numbers(rows.pred, BRIER)
                errors[:, *places] -= 1
                found[BRIER] = Terms(None, np.square(errors, out=errors)[:, :, None])
            if self.bins:
                highest = rows.highest[..., None]
                scores, positive = np.take_along_axis(scores, highest, axis=2), highest == truth
        elif self.log_loss or self.brier:
            # NumPy's arithmetic on two dtypes is slower than a copy and then arithmetic on one.
            predicted, actual = numbers(scores, "second"), _floats(truth, scores, LOG_LOSS, room)
            if self.brier:
                errors = np.subtract(predicted, actual, out=room(BRIER, scores, np.float64))
                found[BRIER] = Terms(None, np.square(errors, out=errors)[..., None])
            if self.log_loss:
                actual -= 1
                actual += predicted
                of_truth = np.abs(actual, out=actual)
                found[LOG_LOSS] = Terms(None, self._log_loss(of_truth, room)[..., None])
        if self.bins:
            entries = scores.shape[2]
            size = 2 * entries * self.bins
            cells = _bins(scores, rows.dtype, self.bins, narrow_dtype(size + 1), room)
            if entries > 1:
                cells += np.arange(0, entries * self.bins, self.bins, dtype=cells.dtype)
            sides = cells + cells
            sides += positive
            found[BINS] = Terms(rows.unless_ignored(sides, size), None)
            found[PREDICTED] = Terms(cells, numbers(scores, PREDICTED)[..., None])
        for _, amounts in found.values():
            if amounts is not None and rows.ignored is not None:
                amounts *= ~rows.ignored.reshape(len(truth), -1, 1)
        return found

    def _log_loss(self, of_truth: np.ndarray, room: Room) -> np.ndarray:
        if of_truth.size and of_truth.min() < self.least:
            np.maximum(of_truth, self.least, out=of_truth)
        return negative_log(of_truth, room)


def _floats(values: np.ndarray, like: np.ndarray, slot: str, room: Room) -> np.ndarray:
    """A float64 copy, broadcast and ordered as `like`."""
    found = room(slot, like, np.float64)
    found = np.empty_like(like, np.float64) if found is None else found
    np.copyto(found, values)
    return found


def _probabilities(scores: np.ndarray, slot: str, dtype: np.dtype, room: Room) -> np.ndarray:
    """Comparable scores as a float64 copy. What rounding has put past 1 counts as 1."""
    numbers = scores if dtype in WIDE_FLOATS else key_values(scores, dtype)
    found = _floats(numbers, scores, slot, room)
    return np.minimum(found, 1.0, out=found) if largest(numbers) > 1 else found


def _bins(
    scores: np.ndarray, dtype: np.dtype, bins: int, narrow: np.dtype, room: Room
) -> np.ndarray:
    """How many of the inner edges, rounded to the dtype, each comparable score exceeds."""
    if dtype not in WIDE_FLOATS or bins > _GUESSED_BINS:
        return inner_edges(dtype, bins).searchsorted(scores).astype(narrow)
    # Only the nearest edge is in doubt, and one division rounds just as the edges were rounded.
    nearest = np.multiply(scores, bins, out=room("first", scores, dtype))
    exceeded = np.rint(nearest, out=nearest).astype(narrow)  # of all edges, 0 and 1 included
    nearest /= bins
    exceeded += np.greater(scores, nearest).view(np.uint8)
    exceeded.clip(narrow.type(1), narrow.type(bins), out=exceeded)
    return np.subtract(exceeded, 1, out=exceeded)


@lru_cache(16)
def inner_edges(dtype: np.dtype, bins: int) -> np.ndarray:
    return comparable_thresholds(Probabilities(bins=bins).edges[1:-1], dtype)
