"""Pairs of a true and a predicted class, with the argmax and top-k rank that lead to them."""

from functools import cached_property

import numpy as np

from gpueval.backends.cpu.destination import Destination, or_spare
from gpueval.backends.cpu.ledger import FEW_ENTRIES, count_jointly, joint_parts
from gpueval.backends.cpu.masks import count_along
from gpueval.backends.cpu.scratch import scratch
from gpueval.backends.encoded import Truth
from gpueval.numerics.counts import margins_of
from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import narrow_dtype

FEW_CLASSES = 64  # below this, `argmax` spends more on each row than on its values
_MANY_ROWS = 512


def best_layout(scores: np.ndarray) -> np.ndarray:
    """Scores (models, n, classes), copied class by class if their rows are short and many."""
    models, rows, classes = scores.shape
    if classes < FEW_CLASSES and models * rows > _MANY_ROWS and not _by_class(scores):
        return np.ascontiguousarray(scores.transpose(2, 0, 1)).transpose(1, 2, 0)
    return scores


def _by_class(scores: np.ndarray) -> bool:
    return abs(scores.strides[2]) > abs(scores.strides[1]) and scores.shape[1] > 1


def argmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lowest class with the highest score, and values that hold a NaN if a row does."""
    if not _by_class(scores):
        best = scores.argmax(axis=2)  # stops at a NaN
        return best, scores if scores.size < 8192 else scores_of(scores, best)
    classes = scores.shape[2]
    countdown = np.arange(classes - 1, -1, -1, dtype=narrow_dtype(classes))
    highest = scores.max(axis=2, keepdims=True)
    level = np.equal(scores, highest, out=scratch("mask", scores, bool)).view(np.uint8)
    ranks = np.multiply(level, countdown, out=level if countdown.itemsize == 1 else None)
    return countdown[0] - ranks.max(axis=2), highest


def argmax_unless_nan(scores: np.ndarray) -> np.ndarray | None:
    """The argmax, which spares float scores a pass of their own to look for NaN."""
    best, witnesses = argmax(scores)
    top = largest(witnesses)
    return best if top == top else None


def scores_of(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's score for one class, given as (n,) or (models, n)."""
    models, rows, width = scores.shape
    if scores.flags.c_contiguous:
        return scores.take(np.arange(0, scores.size, width).reshape(models, rows) + classes)
    return scores[np.arange(models)[:, None], np.arange(rows), classes]


