"""Metric names: a formula's name, with an optional average."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from gpueval.formulas.counts import AVERAGES, PER_CLASS, PER_MODEL
from gpueval.inputs.options import did_you_mean
from gpueval.numerics.areas import PR, ROC

AREAS = {"roc_auc": ROC, "average_precision": PR}
KAPPA_POWERS = {"linear": 1, "quadratic": 2}
PER_LABEL = ("balanced_accuracy", "mcc", "kappa")  # in a multi-label task
ONE_VS_ONE = "ovo"
_OTHER_NAMES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "iou": "jaccard",
    "dice": "f1",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "ap": "average_precision",
    "auprc": "average_precision",
    "pr_auc": "average_precision",
}


@dataclass(frozen=True)
class Metric:
    """Exactly one of `of_counts`, `area` and `top_k` is set."""

    higher_is_better: bool = True
    of_counts: Callable[[Any], Any] | None = None  # takes a Confusion or a Sweep
    area: str | None = None
    average: str | None = None
    top_k: int | None = None
    needs_matrix: bool = False
    name: str | None = None  # None for a function of the caller's

    @property
    def custom(self) -> bool:
        return self.name is None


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
        return Metric(higher, given, needs_matrix=True)
    if not isinstance(given, str):
        raise TypeError(f"A metric is {given!r}. Pass a name, or a function of a Confusion.")
    return _named(given)


@lru_cache(maxsize=1024)
def _named(name: str) -> Metric:
    return replace(_parsed(name), name=name)


def _parsed(name: str) -> Metric:
    base, _, suffix = name.rpartition("_")
    average: str | None = suffix
    if suffix not in AVERAGES:
        base, average = name, None
    if base in PER_CLASS:
        return Metric(PER_CLASS[base].higher_is_better, lambda c: getattr(c, base)(average))
    if base in AREAS:
        return Metric(area=AREAS[base], average=average)
    if beta := re.fullmatch(r"f(\d+(\.\d+)?)", base):
        return Metric(of_counts=lambda c: c.fbeta(float(beta[1]), average))
    if name in PER_MODEL:
        return Metric(PER_MODEL[name].higher_is_better, lambda c: getattr(c, name)())
    if base in PER_LABEL and average == "macro":
        return Metric(of_counts=lambda c: c._label_mean(base))
    if name == f"kappa_{suffix}" and suffix in KAPPA_POWERS:
        return Metric(of_counts=lambda c: c.kappa(suffix), needs_matrix=True)
    if name == f"roc_auc_{ONE_VS_ONE}":
        return Metric(area=ROC, average=ONE_VS_ONE)
    if top := re.fullmatch(r"top([1-9]\d{0,8})_accuracy", name):
        return Metric(top_k=int(top[1]))
    bases = [*PER_CLASS, "f2", *AREAS]
    valid = [*bases, *PER_MODEL, *(f"{b}_{a}" for b in bases for a in AVERAGES[1:])]
    valid += ["roc_auc_ovo", "top5_accuracy", *(f"kappa_{weights}" for weights in KAPPA_POWERS)]
    valid += [f"{own}_macro" for own in PER_LABEL]
    known = _OTHER_NAMES.get(base.lower())
    hint = f" It is called {known!r} here." if known else did_you_mean(name.lower(), valid)
    raise ValueError(
        f"There is no metric {name!r}.{hint} The names are "
        f"{', '.join([*bases, *PER_MODEL])} and top5_accuracy; per-class ones also take _macro, "
        "_micro or _weighted."
    )
