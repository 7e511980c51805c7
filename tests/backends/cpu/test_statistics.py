"""Every way to fill a table equals the statistics' plain rules, and those equal brute force."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.backend import CpuBackend
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Rules, Slicing, Stack
from gpueval.inputs.values import BadValues
from gpueval.statistics.base import Rows
from gpueval.statistics.wanted import Wanted
from tests.reference import ranking

BACKEND, IGNORE = CpuBackend(), -1
GRIDS = {"even": np.arange(5) / 4, "uneven": np.array([-1, 0.125, 0.125, 0.3, 0.875])}


@dataclass(frozen=True, eq=False)
class Ties:
    """A statistic with no fused way: rows by how many of their scores are level with the top."""

    def shapes(self, rules):
        return {"ties": (rules.columns,)}

    def for_models(self, models):
        return self

    def cells(self, rows):
        level = (rows.pred == rows.pred.max(axis=2, keepdims=True)).sum(axis=2, keepdims=True)
        return {"ties": rows.unless_ignored(level - 1, rows.rules.columns)}


def problem(rng, task, classes, models, rows, scores=True, ignore=False, weighted=False):
    """Scores are eighths, so that they tie with each other and with the thresholds."""
    classes = 2 if task == "binary" else classes
    rules = Rules(task, classes, None, IGNORE if ignore else None, scores, scores)
    truth = rng.integers(0, rules.label_count, (1, rows) + (classes,) * (task == "multilabel"))
    if scores:
        pred = rng.integers(0, 9, (models, rows) + (classes,) * rules.has_columns) / np.float32(8)
    else:
        pred = rng.integers(0, classes, (models, rows))
        pred = np.where(rng.random(pred.shape) < 0.7, truth, pred)
    if ignore:
        truth[rng.random(truth.shape) < 0.3] = IGNORE
    weight = [rng.integers(0, 1 << 30, (1, rows))] * weighted
    return Stack.of([Array(values, values.dtype) for values in (truth, pred, *weight)], rules)


def wanted_of(rng, stack, matrix=True, grid=None, top_k=False):
    rules, threshold = stack.rules, None
    if rules.scores and rules.task != "multiclass":
        threshold = rng.integers(0, 9, (stack.models, rules.columns)) / 8
    ks = (1, 2) if top_k and rules.scores and rules.task == "multiclass" else ()
    return Wanted.of(True, matrix, threshold, ks, GRIDS.get(rules.scores and grid), grid == "even")


def by_plain_rules(stack, wanted):
    """Tables (models * slices, ...), with no backend."""
    truth, pred, rules = stack.truth.data[0], stack.pred.data, stack.rules
    ignored = truth == IGNORE
    pred = pred[:, :, None] if rules.scores and not rules.has_columns else pred
    cells = wanted.cells(Rows(rules, truth * ~ignored, ignored, pred, pred.dtype))
    weights = 1 if stack.weight is None else stack.weight.data[:, :, None]
    numbers = 0 if stack.slicing is None else stack.slicing.numbers.data[:, :, None]
    tables = {}
    for name, shape in wanted.shapes(rules).items():
        table = np.zeros((stack.models, stack.slices, np.prod(shape) + 1), np.int64)
        np.add.at(table, (np.arange(stack.models)[:, None, None], numbers, cells[name]), weights)
        tables[name] = table[:, :, :-1].reshape(-1, *shape)
    return tables


def assert_tables(counted, expected):
    counts, skipped = counted
    assert skipped is None and sorted(counts) == sorted(expected)
    for name, table in expected.items():
        np.testing.assert_array_equal(counts.value(counts[name]), table, name, strict=True)


@st.composite
def jobs(draw, classes, rows):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    task = pick("multiclass", "binary", "multilabel", "multiclass")
    scores = task == "multilabel" or pick(True, False)
    sizes = pick(*classes), pick(1, 2, 5), pick(*rows)
    stack = problem(rng, task, *sizes, scores, pick(False, True), pick(False, True))
    return stack, wanted_of(rng, stack, pick(True, False), pick(None, *GRIDS), pick(False, True))


def cells_of_row(rules, wanted, model, truth, pred):
    """Each (table, index) that one row adds to, in plain Python."""
    labels, values = np.atleast_1d(truth).tolist(), np.atleast_1d(pred).tolist()
    known = [label != IGNORE for label in labels]
    if not any(known):
        return
    if rules.task == "multiclass" or not rules.scores:
        true, said = labels[0], ranking(values)[0] if rules.scores else values[0]
        if wanted.matrix or rules.task == "binary":
            yield "matrix", (true, said)
        elif true == said:
            yield "margins", (0, true)
        else:
            yield from [("margins", (1, true)), ("margins", (2, said))]
        for place, k in enumerate(wanted.top_k):
            yield from [("hits", (place,))] * (true in ranking(values)[:k])
        labels, known = [int(c == true) for c in range(len(values))], [True] * len(values)
    else:
        said = [int(v > cut) for v, cut in zip(values, wanted.threshold[model], strict=True)]
        pairs = [(c, labels[c], said[c]) for c in range(len(labels)) if known[c]]
        yield from (("matrix", pair[rules.task == "binary" :]) for pair in pairs)
        if rules.task == "multilabel":
            yield "rows", (int(all(true == given for _, true, given in pairs)),)
    for column, value in enumerate(values):
        if wanted.grid is not None and known[column]:
            yield "grid", (column, labels[column], sum(value > cut for cut in wanted.grid))


@given(jobs(classes=(3, 2, 5), rows=(20, 1)))
def test_the_plain_rules_equal_brute_force(job):
    stack, wanted = job
    expected = Counter()
    for model, row in product(range(stack.models), range(stack.samples)):
        truth, pred = stack.truth.data[0, row], stack.pred.data[model, row]
        for name, index in cells_of_row(stack.rules, wanted, model, truth, pred):
            expected[name, model, *index] += stack.weight.data[0, row] if stack.weight else 1
    tables = by_plain_rules(stack, wanted)
    found = {(n, *i): value for n, table in tables.items() for i, value in np.ndenumerate(table)}
    assert +Counter(found) == +expected


@given(jobs(classes=(3, 20, 70), rows=(700, 30, 3000)), st.sampled_from([1 << 18, 1 << 12]))
def test_the_fused_ways_equal_the_plain_rules(job, chunk):
    with mock.patch.object(chunks, "CHUNK_VALUES", chunk):
        assert_tables(BACKEND.count([job])(), by_plain_rules(*job))


FAST_WAYS = {  # each at a size that takes it
    "the small matrix": (("multiclass", 4, 2, 100), {}),
    "several models in a joint table": (("multiclass", 3, 5, 20_000, False), {}),
    "one model's rows in a joint table": (("multiclass", 3, 1, 50_001, False), {}),
    "a large matrix by its errors": (("multiclass", 300, 1, 20_000, False), {}),
    "margins by their errors": (("multiclass", 300, 1, 20_000, False), {"matrix": False}),
    "a large matrix, cell by cell": (("multiclass", 300, 2, 3000, False), {}),
    "margins by way of the matrix": (("multiclass", 10, 2, 5000, False), {"matrix": False}),
    "margins alone": (("multiclass", 300, 2, 3000, False), {"matrix": False}),
    "the argmax of short rows": (("multiclass", 5, 1, 20_000), {"top_k": True}),
    "the argmax of long rows": (("multiclass", 100, 1, 2000), {"top_k": True}),
    "decisions as sums of bytes": (("multilabel", 20, 2, 5000), {}),
    "slices of more than 255 and 65,535 rows": (("multilabel", 1, 1, 140_000), {}),
    **{f"rows of {n} labels": (("multilabel", n, 1, 3000), {}) for n in (2, 3, 7, 12, 16, 201)},
    "the even grid": (("binary", 2, 2, 20_000), {"grid": "even"}),
    "the grid's lookup table": (("binary", 2, 2, 20_000), {"grid": "uneven"}),
    "a grid in groups of columns": (("multilabel", 6000, 1, 30), {"grid": "even"}),
}


@pytest.mark.parametrize("rows", [{}, {"ignore": True}, {"weighted": True}], ids=str)
@pytest.mark.parametrize("slices", [None, 2])
@pytest.mark.parametrize(("sizes", "options"), FAST_WAYS.values(), ids=FAST_WAYS)
def test_each_fast_way(rng, sizes, options, slices, rows):
    stack = problem(rng, *sizes, **rows)
    if slices:
        stack = sliced(stack, rng.integers(0, slices, (1, stack.samples)), slices)
    wanted = wanted_of(rng, stack, **options)
    assert_tables(BACKEND.count([(stack, wanted)])(), by_plain_rules(stack, wanted))


@pytest.mark.parametrize("matrix", [False, True])
def test_many_classes_with_no_error(rng, matrix):
    stack = problem(rng, "multiclass", 100, 1, 5000, scores=False, weighted=True)
    stack, wanted = replace(stack, pred=stack.truth), Wanted.of(matrix=matrix)
    assert_tables(BACKEND.count([(stack, wanted)])(), by_plain_rules(stack, wanted))


def sliced(stack, numbers, size):
    return replace(stack, slicing=Slicing(Array(numbers, numbers.dtype), size))


@given(jobs(classes=(3, 20), rows=(600, 30)), st.sampled_from([1 << 18, 64, 700]), st.booleans())
def test_a_slice_offsets_the_cell(job, chunk, cases):
    stack, wanted = job
    numbers = np.arange(3).repeat(stack.samples // 3) if cases else np.arange(stack.samples) % 3
    stack = sliced(stack, 2 * numbers[None], 6)  # every other slice has no rows
    expected = by_plain_rules(stack, wanted)
    if cases:
        stack = stack.mapped(
            lambda a: Array(a.data.reshape(len(a.data), 3, -1, *a.shape[2:]), a.dtype)
        )
        stack = sliced(stack, np.broadcast_to([[[0], [2], [4]]], (1, *stack.sample_shape)), 6)
    with mock.patch.object(chunks, "CHUNK_VALUES", chunk):
        counted = BACKEND.count([(stack, wanted)])
    assert_tables(counted(), expected)
    assert_tables(counted(), expected)  # it may be asked again


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("models", [1, 2])
def test_the_margins_of_a_few_slices_among_very_many(rng, models, weighted):
    stack = problem(rng, "multiclass", 3, models, 40_000, ignore=True, weighted=weighted)
    stack = sliced(stack, 7 + np.arange(40_000)[None] // 1000, 20_000)
    wanted = wanted_of(rng, stack, matrix=False, top_k=True)
    with mock.patch.object(chunks, "CHUNK_VALUES", 1 << 14):
        assert_tables(BACKEND.count([(stack, wanted)])(), by_plain_rules(stack, wanted))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [4, 70])
@pytest.mark.parametrize("beside", [{"decisions": False}, {}, {"matrix": False, "top_k": (2,)}])
def test_a_new_statistic_is_one_class(rng, classes, weighted, beside):
    stack = problem(rng, "multiclass", classes, 2, 900, ignore=True, weighted=weighted)
    stack, wanted = stack.ruled(probabilities=False), Wanted.of(**beside, others=(Ties(),))
    expected = by_plain_rules(stack, wanted)
    ties = np.zeros((2, classes), np.int64)
    for model, row in product(range(2), np.flatnonzero(stack.truth.data[0] != IGNORE)):
        scores = stack.pred.data[model, row].tolist()
        ties[model, scores.count(max(scores)) - 1] += stack.weight.data[0, row] if weighted else 1
    np.testing.assert_array_equal(expected["ties"], ties)

    assert_tables(BACKEND.count([(stack, wanted)])(), expected)
    apart = [(replace(stack, pred=stack.pred[m : m + 1]), wanted) for m in range(2)]
    assert_tables(BACKEND.count(apart)(), expected)
    tally = BACKEND.tally([(stack, wanted)])
    for rows in (slice(5), slice(5, 40), slice(40, None)):
        tally.add([stack.part(slice(None), (rows,))], int)
    assert_tables(tally.read(), expected)
    stack = sliced(stack, rng.integers(0, 7, (1, 900)), 7)
    assert_tables(BACKEND.count([(stack, wanted)])(), by_plain_rules(stack, wanted))


@pytest.mark.parametrize("array", ["truth", "pred", "weight"])
def test_the_plain_way_refuses_bad_values(rng, array):
    stack = problem(rng, "multiclass", 4, 2, 50, weighted=True)
    getattr(stack, array).data[-1, -1] = -5
    with pytest.raises(BadValues):
        BACKEND.count([(stack, Wanted.of(others=(Ties(),)))])
    with pytest.raises(BadValues):
        BACKEND.count([(sliced(stack, np.zeros((1, 50), int), 1), Wanted.of())])
