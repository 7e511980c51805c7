"""Seeded problems for the backend protocol, and comparisons of the GPU's answers with NumPy's."""

from dataclasses import dataclass, fields, replace
from operator import itemgetter

import numpy as np

import gpueval as ge
from gpueval.backends.batches import Draws
from gpueval.backends.cpu import CpuBackend
from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import GpuBackend
from gpueval.backends.gpu.groups import Coding
from gpueval.formulas.names import read_metric
from gpueval.formulas.operating_points import formula_of
from gpueval.formulas.readings import Choice, CountFormula, Limit
from gpueval.inputs.array import Array
from gpueval.inputs.classes import Classes
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Slicing, Stack
from gpueval.inputs.values import BadValues, bad_rows, ignored
from gpueval.numerics.amounts import carried
from gpueval.numerics.areas import PR, ROC
from gpueval.numerics.keys import BFLOAT16, is_float, key_values, round_to, valid_keys
from gpueval.numerics.limbs import lowest_position, stacked_digits
from gpueval.statistics.probabilities import AMOUNT_TABLES
from gpueval.statistics.wanted import Wanted

from .limits import tuned

CPU = CpuBackend()
FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
LAYOUTS = ("plain", "offset", "columns first", "cropped", "strided", "reversed")
EDGES = [0.0, -0.0, 1.0, 0.5, 0.25, 6e-8, 1e-40, 5e-324]


def dtype_named(name):
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def stored(values, name):
    dtype = dtype_named(name)
    data = round_to(values, dtype) if is_float(dtype) else np.asarray(values).astype(dtype)
    return Array(data, dtype)


