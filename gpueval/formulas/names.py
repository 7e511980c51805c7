"""Metric names: a formula's name, with an optional average."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from gpueval.formulas import basis
from gpueval.formulas.basis import SHARE, UNBOUNDED, Basis, Bounds
from gpueval.formulas.counts import AVERAGES, PER_CLASS, PER_MODEL, PerClass, Ratio, fbeta
from gpueval.formulas.curve_names import EXAMPLES, WHOLE_CURVES, curve_metric
from gpueval.formulas.losses import LOSSES
from gpueval.formulas.readings import Reading
from gpueval.inputs.options import did_you_mean
from gpueval.numerics.areas import PR, ROC
from gpueval.numerics.counts import Counts
from gpueval.statistics.base import Statistic

AREAS = {"roc_auc": (ROC, basis.BOTH_SIDES), "average_precision": (PR, basis.RANKED_POSITIVES)}
KAPPA_POWERS = {"linear": 1, "quadratic": 2}
ONE_VS_ONE = "ovo"
ALIASES = {
    "dice": "f1",
    "iou": "jaccard",
    "sensitivity": "recall",
    "ppv": "precision",
    "auroc": "roc_auc",
    "miou": "jaccard_macro",
}
# Names that are not taken, but whose error can say what was meant.
_OTHER_NAMES = {
    "logloss": "log_loss",
    "neg_log_loss": "log_loss",
    "nll": "log_loss",
    "cross_entropy": "log_loss",
    "brier_score": "brier",
    "brier_score_loss": "brier",
    "calibration_error": "ece",
    "tpr": "recall",
    "tnr": "specificity",
    "auc": "roc_auc",
    "ap": "average_precision",
    "auprc": "average_precision",
    "pr_auc": "average_precision",
}


@dataclass(frozen=True)
class Metric:
    """All that is known of a metric: how it is computed, its range, and what it rests on.

    Exactly one of `ratio`, `overall`, `area`, `top_k`, `loss`, `of_tables` and `of_counts` is set.
    """

    basis: Basis
    higher_is_better: bool = True
    bounds: Bounds = SHARE
    ratio: Ratio | None = None  # of each class's counts
    overall: str | None = None  # a key of PER_MODEL
    area: str | None = None
    top_k: int | None = None
    of_counts: Callable[[Any], Any] | None = None  # the caller's; takes a Confusion or a Sweep
    average: str | None = None
    kappa_weights: str | None = None
    name: str | None = None  # None for a function of the caller's
    # Further statistics to count, and the function that makes (models, ...) values of their tables.
    statistics: tuple[Statistic, ...] = ()
    of_tables: Callable[[Counts], np.ndarray] | None = None
    reading: Reading | None = None  # what is read off each curve, where `area` is CURVE
    loss: str | None = None  # a key of LOSSES

    @property
    def from_confusion(self) -> bool:
        return self.area is None and self.top_k is None and not (self.of_tables or self.loss)

    @property
    def custom(self) -> bool:
        return self.name is None


# Metrics that bring statistics of their own.
OF_STATISTICS: dict[str, Metric] = {}


def read_metrics(metrics: Any) -> dict[str, Metric]:
    """From a name, a mapping of names to functions or names, or a list of any of these."""
    found: dict[Any, Metric] = {}
    many = not isinstance(metrics, str | Mapping) and hasattr(metrics, "__iter__")
    for item in metrics if many else [metrics]:
        pairs = item.items() if isinstance(item, Mapping) else [(item, item)]
        for name, given in pairs:
            name = getattr(name, "__name__", name) if callable(name) else name
            metric = read_metric(given)
            if found.setdefault(name, metric) != metric:
                raise ValueError(f"metrics has two entries named {name!r}. Name them in a mapping.")
    if not found:
        raise ValueError("metrics is empty. Name a metric, or leave it out for the default set.")
    return found


def read_metric(given: Any) -> Metric:
    if callable(given):
        try:
            with suppress(ValueError):  # some built-ins have no signature
                inspect.signature(given).bind(None)
        except TypeError as error:
            raise TypeError(
                f"The metric {getattr(given, '__name__', given)} cannot be called with one "
                "Confusion. Pass a name such as 'f1', or a function like lambda c: c.fp + c.fn."
            ) from error
        higher = getattr(given, "higher_is_better", True)
        return Metric(basis.RARER_SIDE, higher, _stated_bounds(given), of_counts=given)
    if not isinstance(given, str):
        raise TypeError(f"A metric is {given!r}. Pass a name, or a function of a Confusion.")
    return _named(given)


def _stated_bounds(function: Any) -> Bounds:
    bounds: Any = getattr(function, "bounds", UNBOUNDED)
    pair = isinstance(bounds, tuple | list) and [isinstance(end, Real) for end in bounds]
    if pair != [True, True] or not bounds[0] < bounds[1]:
        raise ValueError(
            f"The metric {getattr(function, '__name__', function)} has bounds = {bounds!r}. Give "
            "its lowest and highest value, as in (0, 1) or (0, math.inf)."
        )
    return float(bounds[0]), float(bounds[1])


@lru_cache(maxsize=1024)
def _named(name: str) -> Metric:
    return replace(_parsed(name), name=name)


def _parsed(name: str) -> Metric:
    if (of_curve := curve_metric(name, _parsed)) is not None:
        return of_curve
    stem, joint, rest = name.partition("_")
    full = ALIASES.get(stem, stem) + joint + rest
    base, _, suffix = full.rpartition("_")
    average: str | None = suffix
    if suffix not in AVERAGES:
        base, average = full, None
    if full in OF_STATISTICS:
        return OF_STATISTICS[full]
    row = PER_CLASS.get(base)
    if row is None and (beta := re.fullmatch(r"f(\d+(\.\d+)?)", base)):
        row = PerClass(fbeta(float(beta[1])), basis.of_fbeta(float(beta[1])))
    if row is not None:
        return Metric(row.basis, row.higher_is_better, row.bounds, row.ratio, average=average)
    if base in LOSSES:
        statistic, bounds = LOSSES[base]
        metric = Metric(basis.MEAN_OF_ROWS, higher_is_better=False, bounds=bounds, average=average)
        return replace(metric, statistics=(statistic,), loss=base)
    if base in AREAS:
        return Metric(AREAS[base][1], area=AREAS[base][0], average=average)
    whole = PER_MODEL.get(base)
    if whole is not None and (average is None or (whole.per_label and average == "macro")):
        metric = Metric(whole.basis, whole.higher_is_better, whole.bounds)
        return replace(metric, overall=base, average=average)
    if full == f"kappa_{suffix}" and suffix in KAPPA_POWERS:
        return replace(_parsed("kappa"), kappa_weights=suffix)
    if full == f"roc_auc_{ONE_VS_ONE}":
        return replace(_parsed("roc_auc"), average=ONE_VS_ONE)
    if top := re.fullmatch(r"top([1-9]\d{0,8})_accuracy", full):
        return Metric(basis.ALL_ROWS, top_k=int(top[1]))
    raise _unknown(name, base)


def _unknown(name: str, base: str) -> ValueError:
    bases = [*PER_CLASS, "f2", *AREAS, *LOSSES]
    valid = [*bases, *PER_MODEL, *(f"{b}_{a}" for b in bases for a in AVERAGES[1:])]
    valid += ["roc_auc_ovo", "top5_accuracy", *(f"kappa_{weights}" for weights in KAPPA_POWERS)]
    valid += [f"{key}_macro" for key, whole in PER_MODEL.items() if whole.per_label]
    valid += [*ALIASES, *EXAMPLES, *WHOLE_CURVES, *OF_STATISTICS]
    known = _OTHER_NAMES.get(base.lower())
    hint = f" It is called {known!r} here." if known else did_you_mean(name.lower(), valid)
    return ValueError(
        f"There is no metric {name!r}.{hint} The names are "
        f"{', '.join([*bases, *PER_MODEL, *OF_STATISTICS])} and top5_accuracy; per-class ones "
        "also take _macro, _micro or _weighted. A curve's are like "
        f"{', '.join([*EXAMPLES, *WHOLE_CURVES])}."
    )
