"""The names of a curve's metrics: "recall@fpr<=0.01", "best_f1", "eer", "precision@100"."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from gpueval.formulas import basis
from gpueval.formulas.counts import AVERAGES, LARGEST_BETA, PER_CLASS
from gpueval.formulas.readings import (
    FBETA,
    BestValue,
    CountFormula,
    EqualError,
    PartialArea,
    Reading,
    TopPrecision,
)
from gpueval.numerics.areas import ROC

if TYPE_CHECKING:
    from gpueval.formulas.names import Metric

CURVE = "curve"  # a kind of area, so that whatever ranks scores for an area does so for these
CURVE_STEPS = tuple(i / 100 for i in range(101))
EXAMPLES = ["recall@fpr<=0.01", "best_f1", "roc_auc@fpr<=0.1", "eer", "precision@100"]

_CONSTRAINT = re.compile(
    r"([\w.]+) *(<=|>=) *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII
)
_FORMS = (
    "After @ comes one constraint with <= or >=, as in 'recall@fpr<=0.01', or a number of rows, "
    "as in 'precision@100'. An average goes on the first name, as in 'recall_macro@fpr<=0.01'. "
    "For several constraints, use sweep(...).best_threshold."
)

Parse = Callable[[str], "Metric"]


class CurveKind(NamedTuple):
    height: str
    along: str
    at_least: bool  # whether each step is the least allowed `along`, or the most
    area: str


WHOLE_CURVES = {
    "roc_curve": CurveKind("recall", "fpr", False, "roc_auc"),
    "pr_curve": CurveKind("precision", "recall", True, "average_precision"),
}


def whole_curve(metric: "Metric") -> str | None:
    """The key of WHOLE_CURVES, if the metric is one of those."""
    return next(
        (kind for kind in WHOLE_CURVES if (metric.name or "").strip().startswith(kind)), None
    )


def curve_metric(name: str, parse: Parse) -> "Metric | None":
    """None if the name is not of this kind. `parse` reads the plain names inside it."""
    first, at, rest = (part.strip() for part in name.partition("@"))
    stem, _, suffix = first.rpartition("_")
    stem, average = (stem, suffix) if suffix in AVERAGES else (first, None)
    reading: Reading
    if stem in WHOLE_CURVES and not at:
        objective, constraint, at_least, _ = WHOLE_CURVES[stem]
        like, limit = parse(objective), _formula(constraint, name, parse)
        reading = BestValue(_formula(objective, name, parse), limit, at_least, CURVE_STEPS)
    elif stem == "eer" and not at:
        like, reading = replace(parse("error"), basis=basis.BOTH_SIDES), EqualError()
    elif at or stem.startswith("best_"):
        if stem in ("eer", *WHOLE_CURVES):
            raise ValueError(f"The metric {name!r} takes no constraint. Write {first!r}.")
        stem = stem.removeprefix("best_")
        like = _inner(stem, name, parse)
        reading = _reading(name, stem, rest if at else None, parse)
        if reading == PartialArea(1.0):
            return replace(like, average=average)
    else:
        return None
    blank = {"ratio": None, "overall": None, "average": average}
    return replace(like, basis=_basis(reading, like.basis), area=CURVE, reading=reading, **blank)  # type: ignore[arg-type]


def _basis(reading: Reading, at_a_threshold: basis.Basis) -> basis.Basis:
    """Which rows are predicted positive is not known beforehand, so it rests on whole sides."""
    if at_a_threshold.parts in (basis.AGREEMENT.parts, basis.BOTH_SIDES.parts):
        return basis.BOTH_SIDES
    cells = at_a_threshold.parts[0]
    if "tp" in cells and "tn" in cells:
        return at_a_threshold._replace(proportion=False)
    side = basis.POSITIVES if "tp" in cells else basis.NEGATIVES
    return side._replace(proportion=False, worth=at_a_threshold.worth)


def _reading(name: str, stem: str, rest: str | None, parse: Parse) -> Reading:
    if rest is None:
        return BestValue(_formula(stem, name, parse))
    if re.fullmatch(r"\d{1,15}", rest, re.ASCII):
        if _formula(stem, name, parse).name != "precision" or int(rest) == 0:
            raise ValueError(
                f"There is no metric {name!r}. A number of rows, from 1 up, goes only with "
                "precision, as in 'precision@100'. Others take a constraint: 'recall@fpr<=0.01'."
            )
        return TopPrecision(int(rest))
    parts = _CONSTRAINT.fullmatch(rest)
    if parts is None:
        raise ValueError(f"The metric {name!r} cannot be read. {_FORMS}")
    constraint, at_least, bound = _formula(parts[1], name, parse), parts[2] == ">=", float(parts[3])
    lowest, highest = parse(parts[1]).bounds
    if not lowest <= bound <= highest:
        raise ValueError(
            f"The metric {name!r} bounds {parts[1]} by {parts[3]}, but that runs from {lowest:g} "
            f"to {highest:g}. Write a share, such as 0.95 for 95%."
        )
    if parse(stem).area != ROC:
        return BestValue(_formula(stem, name, parse), constraint, at_least, (bound,))
    if constraint.name != "fpr" or at_least or bound == 0:
        raise ValueError(
            f"There is no metric {name!r}. A partial area ends at a false positive rate above 0, "
            "as in 'roc_auc@fpr<=0.1'."
        )
    return PartialArea(bound)


def _inner(part: str, name: str, parse: Parse) -> "Metric":
    try:
        metric = parse(part)
    except ValueError as error:
        raise ValueError(f"The metric {name!r} cannot be read. {error}") from None
    if metric.average is not None:
        raise ValueError(
            f"In the metric {name!r}, {part} is an average, but each class has its own threshold. "
            "Put _macro, _weighted or _micro on the first name, as in 'recall_macro@fpr<=0.01'."
        )
    return metric


def _formula(part: str, name: str, parse: Parse) -> CountFormula:
    metric = _inner(part, name, parse)
    if metric.overall is not None and metric.kappa_weights is None:
        same = "error" if metric.overall == "hamming_loss" else metric.overall
        return CountFormula(same, metric.higher_is_better)
    if metric.ratio is None:
        raise ValueError(
            f"In the metric {name!r}, {part} is not a count of one class against the rest at a "
            "threshold. Name one that is, such as recall, precision, fpr, f1 or mcc."
        )
    key = next((key for key, row in PER_CLASS.items() if row.ratio is metric.ratio), None)
    if key not in (None, "f1"):
        return CountFormula(str(key), metric.higher_is_better)
    beta = 1.0 if key else float(part[1:])
    return CountFormula("recall", True) if beta > LARGEST_BETA else CountFormula(FBETA, True, beta)