@dataclass(frozen=True)
class Case:
    task: str = MULTICLASS
    classes: int = 5
    models: int = 2
    samples: tuple[int, ...] = (300,)
    scores: bool = True
    pred: str = "float32"
    truth: str = "int64"
    weight: str | None = None
    own_truth: bool = False
    ignore: int | None = None
    named: bool = False  # the classes have values other than 0, 1, 2, ...
    probabilities: bool = False
    ties: bool = False
    positives: float = 0.4
    faults: int = 0
    layout: str = "plain"
    host: bool = False
    seed: int = 0
    slices: int = 0  # how many, or 0 for no slicing
    by: str = "sample"  # an id for each "sample" or for each "place" on the first axis; or "case"

    def stack(self):
        """On the host."""
        random = np.random.default_rng(self.seed)
        classes = 2 if self.task == BINARY else self.classes
        rules = Rules(self.task, classes, None, self.ignore, self.scores, self.probabilities)
        values = np.arange(rules.label_count)
        if self.named and self.task != MULTILABEL:
            values = random.permutation(values + 3)
            rules = replace(rules, values=tuple(values.tolist()))
        shape = (self.models if self.own_truth else 1, *self.samples)
        cells = (*shape, classes) if self.task == MULTILABEL else shape
        if self.task == MULTICLASS:
            truth = random.choice(values, cells)
        else:
            truth = values[(random.random(cells) < self.positives).astype(int)]
        if self.ignore is not None:
            truth[random.random(cells) < 0.2] = self.ignore
        pred_shape = (self.models, *self.samples, *([classes] if rules.has_columns else []))
        if self.scores:
            pred = self._scores(random, pred_shape)
        else:
            pred = stored(random.choice(values, pred_shape), self.pred)
        weight = self.weight and self._weights(random, shape)
        stack = Stack(stored(truth, self.truth), pred, weight, rules)
        self._spoil(random, stack)
        return replace(stack, slicing=self._slicing(random) if self.slices else None)

    def _slicing(self, random):
        """Slices of very unequal sizes, some of them empty, with the last one the largest."""
        first, *others = self.samples
        shape = self.samples if self.by == "sample" else (first, *[1] * len(others))
        size = first if self.by == "case" else self.slices
        numbers = size - 1 - (size * random.random(shape) ** 3).astype(np.int64)
        if self.by == "case":
            numbers = np.arange(first).reshape(shape)
        numbers = numbers.astype(random.choice(["i4", "u8", np.min_scalar_type(size)]))
        return Slicing(Array(np.broadcast_to(numbers, (1, *self.samples)), numbers.dtype), size)

    def _scores(self, random, shape):
        if self.pred not in FLOATS:
            if self.probabilities or self.pred == "bool":
                return stored(random.integers(0, 2, shape), self.pred)
            limits = np.iinfo(self.pred)
            ends = np.array([limits.min, limits.min + 1, 0, 1, 2, 7, limits.max], self.pred)
            return stored(random.choice(ends, shape), self.pred)
        scores = random.random(shape) if self.probabilities else random.normal(0, 3, shape)
        edges = EDGES if self.probabilities else [*EDGES, np.inf, -np.inf, -1e-40, -6e-8]
        scores = np.round(scores, 1) if self.ties else scores
        scores = np.where(random.random(shape) < 0.15, random.choice(edges, shape), scores)
        return stored(scores, self.pred)

    def _weights(self, random, shape):
        if self.weight in FLOATS:
            spread = {"float16": 4, "float64": 45}.get(self.weight, 20) * random.random()
            weights = random.random(shape) * 10.0 ** random.uniform(-spread, spread, shape)
        else:
            highest = 1 if self.weight == "bool" else min(np.iinfo(self.weight).max, 1 << 49)
            weights = random.integers(0, highest, shape, endpoint=True) >> random.choice([0, 0, 26])
        return stored(weights * (random.random(shape) < 0.9), self.weight)

    def _spoil(self, random, stack):
        """Put bad values here and there, and NaN where it must not be looked at."""
        skipped = ignored(stack.truth.numbers(), stack.rules)
        if skipped is not None and self.pred in FLOATS:
            hidden = np.broadcast_to(skipped, (self.models, *skipped.shape[1:]))
            stack.pred.data[hidden] = stored(np.nan, self.pred).data[0]
        names = [self.truth, self.pred, self.weight]
        for _ in range(self.faults if stack.samples else 0):
            which = random.choice([0, 1, 1, 1, 2][: 4 + (self.weight is not None)])
            choices = [np.nan, -np.inf, 2.5, -1] if names[which] in FLOATS else [-1, 120]
            if which == 2:  # an unsigned weight would be good, and could dwarf the others
                choices = [np.nan, np.inf, -1] if names[2] in FLOATS else [-(names[2][0] == "i")]
            data, value = stack.arrays[which].data, random.choice(choices)
            data.flat[random.integers(data.size)] = stored([value], names[which]).data[0]

    def placed(self, cupy, stack):
        """The stack in this case's layout, and unless `host` on the device."""
        truth, pred, *weight = (
            _laid_out(array, self.layout, None if self.host else cupy) for array in stack.arrays
        )
        slicing = stack.slicing
        if slicing and not self.host and self.seed % 4 == 1:  # as in a private copy of a stack
            slicing = Slicing(_laid_out(slicing.numbers, self.layout, cupy), slicing.size)
        return Stack(truth, pred, weight[0] if weight else None, stack.rules, slicing)

    def wanted(self, grid=None, top_k=(), decisions=True, matrix=True, others=()):
        """`grid` is None, a count for an even grid, or a negative count for an uneven one."""
        random = np.random.default_rng(self.seed)
        rows = random.choice([1, self.models])
        columns = random.choice([1, self.classes]) if self.task == MULTILABEL else 1
        pool = [*EDGES, 0.3, -2.0, 7.0, np.inf, -np.inf]
        threshold = None if self.task == MULTICLASS else random.choice(pool, (rows, columns))
        even = grid is not None and grid > 1
        if even:
            grid = np.arange(grid) / (grid - 1)
        elif grid is not None:
            grid = np.unique(random.choice([*pool, *random.normal(size=abs(grid))], abs(grid)))
        return Wanted.of(decisions, matrix, threshold, top_k, grid, even, others)


def _laid_out(array, layout, cupy):
    data, axes = array.data, list(range(array.data.ndim))
    if layout == "columns first" and data.ndim > 2:
        axes.insert(1, axes.pop())
    data = data.transpose(axes)
    index = {
        "cropped": [slice(1, n + 1) for n in data.shape],
        "strided": [..., slice(None, None, 2)],
        "reversed": [slice(None, None, -1)] * data.ndim,
    }.get(layout, [...])
    shape = {
        "cropped": [n + 2 for n in data.shape],
        "strided": [*data.shape[:-1], 2 * data.shape[-1]],
    }.get(layout, data.shape)
    skip = int(layout == "offset")

    def view(flat):
        return flat[skip:].reshape(*shape)[tuple(index)]

    flat = np.full(int(np.prod(shape)) + skip, 99, data.dtype)
    view(flat)[...] = data
    back = tuple(np.argsort(axes).tolist())
    if cupy is None:
        return Array(view(flat).transpose(back), array.dtype)
    return Array(gpu_array(view(cupy.asarray(flat)).transpose(back)).data, array.dtype, "gpu")


def counted(backend, wanted, *stacks):
    counter = backend.counter(wanted, stacks[0].rules, stacks[0].models)
    for stack in stacks:
        counter.add(stack)
    return counter.finish()


def assert_same_counts(found, expected):
    np.testing.assert_array_equal(found.low, expected.low, strict=True)
    assert set(found) - {"margins"} == set(expected) - {"margins"}
    for name in found:
        table = expected.margins() if name == "margins" else expected[name]
        both = [carried(t) if name in AMOUNT_TABLES else t for t in (found[name], table)]
        np.testing.assert_array_equal(*both, name, strict=True)


