"""The work of `Sweep.best_threshold`.

The backend that ranks an exact sweep picks its points, and sends back only those. The sweep's own
arrays serve a grid, a metric that is a function, and a promise that needs a test at every point.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpueval.formulas import basis
from gpueval.formulas.counts import Cells
from gpueval.formulas.guarantees import holds_on_new_data
from gpueval.formulas.intervals import check_confidence
from gpueval.formulas.names import Metric, read_metric
from gpueval.formulas.operating_points import best_in_rows, formula_of, midway
from gpueval.formulas.points import STEADY_RANGE
from gpueval.formulas.readings import ONE_WAY, Choice, CountFormula, Limit
from gpueval.inputs.thresholds import read_numbers
from gpueval.results.sweep_sources import ExactSource

if TYPE_CHECKING:
    from gpueval.results.sweep import Sweep

Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # threshold, value and reachable
_TESTS_AT_ONCE = 128  # take hardly longer than one, so few curves try many thresholds in a round


class Constraint(NamedTuple):
    metric: Metric
    at_least: bool
    bound: np.ndarray
    where: str  # how an error names it

    def check_shape(self, shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
        """`shape` is that of its metric at one threshold, and `wanted` that of the result."""
        bounds = self.bound.shape
        fits = all(n in (1, m) for n, m in zip(bounds[::-1], wanted[::-1], strict=False))
        if not fits or len(bounds) > len(wanted):
            raise ValueError(
                f"{self.where} has shape {bounds}, but the metric has {wanted}. Pass one bound, or "
                "one for each of its values."
            )
        if shape != wanted and (shape := np.broadcast_shapes(shape, bounds)) != wanted:
            raise ValueError(
                f"{self.where} has shape {shape}, but the metric has {wanted}. Average both over "
                "the classes, or neither."
            )


class Request(NamedTuple):
    metric: Metric
    constraints: list[Constraint]
    risk: float | None  # of each constraint failing on new data


def read_request(metric: Any, at_least: Any, at_most: Any, confidence: float | None) -> Request:
    objective, constraints = _count_metric(metric), []
    for argument, given in (("at_least", at_least), ("at_most", at_most)):
        if given is None:
            continue
        if not isinstance(given, Mapping):
            raise TypeError(f"{argument} is {given!r}. Pass a mapping, as {{'recall': 0.9}}.")
        for name, bound in given.items():
            where = f"{argument}[{name!r}]"
            plain = type(bound) is float and bound == bound
            bounds = np.array(bound) if plain else read_numbers(bound, where)
            constraints += [Constraint(_count_metric(name), argument == "at_least", bounds, where)]
    if confidence is None:
        return Request(objective, constraints, None)
    check_confidence(confidence)
    if not constraints:
        raise ValueError(
            "confidence is that of the constraints, and there are none. Pass at_least or "
            "at_most, or leave confidence out."
        )
    if any(constraint.metric.custom for constraint in constraints):
        raise ValueError(
            "confidence cannot be honoured for a constraint that is a function, whose variance "
            "is unknown. Name a metric, as in {'recall': 0.9}, or leave confidence out."
        )
    return Request(objective, constraints, (1 - confidence) / len(constraints))


def _count_metric(given: Any) -> Metric:
    metric = read_metric(given)
    if not metric.from_confusion:
        raise ValueError(
            f"{given!r} does not depend on a threshold. Name a count metric, such as 'f1'."
        )
    return metric


def best_thresholds(sweep: "Sweep", request: Request) -> Found:
    source, naming = sweep._source, sweep._naming
    exact = isinstance(source, ExactSource)
    if request.risk is not None and (
        source.ranker.float_weights if exact else sweep.tp.dtype.kind == "f"  # type: ignore[union-attr]
    ):
        raise ValueError(
            "confidence needs the number of rows, which counts under a float sample_weight do "
            "not show. Sweep without weights, or leave confidence out."
        )
    objective = formula_of(request.metric, naming.classes) if exact else None
    if objective is None:
        return _from_arrays(sweep, request)
    shape, limits = _shape(sweep), []
    for constraint in request.constraints:
        formula, bound = formula_of(constraint.metric, naming.classes), constraint.bound
        if formula is None:
            return _from_arrays(sweep, request)
        if bound.ndim:
            constraint.check_shape(shape, shape)
        limits.append(Limit(formula, constraint.at_least, _for_each_curve(bound, shape)))
    if request.risk is not None:
        pairs = zip(request.constraints, limits, strict=True)
        surer = [_sure_limit(sweep, *pair, request.risk) for pair in pairs]
        if any(limit is None for limit in surer):
            return _in_even_groups(sweep, request)
        limits += filter(None, surer)
    return _by_backend(sweep, Choice(objective, tuple(limits)), shape)


def _shape(sweep: "Sweep") -> tuple[int, ...]:
    """Of the sweep's curves."""
    naming = sweep._naming
    return (*naming.shape, naming.classes.size) if naming.has_class_axis else naming.shape


