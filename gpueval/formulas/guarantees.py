"""Which thresholds of a sweep meet a constraint on new data, with a stated confidence."""

import numpy as np

from gpueval.formulas import basis
from gpueval.formulas.counts import PER_MODEL, Cells, divide, per_class, sum_classes
from gpueval.formulas.evidence import Totals, of_each_class
from gpueval.formulas.intervals import effective_size
from gpueval.formulas.names import Metric
from gpueval.inputs.stack import MULTILABEL


def holds_on_new_data(
    metric: Metric, values: np.ndarray, cells: Cells, bound: np.ndarray, at_least: bool, risk: float
) -> np.ndarray:
    """Whether the true value is on the right side of `bound`, at each of ascending thresholds.

    `cells` are counts of rows, shaped like `values` or, for an average, with the classes after
    that. The chance that any threshold is wrongly accepted is about `risk` at most.
    """
    from scipy.special import betainc

    lowest, highest = metric.bounds
    share, needed = ((each - lowest) / (highest - lowest) for each in (values, bound))
    if not at_least:
        share, needed = 1 - share, 1 - needed
    size = _rows_behind(metric, cells)
    if metric.average is not None:
        # The classes may err together, so their standard errors are averaged, not their variances.
        support = cells.tp + cells.fn
        weights = {"macro": 1.0, "micro": size, "weighted": support}[metric.average] * (size > 0)
        size = divide(sum_classes(weights), sum_classes(divide(weights, size**0.5, 0.0)), 0.0) ** 2
    # The exact binomial test, which for recall and FPR is that of an order statistic.
    needed = np.broadcast_to(needed, np.broadcast_shapes(needed.shape, share.shape))
    tested = (share >= needed) & (size * share > 0)
    hits, p_value = (size * share)[tested], np.ones(tested.shape)
    p_value[tested] = betainc(hits, size[tested] - hits + 1, np.maximum(needed[tested], 0))
    p_value[needed <= 0] = 0.0
    if metric.basis in (basis.POSITIVES, basis.NEGATIVES):
        return p_value <= risk  # these move one way with the threshold, so it is a single test
    looks = 1 + np.log1p(size.max(axis=-1, keepdims=True))
    return _run_around_the_surest(p_value, risk, risk / looks)


def _rows_behind(metric: Metric, cells: Cells) -> np.ndarray:
    """Each class's effective size: its rows for a proportion, or else by the delta method."""
    size = of_each_class(metric.basis, Totals(MULTILABEL, cells, None, None, cells.total)).size
    if metric.basis.proportion:
        return size

    def share(counts: Cells) -> np.ndarray:
        if metric.ratio is not None:
            values = per_class(metric.ratio, counts, 0.0)
        else:
            values = PER_MODEL[str(metric.overall)].binary(counts)
        return (values - metric.bounds[0]) / (metric.bounds[1] - metric.bounds[0])

    here, step = share(cells), 2.0**-10
    variance = sum(
        count * ((share(cells._replace(**{name: count + step})) - here) / step) ** 2
        for name, count in cells._asdict().items()
    )
    return effective_size(here, variance, size)


def _run_around_the_surest(p_value: np.ndarray, risk: float, first_risk: np.ndarray) -> np.ndarray:
    """Tests in a fixed order: outwards from the surest threshold, until one fails.

    Such tests need no correction, save the first, since the data picked it. Neighbouring
    thresholds share most of their rows, so a sweep of n rows has about log(n) separate looks.
    """
    surest = p_value.argmin(axis=-1, keepdims=True)
    failures = (p_value > risk).cumsum(axis=-1)
    unbroken = (p_value <= risk) & (failures == np.take_along_axis(failures, surest, axis=-1))
    return unbroken & (np.take_along_axis(p_value, surest, axis=-1) <= first_risk)