def assert_same_fields(found, expected):
    names = getattr(expected, "_fields", None) or [field.name for field in fields(expected)]
    for name in names:
        mine, theirs = getattr(found, name), getattr(expected, name)
        np.testing.assert_array_equal(mine, theirs, name, strict=True)
        np.testing.assert_array_equal(np.signbit(mine), np.signbit(theirs), name)


def check_counts(cupy, case, **options):
    """The GPU's tables are NumPy's of the good rows, and it says how many rows were bad."""
    stack, wanted = case.stack(), case.wanted(**options)
    placed = case.placed(cupy, stack)
    found, skipped = GpuBackend(placed.arrays).count([(placed, wanted)])()
    bad = bad_rows(stack).reshape(case.models, -1)
    if not bad.any():
        assert skipped is None
        return assert_same_counts(found, CPU.count([(stack, wanted)])()[0])
    assert skipped is not None
    np.testing.assert_array_equal(skipped.rows, bad.sum(axis=1), strict=True)
    for model in range(case.models):
        alone = stack.part(slice(model, model + 1))
        rows = (slice(None), *np.nonzero(~bad[model].reshape(case.samples)))
        good = alone.mapped(itemgetter(rows))
        expected = CPU.count([(good, wanted.for_models(slice(model, model + 1)))])()[0]
        mine = found.take(model * stack.slices + np.arange(stack.slices))
        # A row left out for its scores may have had the largest weight, which places the limbs.
        assert_same_counts(mine, expected + _emptied(mine))


def _emptied(counts):
    return type(counts)({name: np.zeros_like(counts[name]) for name in counts}, counts.low)


def check_areas(cupy, case, pooled=False):
    stack = case.stack()
    placed = case.placed(cupy, stack)
    found = GpuBackend(placed.arrays).areas(placed, (ROC, PR), pooled)
    assert_same_fields(found, CPU.areas(stack, (ROC, PR), pooled))


def check_curves(cupy, case):
    stack = case.stack()
    placed = case.placed(cupy, stack)
    assert_same_fields(GpuBackend(placed.arrays).curves(placed), CPU.curves(stack))


def check_best_points(cupy, case, objective="f1", limits=(), classes=None):
    """A limit is a name, whether its bound is the least, and the bound or None for one a curve."""
    stack, random = case.stack(), np.random.default_rng(case.seed)
    curves = stack.models * stack.slices * stack.rules.columns

    def formula(name):
        return formula_of(read_metric(name), classes or Classes(BINARY, 2))

    limits = [
        Limit(formula(n), up, random.random(curves) if b is None else b) for n, up, b in limits
    ]
    placed, choice = case.placed(cupy, stack), Choice(formula(objective), tuple(limits))
    found = GpuBackend(placed.arrays).best_points(placed, choice)
    expected = CPU.best_points(stack, choice)
    for points in (found, expected):
        points[points[:, 0] == -np.inf] = -np.inf  # the rest of such a row is unused
    np.testing.assert_array_equal(found, expected, strict=True)


def check_scores(cupy, scores):
    """Areas and best points of these very scores. Each is a positive's and, twice, a negative's."""
    truth = stored(np.repeat([[1, 0, 0]], len(scores), axis=1), "int64")
    stack = Stack(truth, Array(np.tile(scores, 3)[None], scores.dtype), None, Rules(BINARY, 2))
    truth.data[0, -2:] = 1
    gpu = GpuBackend([])
    assert_same_fields(gpu.areas(stack, (ROC, PR), False), CPU.areas(stack, (ROC, PR), False))
    recall, fpr = CountFormula("recall", True), CountFormula("fpr", False)
    for bound in np.linspace(0, 1, len(scores) + 1):
        choice = Choice(fpr, (Limit(recall, True, bound),))
        found, expected = (backend.best_points(stack, choice)[0] for backend in (gpu, CPU))
        assert found.tolist() == expected.tolist() or found[0] == expected[0] == -np.inf


def check_squeezed_keys(cupy, dtype=np.float32):
    """Scores at each edge of what a squeezed key holds, and then one just past each."""
    dtype = np.dtype(dtype)
    coding = Coding(*valid_keys(dtype, False)).squeezed(dtype)
    top, gap = coding.highest, coding.gap
    held = key_values(np.array([1 - top, -gap - 2, -gap - 1, 0, 1, top - 1]), dtype)
    for beyond in key_values(np.array([0, -top, top, -gap, -1]), dtype):
        check_scores(cupy, np.array([-np.inf, *held, np.inf, beyond], dtype))