def _for_each_curve(bound: np.ndarray, shape: tuple[int, ...]) -> Any:
    return bound.item() if bound.size == 1 else np.broadcast_to(bound, shape).reshape(-1)


def _curve_numbers(sweep: "Sweep") -> np.ndarray:
    """Each curve's number in the source, in `_shape`."""
    tables, columns = math.prod(sweep._whole.shape), sweep._columns
    return sweep._shown(np.arange(tables * columns).reshape(tables, columns, 1))[..., 0]


def _dtypes(source: ExactSource, numbers: np.ndarray, columns: int) -> list[np.dtype]:
    return [source.dtypes[table] for table in (numbers.reshape(-1) // columns).tolist()]


def _by_backend(sweep: "Sweep", choice: Choice, shape: tuple[int, ...]) -> Found:
    source, columns = sweep._source, sweep._columns
    assert isinstance(source, ExactSource)
    if 0 in shape:
        return np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
    if sweep._picks:
        numbers = _curve_numbers(sweep).reshape(-1)
        best = source.some_best_points(choice, numbers, columns)
        dtypes = _dtypes(source, numbers, columns)
    else:
        best, dtypes = source.ranker.best_points(choice), source.dtypes
    if not shape and best.item(0) > -np.inf:  # with plain floats, which a small call feels
        merit, lower, upper = best[0].tolist()
        return midway(lower, upper, dtypes), choice.values_from(merit), np.array(True)
    merits, lower, upper = best.T.reshape(3, len(dtypes), -1)
    reachable = merits > -np.inf
    threshold = np.where(reachable, midway(lower, upper, dtypes), np.inf)
    value = choice.values_from(merits)
    return threshold.reshape(shape), value.reshape(shape), reachable.reshape(shape)


def _sure_limit(sweep: "Sweep", constraint: Constraint, limit: Limit, risk: float) -> Limit | None:
    """The tighter limit that holds where the constraint does on new data; None if there is none.

    A rate of one side's rows is tested by its count alone, so bisection finds the edge.
    """
    formula, shape = limit.formula, _shape(sweep)
    one_way = constraint.metric.basis in (basis.POSITIVES, basis.NEGATIVES)
    if not (one_way and isinstance(formula, CountFormula) and formula.name in ONE_WAY):
        return None
    sums = sweep._source.sums(False)
    positives, negatives = (
        sweep._shown(side[..., None]) for side in (sums.positives, sums.negatives)
    )
    if (positives + negatives).max(initial=0) >= STEADY_RANGE:
        return None
    rows = positives if formula.name in ("recall", "fnr") else negatives

    def cells_at(steps: np.ndarray) -> Cells:
        """Counts whose rate lies so many rows from its worst, as the constraint sees it."""
        above = rows - steps if ONE_WAY[formula.name] == limit.at_least else steps
        tp, fp = np.minimum(above, positives), np.minimum(above, negatives)
        return Cells(tp, fp, positives - tp, negatives - fp)

    failed, bound = np.full(rows.shape, -1.0), constraint.bound[..., None]
    bits = max(1, (_TESTS_AT_ONCE // max(rows.size, 1)).bit_length() - 1)  # found in each round
    for bit in reversed(range(0, int(rows.max(initial=0) + 1).bit_length(), bits)):
        tried = np.minimum(failed + (np.arange(1, 1 << bits) << bit), rows)
        cells = cells_at(tried)
        values = formula.of(cells)
        holds = holds_on_new_data(constraint.metric, values, cells, bound, limit.at_least, risk)
        failed = np.where(holds, failed, tried).max(axis=-1, keepdims=True)
    never = np.inf if limit.at_least else -np.inf
    sure = np.where(failed < rows, formula.of(cells_at(np.minimum(failed + 1, rows))), never)
    return limit._replace(bound=_for_each_curve(sure[..., 0], shape))


def _in_even_groups(sweep: "Sweep", request: Request) -> Found:
    """From the arrays of slices that are about as long, so that little of them is padding."""
    if not sweep._has_ragged_slices or 0 in _shape(sweep):
        return _from_arrays(sweep, request)
    assert isinstance(sweep._source, ExactSource)
    shape, tables = _shape(sweep), sweep._tables.reshape(-1)
    by_table = (len(tables), *shape[len(sweep._naming.shape) :])
    found = np.empty(by_table), np.empty(by_table), np.empty(by_table, bool)
    sizes = np.frexp(sweep._source.longest_curves()[tables])[1]
    for size in np.unique(sizes):
        group = np.flatnonzero(sizes == size)
        naming = replace(sweep._naming, model_shape=group.shape, models=None, slices=None)
        constraints = [
            each._replace(bound=np.broadcast_to(each.bound, shape).reshape(by_table)[group])
            for each in request.constraints
        ]
        part = sweep._of_tables(tables[group], naming)
        points = _from_arrays(part, request._replace(constraints=constraints))
        for field, values in zip(found, points, strict=True):
            field[group] = values
    return found[0].reshape(shape), found[1].reshape(shape), found[2].reshape(shape)


def _from_arrays(sweep: "Sweep", request: Request) -> Found:
    values = _at_each_threshold(sweep, request.metric)
    allowed = ~np.isnan(values)
    for constraint in request.constraints:
        rates, bound = _at_each_threshold(sweep, constraint.metric), constraint.bound[..., None]
        constraint.check_shape(rates.shape[:-1], values.shape[:-1])
        allowed &= rates >= bound if constraint.at_least else rates <= bound
        if request.risk is not None:
            allowed &= _kept_on_new_data(sweep, constraint, rates, request.risk)
    thresholds = np.broadcast_to(sweep.thresholds, values.shape)
    merits = values if request.metric.higher_is_better else -values
    place, reachable, following = best_in_rows(thresholds, merits, allowed, sweep.exact)
    value, threshold, upper = (
        np.take_along_axis(field, at, axis=-1)[..., 0]
        for field, at in ((values, place), (thresholds, place), (thresholds, following))
    )
    if isinstance(sweep._source, ExactSource):
        dtypes = _dtypes(sweep._source, _curve_numbers(sweep), sweep._columns)
        threshold = midway(threshold.reshape(-1), upper.reshape(-1), dtypes).reshape(value.shape)
    return np.where(reachable, threshold, np.inf), np.where(reachable, value, np.nan), reachable


def _at_each_threshold(sweep: "Sweep", metric: Metric) -> np.ndarray:
    values = np.asarray(sweep.metric(metric), np.float64)
    if metric.custom and values.shape != sweep.tp.shape:
        raise ValueError(
            f"The metric function gave shape {values.shape}. It must give a value for each "
            f"count, {sweep.tp.shape}."
        )
    return values


def _kept_on_new_data(
    sweep: "Sweep", constraint: Constraint, values: np.ndarray, risk: float
) -> np.ndarray:
    (metric, at_least, bound, _), classes = constraint, sweep._naming.classes
    order = slice(None) if sweep.exact else sweep.thresholds.argsort(kind="stable")
    cells = Cells(*(cell[..., order] for cell in sweep._floats))
    if metric.average is not None:
        if sweep._naming.has_class_axis:
            cells = Cells(*(cell.swapaxes(-1, -2) for cell in cells))
        else:
            cells = cells.both_sides()
        if classes.excluded:
            cells = Cells(*(cell[..., classes.averaged] for cell in cells))
    kept = np.empty(values.shape, bool)
    tested = values[..., order], cells, bound[..., None]
    kept[..., order] = holds_on_new_data(metric, *tested, at_least, risk)
    return kept
