"""Counts of two vectors of labels."""

from functools import cached_property
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.formulas.counts import Cells
from gpueval.inputs.stack import Stack
from gpueval.metrics import engine, labels
from gpueval.metrics.arguments import Inputs
from gpueval.metrics.undefined import warn
from gpueval.numerics.limbs import DIGIT_BITS, from_limbs

_FEW = 1024  # up to this many classes, a part of the matrix is cut from the whole


class ClassCounter:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs

    @cached_property
    def true_classes(self) -> list:
        return labels.distinct(self.inputs.truth, self.inputs.names[0])

    @cached_property
    def classes(self) -> list:
        """The labels of either vector, ascending, even those whose rows have no weight."""
        true = self.true_classes
        predicted = labels.distinct(self.inputs.pred, self.inputs.names[1])
        labels.check_same_kind(true, predicted, self.inputs.names)
        return true if true == predicted else sorted({*true, *predicted})

    def _stack(self) -> Stack:
        truth, pred, weight, _ = self.inputs
        classes = self.classes
        rules = labels.class_rules(classes, scores=False)
        return engine.one_model(
            labels.coded(truth, classes), labels.coded(pred, classes), weight, rules
        )

    def per_class(self, chosen: list | None = None) -> Cells:
        """One-vs-rest counts. A chosen label that the data lacks has only true negatives."""
        counts = engine.checked_count(self._stack(), engine.MARGINS, self.inputs.names)
        margins = counts.margins()[:, 0]
        limbs = np.zeros((len(margins), 1, 4, margins.shape[-1] + 1), np.int64)
        limbs[:, 0, :3, :-1] = margins
        # tn is taken in limbs, where a difference is exact.
        limbs[:, :, 3] = margins[:, :2].sum(axis=(1, 2), keepdims=True) - limbs.sum(axis=2)
        values = counts.value(limbs)[0]
        if chosen is None:
            tp, fn, fp, tn = values[:, :-1]
        else:
            tp, fn, fp, tn = values.take(labels.places_of(chosen, self.classes), axis=1)
        return Cells(tp, fp, fn, tn)

    def right_and_wrong(self) -> tuple[float, float]:
        truth, pred, weight, names = self.inputs
        if "gpu" in (truth.array.place, pred.array.place):
            counts = engine.checked_count(self._stack(), engine.MARGINS, self.inputs.names)
            right, wrong, _ = counts.value(counts.margins().sum(axis=-1))[0].tolist()
            return float(right), float(wrong)
        if truth.strings is None and pred.strings is None:  # the classes need not be known
            sides = [
                labels.whole_numbers(c.array, n) for c, n in zip((truth, pred), names, strict=True)
            ]
        else:
            sides = [labels.coded(column, self.classes).data for column in (truth, pred)]
        return engine.tally(sides[0] == sides[1], weight)

    def matrix(self, given: Any, wrap: bool = False) -> np.ndarray:
        """The matrix of all classes, or of the rows whose two labels are both among `given`.

        With `wrap`, integer counts may overflow, as scikit-learn's do; otherwise that is refused.
        """
        if given is None:
            return self._matrix(self._stack(), wrap)
        chosen = labels.read_labels(given, self.classes)
        _check_size(len(chosen))
        if len(set(chosen)) < len(chosen):
            raise ValueError("labels has a class twice. List each class once.")
        if set(chosen).isdisjoint(self.true_classes):
            raise ValueError(
                f"None of labels occurs in {self.inputs.names[0]}, which has "
                f"{self.true_classes[:8]}. List at least one that does."
            )
        if len(self.classes) > _FEW:
            truth, pred = (labels.coded_with_rest(column, chosen) for column in self.inputs[:2])
            rules = engine.numbered(len(chosen) + 1, False)
            whole = self._matrix(engine.one_model(truth, pred, self.inputs.weight, rules), wrap)
            return whole[:-1, :-1].copy()
        whole = self._matrix(self._stack(), wrap)
        padded = np.zeros((len(whole) + 1,) * 2, whole.dtype)
        padded[:-1, :-1] = whole
        places = labels.places_of(chosen, self.classes)
        return padded[places[:, None], places]

    def _matrix(self, stack: Stack, wrap: bool) -> np.ndarray:
        _check_size(stack.rules.classes)
        counts = engine.checked_count(stack, engine.MATRIX, self.inputs.names)
        limbs = counts["matrix"]
        if wrap and counts.low is None and len(limbs) > 1:
            if from_limbs(limbs, 0).max() >= 2.0**63:
                warn("A count overflows int64, and wraps. Pass float weights.", RuntimeWarning)
            return np.add.reduce([limb[0] << (DIGIT_BITS * i) for i, limb in enumerate(limbs)])
        return counts.value(limbs)[0]


def _check_size(classes: int) -> None:
    way_out = "Name fewer classes in labels, or use multilabel_confusion_matrix."
    limits.check_result_size(classes**2, f"A matrix of {classes:,} classes", way_out)