def check_rankings_that_meet(cupy):
    """Sorted apart, one model's highest word is the next one's lowest, in the same mask."""
    truth = stored(np.ones((1, 72)), "int64")
    scores = stored(np.full((2, 72), 0.5), "float32")
    stack = Stack(truth, scores, None, Rules(BINARY, 2))
    with tuned(LARGE_SORT=64):
        found = GpuBackend([]).areas(stack, (ROC, PR), False)
    assert_same_fields(found, CPU.areas(stack, (ROC, PR), False))


def check_bad_values_are_refused(cupy):
    for truth, score in [(2, 0.5), (1, np.nan)]:
        arrays = stored([[0] * 99 + [truth]], "int64"), stored([[0.5] * 99 + [score]], "float32")
        arrays[0].data[0, 0], arrays[1].data[0, 0] = truth, score
        try:
            GpuBackend([]).areas(Stack(*arrays, None, Rules(BINARY, 2)), (ROC,), False)
        except BadValues:
            continue
        raise AssertionError(f"{truth} and {score} passed")


def check_readings(cupy):
    """Scores with many ties and with none, in a slice of both classes and one of negatives."""
    y = np.arange(400) % 4 == 0
    scores = np.where(np.arange(400) < 40, -np.inf, y + np.sin(np.arange(400.0)))
    scores = np.array([scores.round(1), scores])
    names = ["roc_curve", "pr_curve", "best_balanced_accuracy", "best_fnr", "best_npv", "eer"]
    options = {"metrics": [*names, "precision@7", "best_specificity"], "task": "binary"}
    options["by"] = np.arange(400) % 4 == 3
    found, expected = (ge.evaluate(y, scores, backend=b, **options) for b in ("cupy", "numpy"))
    for name, values in found.items():
        np.testing.assert_array_equal(values, expected[name])


def some_draws(random, units, resamples, first=0, largest_block=1 << 16):
    sizes = [largest_block] * (units // largest_block)
    sizes += [1 << bit for bit in reversed(range(16)) if units % largest_block >> bit & 1]
    landed = random.multinomial(units, np.array(sizes) / units, resamples)
    key = random.integers(0, 1 << 64, 2, dtype=np.uint64)
    return Draws(key, np.cumsum([0, *sizes]), first, landed)


def some_incidence(random, units, cells, weights):
    lengths = random.choice([0, 1, 1, 2, 5, 70], cells)
    picked = random.integers(0, units, lengths.sum()).astype(np.int32)
    amounts = low = None
    if weights == "integer":
        amounts = stacked_digits(random.integers(0, 1 << 30, len(picked)), None)
    elif weights == "float":
        values = random.lognormal(0, 9, len(picked))
        low = int(lowest_position(values.max(initial=0)))
        amounts = stacked_digits(values, low)
    return Incidence(np.append(0, np.cumsum(lengths)), picked, amounts, low)


def check_resamples(seed=0, units=200, resamples=6, weights=None, given=False):
    random = np.random.default_rng(seed)
    tables = [some_incidence(random, units, cells, weights) for cells in (1, 70)]
    draws = some_draws(random, units, resamples, int(random.integers(1000)), 128)
    if given:
        draws = random.integers(0, 4, (resamples, units))
    found, expected = (
        backend.resampler(units, tables, [], ()).run(draws)[0] for backend in (GpuBackend([]), CPU)
    )
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def check_highest_label(cupy, case, with_pred=True):
    stack = case.stack()
    placed = case.placed(cupy, stack)
    found = GpuBackend(placed.arrays).highest_label(placed, with_pred)
    assert found == CPU.highest_label(stack, with_pred)


def _check_weights(*batches):
    """Batches of weights, all of which land in one cell."""
    stacks = []
    for weights in batches:
        zeros = stored(np.zeros((1, len(weights))), "int64")
        weight = Array(weights[None], weights.dtype)
        stacks.append(Stack(zeros, zeros, weight, Rules(MULTICLASS, 30, scores=False)))
    found, expected = (counted(b, Wanted.of(), *stacks)[0] for b in (GpuBackend([]), CPU))
    assert_same_counts(found, expected)


def check_carries(cupy):
    """A 32-bit counter ends exactly full, and then passes that several times."""
    digit = (1 << 24) - 1
    with tuned(COPIED_WORDS=1, THREADS=512, BLOCK_BYTES=1 << 20):
        _check_weights(np.array([digit] * 256 + [255]), np.full(1000, digit))


def check_rising_weights(cupy):
    sizes = np.linspace(0.1, 1, 200)
    with tuned(THREADS=64):
        _check_weights(np.zeros(3, np.float32))
        _check_weights(*(sizes * scale for scale in (1e-320, 1e-12, 1, 1e-3, 1e9)))
