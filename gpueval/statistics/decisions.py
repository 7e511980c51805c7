"""The confusion: each row's predicted class against its true one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules
from gpueval.numerics.keys import comparable_thresholds, narrow_dtype
from gpueval.statistics.base import Rows, Shapes


@dataclass(frozen=True, eq=False)
class Decisions:
    """Its tables are among these.

    matrix    binary (2, 2); multi-class (C, C); multi-label (L, 2, 2). Rows are true.
    margins   multi-class (3, C), in place of the matrix: each class's tp, fn and fp.
    rows      multi-label (2,): the rows with a wrong label, and those with every label right.
    """

    matrix: bool = True
    threshold: np.ndarray | None = None  # float64 (1 or models, 1 or labels), unless multi-class

    def shapes(self, rules: Rules) -> Shapes:
        if rules.task == MULTILABEL:
            return {"matrix": (rules.classes, 2, 2), "rows": (2,)}
        if rules.task == MULTICLASS and not self.matrix:
            return {"margins": (3, rules.classes)}
        return {"matrix": (rules.classes, rules.classes)}

    def for_models(self, models: slice) -> "Decisions":
        if self.threshold is None or len(self.threshold) == 1:
            return self
        return replace(self, threshold=self.threshold[models])

    def thresholds_for(self, dtype: np.dtype) -> np.ndarray:
        """The thresholds, ready to compare with the comparable scores of `dtype`."""
        if dtype not in self._comparable:
            assert self.threshold is not None
            self._comparable[dtype] = comparable_thresholds(self.threshold, dtype)
        return self._comparable[dtype]

    @cached_property
    def _comparable(self) -> dict[np.dtype, np.ndarray]:
        return {}

    def predicted(self, rows: Rows) -> np.ndarray:
        """Classes (models, rows); for multi-label, 0 or 1 (models, rows, labels)."""
        if not rows.rules.scores:
            return rows.pred
        if rows.rules.task == MULTICLASS:
            return rows.highest
        positive = rows.pred > self.thresholds_for(rows.dtype)[:, None]
        return positive if rows.rules.task == MULTILABEL else positive[:, :, 0]

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        task, size = rows.rules.task, rows.rules.classes
        by_margins = task == MULTICLASS and not self.matrix
        cells = 4 * size if task == MULTILABEL else 3 * size if by_margins else size * size
        dtype = narrow_dtype(cells + 1)
        truth, pred = rows.truth.astype(dtype, copy=False), self.predicted(rows)
        pred = (pred.view(np.uint8) if pred.dtype == bool else pred).astype(dtype, copy=False)
        if task == MULTILABEL:
            matrix = np.arange(0, cells, 4, dtype=dtype) + 2 * truth + pred
            known = np.ones(truth.shape, bool) if rows.ignored is None else ~rows.ignored
            right = ~((pred != truth) & known).any(axis=2)
            whole = np.where(known.any(axis=1), right, np.uint8(2))
            return {"matrix": rows.unless_ignored(matrix, cells), "rows": whole[:, :, None]}
        if not by_margins:
            return {"matrix": rows.unless_ignored((truth * size + pred)[:, :, None], cells)}
        wrong = pred != truth
        tp_or_fn, fp = truth + wrong * dtype.type(size), np.where(wrong, 2 * size + pred, cells)
        return {"margins": rows.unless_ignored(np.stack([tp_or_fn, fp], axis=2), cells)}
