"""From a metric's estimate and evidence in each slice to those of their mean, worst or gap."""

from dataclasses import replace
from functools import cache

import numpy as np

from gpueval.formulas.counts import divide, sum_classes
from gpueval.formulas.curve_intervals import Tail
from gpueval.formulas.evidence import Evidence
from gpueval.formulas.extremes import Ends, gap_ends, worst_ends
from gpueval.formulas.summaries import summarise
from gpueval.resampling.units import Units
from gpueval.verbs.replicates import Replicates

_MOST_WIDENING = 20.0  # of a variance, where nearly every slice rests on a single row


def slices_last(found: Replicates, axis: int) -> Replicates:
    """With the slice axis moved from `axis` to the end, or to just before the resamples."""
    shape = found.estimate.shape

    def moved(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.broadcast_to(values, shape), axis, -1)

    size, rows, units = map(moved, found.evidence)
    return found._replace(
        estimate=moved(found.estimate),
        evidence=Evidence(
            size, rows, rows if found.evidence.units is found.evidence.rows else units
        ),
        noise=moved(np.asarray(found.noise)),
        samples=None if found.samples is None else np.moveaxis(found.samples, axis, -2),
        known_error=None if found.known_error is None else moved(found.known_error),
        tail=found.tail and Tail(*map(moved, found.tail)),
    )


def mean_of(slices: Replicates, drawn: Units | None = None, images: bool = False) -> Replicates:
    """`drawn` has each slice's unit if whole slices are drawn, and is None if they are fixed.

    `images`: the rows are pixels or tokens, so one missed object can take an overlap to 0.
    """
    defined = ~np.isnan(slices.estimate)
    count = 1.0 * defined.sum(axis=-1)
    # The mean of k values has a k²-th of their variances, each of which goes as 1 / its rows.
    shares = [defined / np.fmax(amount, 1.0) for amount in slices.evidence]
    size, rows, units = (divide(count * count, sum_classes(share), 0.0) for share in shares)
    mean = Replicates(
        slices.metric, summarise(slices.estimate, -1, "mean", True), Evidence(size, rows, units)
    )
    mean = mean._replace(noise=summarise(np.asarray(slices.noise), -1, "mean", True))
    if drawn is None:
        # Drawing n rows within a slice understates its variance by (n - 1) / n.
        shown = divide(sum_classes(shares[2] * (1 - shares[2])), sum_classes(shares[2]), 1.0)
        return mean._replace(widening=np.maximum(shown, 1 / _MOST_WIDENING) ** -0.5)
    units = count if drawn.of_sample is None else _effective_groups(defined, drawn)
    overlap = not any("tn" in part for part in slices.metric.basis.parts)
    return mean._replace(evidence=Evidence(size, rows, units), may_fail=images and overlap)


def _effective_groups(defined: np.ndarray, drawn: Units) -> np.ndarray:
    """Kish's number of the groups, each of which weighs as many as its defined slices."""
    from scipy.sparse import csr_array

    slices = defined.shape[-1]
    owners = csr_array((np.ones(slices, np.int64), drawn.of_sample, np.arange(slices + 1)))
    sizes = (defined.reshape(-1, slices).astype(np.int64) @ owners).reshape(*defined.shape[:-1], -1)
    return divide(sizes.sum(axis=-1) ** 2.0, (sizes * sizes).sum(axis=-1), 0.0)


def extreme_of(slices: Replicates, summary: str, independent: bool) -> Replicates:
    """The worst value or the gap. `independent`: no group or image lies in two slices."""
    metric, values = slices.metric, slices.estimate
    spread = cache(slices.spread)
    # Where only one of several slices is defined, the gap is 0 for want of a second value.
    alone = (summary == "gap") & (values.shape[-1] > 1) & ((~np.isnan(values)).sum(axis=-1) == 1)

    def ends_at(confidence: float, exact: bool) -> Ends:
        return slices.ends(confidence, spread() if slices.known_error is None else None, exact)

    def ends(confidence: float) -> Ends:
        if summary == "worst":
            return worst_ends(values, ends_at, confidence, slices.metric.higher_is_better)
        with np.errstate(invalid="ignore"):  # a function of the caller's may give infinities
            low, high = gap_ends(
                values, ends_at, confidence, None if independent else slices.samples
            )
        return low, np.minimum(np.where(alone, np.inf, high), metric.bounds[1])

    # The value rests on the slices that set it.
    signs = [1, -1] if summary == "gap" else [1 if metric.higher_is_better else -1]
    places = [np.where(np.isnan(values), np.inf, sign * values).argmin(axis=-1) for sign in signs]
    setting = np.stack(places, axis=-1)
    evidence = Evidence(*(np.take_along_axis(x, setting, -1).min(axis=-1) for x in slices.evidence))
    evidence = Evidence(*(np.where(alone, np.minimum(x, 1), x) for x in evidence))
    estimate = summarise(values, -1, summary, metric.higher_is_better)
    if summary == "gap":
        span = metric.bounds[1] - metric.bounds[0]
        metric = replace(metric, higher_is_better=False, bounds=(0.0, span))
    return Replicates(metric, np.asarray(estimate), evidence, from_slices=ends)
