"""Pairs of a true and a predicted class, with the argmax and top-k rank that lead to them."""

import numpy as np

from gpueval.backends.cpu.ledger import Digits, Ledger
from gpueval.backends.cpu.masks import count_along
from gpueval.backends.cpu.scratch import scratch
from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import narrow_dtype

_PACKED_CELLS = 1 << 14  # a joint table of several models must stay in the second-level cache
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


def models_per_table(classes: int, rows: int) -> int:
    """How many models' predictions one `bincount` can take at once."""
    models = 1
    while classes > 1 and classes ** (models + 2) <= min(_PACKED_CELLS, rows // 8):
        models += 1
    return models


def post_packed(
    ledger: Ledger, first_model: int, truth: np.ndarray, preds: list[np.ndarray], classes: int
) -> None:
    """The unweighted matrices of a few models, from one joint table."""
    joint = truth.astype(np.uint16)
    for pred in preds:
        joint *= classes
        np.add(joint, pred, out=joint, casting="unsafe")
    table = np.bincount(joint, minlength=classes ** (len(preds) + 1))
    matrices = [
        np.einsum("tapb->tp", table.reshape(classes, classes**before, classes, -1))
        for before in range(len(preds))
    ]
    ledger.post_counts("matrix", first_model, np.array(matrices))


def post_matrix(
    ledger: Ledger,
    first_model: int,
    truth: np.ndarray,
    pred: np.ndarray,
    digits: Digits | None,
    classes: int,
) -> None:
    dtype = np.promote_types(pred.dtype, narrow_dtype(classes * classes))
    large = digits is None and 16 * classes < len(truth) < classes * classes
    if not large or 2 * np.count_nonzero(pred[0] != truth) > len(truth):
        ledger.post_cells("matrix", first_model, truth * dtype.type(classes) + pred, digits)
        return
    # A large matrix lies outside the cache, so only the errors go there one by one.
    support, diagonal = np.bincount(truth, minlength=classes), np.arange(classes) * (classes + 1)
    for model, labels in enumerate(pred, first_model):
        wrong = np.flatnonzero(labels != truth)
        missed = truth.take(wrong)
        cells = missed * dtype.type(classes) + labels.take(wrong)
        ledger.post_cells("matrix", model, cells[None], None)
        right = support - np.bincount(missed, minlength=classes)
        ledger.post_amounts("matrix", model, diagonal, right)


def post_margins(
    ledger: Ledger,
    first_model: int,
    truth: np.ndarray,
    pred: np.ndarray,
    digits: Digits | None,
    classes: int,
) -> None:
    """Rows 0 and 1 (tp, fn) go by the true class, and row 2 (fp) by the predicted one."""
    step = narrow_dtype(3 * classes).type(classes)
    wrong = pred != truth
    ledger.post_cells("margins", first_model, wrong * step + truth, digits)
    models, rows = np.divmod(np.flatnonzero(wrong), len(truth))
    cells = models * (3 * classes) + 2 * classes + pred[models, rows]
    if digits is not None:
        digits = [None if digit is None else digit[rows] for digit in digits]
    ledger.post_flat("margins", first_model, range(len(pred) * 3 * classes), cells, digits)