def true_ranks(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How many classes come before each row's true class, lower classes winning ties."""
    true_scores = scores_of(scores, truth)[:, :, None]
    ranks = count_along(scores > true_scores, axis=2)
    level = scores == true_scores
    if np.count_nonzero(level) > ranks.size:
        level &= np.arange(scores.shape[2], dtype=truth.dtype) < truth[:, None]
        ranks += count_along(level, axis=2)
    return ranks


def matrix_cells(truth: np.ndarray, pred: np.ndarray, classes: int) -> np.ndarray:
    """Each pair's cell in a matrix, in a narrow dtype unless they are few."""
    if pred.size < FEW_ENTRIES:
        return truth.astype(np.intp, copy=False) * classes + pred.astype(np.intp, copy=False)
    dtype = narrow_dtype(classes**2)
    cells = pred.astype(dtype)  # first, since it was checked last and is still in cache
    cells += truth.astype(dtype, copy=False) * dtype.type(classes)
    return cells


class Pairing:
    """Counts the predicted classes of one model after another, against one block of truth."""

    def __init__(self, into: Destination, truth: Truth, classes: int, models: range) -> None:
        self._into, self._codes = into, truth.codes
        self._known = None if truth.skipped is None else ~truth.skipped[None, :, None]
        self._classes, self._next_model = classes, models.start
        self._waiting: list[np.ndarray] = []
        self._per_table = 1
        if len(models) > 1 and not into.weighted:
            self._per_table = joint_parts(into.span * classes + 1, classes, into.rows)

    def count(self, pred: np.ndarray) -> None:
        """Of the next models, (models, n). They may wait for `flush`."""
        if self._per_table == 1:
            return self._count_apart(pred)
        for row in np.ascontiguousarray(pred):
            self._waiting.append(row)
            if len(self._waiting) == self._per_table:
                self.flush()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if len(waiting) == 1:
            self._count_apart(waiting[0][None])
        elif waiting:
            size = self._into.span * self._classes
            spare = self._known is not None
            tables = count_jointly(self._matrix_rows, size + spare, waiting, self._classes)
            self._post_matrices(tables[:, :size])
            self._next_model += len(waiting)

    @cached_property
    def _matrix_rows(self) -> np.ndarray:
        """Each sample's row among the slices' matrices, or a spare one if it is ignored."""
        rows, size = self._codes, self._into.span * self._classes
        if self._into.numbers is not None:
            rows = self._into.numbers.astype(np.uint16) * np.uint16(self._classes) + rows
        return rows if self._known is None else or_spare(rows, self._known.reshape(-1), size)

    def _count_apart(self, pred: np.ndarray) -> None:
        into, classes, truth, first = self._into, self._classes, self._codes, self._next_model
        matrix, known = "matrix" in into.ledger.shapes, self._known
        rows_to_a_class = into.rows / (into.span * classes)
        if 16 < rows_to_a_class < classes and len(pred) == 1:
            self._count_errors(pred[0], matrix)
        elif matrix:
            into.post_cells("matrix", first, matrix_cells(truth, pred, classes)[..., None], known)
        elif rows_to_a_class >= classes:  # a row adds to one cell of a matrix, not to two margins
            cells = matrix_cells(truth, pred, classes)[..., None]
            for limb, tables in into.count(cells, classes**2, known).items():
                self._post_matrices(tables, limb)
        else:  # tp and fn go by the true class, and fp by the predicted one
            step, wrong = narrow_dtype(3 * classes).type(classes), (pred != truth)[..., None]
            into.post_cells("margins", first, wrong * step + truth[:, None], known)
            wrong = wrong if known is None else wrong & known
            into.post_cells("margins", first, pred[..., None] + 2 * step, wrong)
        self._next_model += len(pred)

    def _count_errors(self, pred: np.ndarray, matrix: bool) -> None:
        """A large matrix lies outside the cache, so only the errors go there one by one."""
        classes, model, wrong = self._classes, self._next_model, pred != self._codes
        rows = np.flatnonzero(wrong if self._known is None else wrong & self._known[0, :, 0])
        into = self._into.of_rows(rows)
        truth, pred = self._codes.take(rows)[None, :, None], pred.take(rows)[None, :, None]
        del rows  # the widest array here
        if matrix:
            into.post_cells("matrix", model, matrix_cells(truth, pred, classes))
        false_alarms = {} if matrix else into.count(pred, classes, None)
        for limb, missed in into.count(truth, classes, None).items():
            right = self._support[limb] - missed
            if matrix:
                row = np.arange(len(right))  # among the slices' matrices
                table = model * into.slices + into.lowest
                into.ledger.post_amounts(
                    "matrix", table, row * classes + row % classes, right, limb
                )
            else:
                margins = np.array([right, missed, false_alarms[limb]]).reshape(3, 1, -1, classes)
                into.post_tables("margins", model, margins.transpose(1, 2, 0, 3), limb)

    @cached_property
    def _support(self) -> dict[int, np.ndarray]:
        return self._into.count(self._codes[None, :, None], self._classes, self._known)

    def _post_matrices(self, tables: np.ndarray, limb: int = 0) -> None:
        into, classes = self._into, self._classes
        tables = tables.reshape(-1, into.span, classes, classes)
        if "matrix" in into.ledger.shapes:
            into.post_tables("matrix", self._next_model, tables, limb)
        else:
            into.post_tables("margins", self._next_model, margins_of(tables), limb)
