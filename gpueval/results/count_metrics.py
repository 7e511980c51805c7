"""The metrics that a `Confusion` and a `Sweep` share, as methods."""

from numbers import Real
from typing import Any

import numpy as np

from gpueval.formulas.counts import (
    AVERAGES,
    PER_CLASS,
    PER_MODEL,
    Cells,
    Fill,
    Ratio,
    fbeta,
    mean_of_defined,
    sum_classes,
)
from gpueval.formulas.names import KAPPA_POWERS, Metric
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTICLASS
from gpueval.inputs.untraced import untraced
from gpueval.results.naming import Naming


class CountMetrics:
    """Per-class metrics take `average` (None, "macro", "micro", "weighted") and `zero_division`."""

    _naming: Naming

    @property
    def _cells(self) -> Cells:
        raise NotImplementedError

    @property
    def _floats(self) -> Cells:
        raise NotImplementedError

    def _ratio(self, ratio: Ratio, average: str | None, zero_division: Any) -> np.ndarray:
        raise NotImplementedError

    def _overall(self, name: str) -> np.ndarray:
        raise NotImplementedError

    def _weighted_kappa(self, power: int) -> np.ndarray:
        return self._overall("kappa")  # two classes have one distance, so weights change nothing

    def _label_mean(self, name: str) -> Any:
        raise ValueError(
            f"{name}_macro is the mean over the labels of a multi-label confusion. Use {name}."
        )

    def _measure(self, metric: Metric, zero_division: Fill = 0.0) -> Any:
        """A count metric's values. An array for `zero_division` applies to MCC as well."""
        if metric.of_counts is not None:
            return metric.of_counts(self)
        if metric.ratio is not None:
            return self._ratio(metric.ratio, metric.average, zero_division)[()]
        assert metric.overall is not None
        if metric.kappa_weights is not None:
            return self.kappa(metric.kappa_weights)
        denominator = PER_MODEL[metric.overall].denominator
        if denominator is None or not isinstance(zero_division, np.ndarray):
            if metric.average is None:
                return self._overall(metric.overall)[()]
            return self._label_mean(metric.overall)
        values = self._overall(metric.overall)
        add_up = sum_classes if self.task == MULTICLASS else np.asarray
        undefined = denominator(self._floats, add_up) == 0
        values = np.where(undefined, values + zero_division, values)  # with no rows it stays NaN
        return values if metric.average is None else mean_of_defined(values)

    @property
    def task(self) -> str:
        return self._naming.classes.task

    @property
    def labels(self) -> np.ndarray:
        """The classes, in the order of the class axis; if binary, negative then positive."""
        return read_only(self._naming.classes.labels)

    @property
    def models(self) -> list | None:
        """The models' names, if they came in a mapping."""
        return self._naming.models and list(self._naming.models)

    @property
    def slices(self) -> list | None:
        """The ids along the slice axis, which follows the models'; None without `by`."""
        return None if self._naming.slices is None else list(self._naming.slices.ids)

    @property
    def backend(self) -> str:
        """Where the counting was done: "numpy", "cupy" or, on chunks, "dask"."""
        return self._naming.backend

    @property
    def tp(self) -> Any:
        """Positives predicted positive."""
        return read_only(self._cells.tp)

    @property
    def fp(self) -> Any:
        """Negatives predicted positive."""
        return read_only(self._cells.fp)

    @property
    def fn(self) -> Any:
        """Positives predicted negative."""
        return read_only(self._cells.fn)

    @property
    def tn(self) -> Any:
        """Negatives predicted negative."""
        return read_only(self._cells.tn)

    @property
    def support(self) -> Any:
        """The positives: tp + fn."""
        return (self._cells.tp + self._cells.fn)[()]

    def _per_class(self, ratio: Ratio, average: str | None, zero_division: float) -> Any:
        one_of(average, "average", AVERAGES)
        return self._ratio(ratio, average, read_zero_division(zero_division))[()]

    def precision(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """tp / (tp + fp): how many of the alarms are right."""
        return self._per_class(PER_CLASS["precision"].ratio, average, zero_division)

    def recall(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """tp / (tp + fn): how many of the positives are found."""
        return self._per_class(PER_CLASS["recall"].ratio, average, zero_division)

    def specificity(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """tn / (tn + fp)."""
        return self._per_class(PER_CLASS["specificity"].ratio, average, zero_division)

    def fpr(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """The false positive rate, fp / (tn + fp)."""
        return self._per_class(PER_CLASS["fpr"].ratio, average, zero_division)

    def fnr(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """The false negative rate, fn / (tp + fn)."""
        return self._per_class(PER_CLASS["fnr"].ratio, average, zero_division)

    def npv(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """The negative predictive value, tn / (tn + fn)."""
        return self._per_class(PER_CLASS["npv"].ratio, average, zero_division)

    def f1(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """The harmonic mean of precision and recall; also the Dice coefficient."""
        return self._per_class(PER_CLASS["f1"].ratio, average, zero_division)

    def jaccard(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """tp / (tp + fp + fn); also intersection over union."""
        return self._per_class(PER_CLASS["jaccard"].ratio, average, zero_division)

    def youden(self, average: str | None = None, zero_division: float = 0.0) -> Any:
        """Recall + specificity - 1."""
        return self._per_class(PER_CLASS["youden"].ratio, average, zero_division)

    def fbeta(self, beta: float, average: str | None = None, zero_division: float = 0.0) -> Any:
        """Like F1, with recall `beta` times as important as precision."""
        if not isinstance(beta, Real) or not float(beta) >= 0:
            raise ValueError(f"beta is {beta!r}. Pass a number of 0 or more.")
        return self._per_class(fbeta(float(beta)), average, zero_division)

    def accuracy(self) -> Any:
        """The share of samples that are right; for a multi-label confusion, in every label."""
        return self._overall("accuracy")[()]

    def error(self) -> Any:
        """1 - accuracy."""
        return self._overall("error")[()]

    def hamming_loss(self) -> Any:
        """The share of single decisions that are wrong."""
        return self._overall("hamming_loss")[()]

    def balanced_accuracy(self) -> Any:
        """The mean recall of the classes in the truth; for multi-label, of each label."""
        return self._overall("balanced_accuracy")[()]

    def mcc(self) -> Any:
        """Matthews' correlation coefficient; for multi-label, of each label."""
        return self._overall("mcc")[()]

    def kappa(self, weights: str | None = None) -> Any:
        """Cohen's kappa; `weights` of "linear" or "quadratic" suit classes that have an order."""
        one_of(weights, "weights", (None, *KAPPA_POWERS))
        if weights is None:
            return self._overall("kappa")[()]
        return self._weighted_kappa(KAPPA_POWERS[weights])[()]


def read_zero_division(given: Any) -> float:
    if not isinstance(given, Real):
        raise TypeError(f"zero_division is {given!r}. Pass a number, such as 0, 1 or nan.")
    return float(given)


@untraced
def read_only(values: np.ndarray) -> Any:
    """A view that cannot change the result it came from; a scalar if it has no axes."""
    view = values[()]
    if view.ndim:
        view.setflags(write=False)
    return view
