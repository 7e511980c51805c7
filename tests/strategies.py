"""Random problems: plain arrays for brute force, and the many ways that a caller may write them."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import gpueval as ge
from tests import reference
from tests.reference import BFLOAT16, Entry, is_float, numbers

TASKS = ["binary", "multiclass", "multilabel"]
FLOATS = [np.dtype("f4"), np.dtype("f8"), np.dtype("f2"), BFLOAT16]
INTEGERS = [np.dtype(code) for code in ("i8", "u1", "i1", "i2", "u2", "i4", "u4", "u8")]
LAYOUTS = ["plain", "fortran", "strided", "reversed", "offset", "unaligned", "swapped"]
WEIGHTS = [None, "small", "large", "bool", "float", "half", "wide", "tiny", "huge"]


def laid_out(array, layout):
    """The same values, read-only, lying another way in memory."""
    array = np.array(array, order="F" if layout == "fortran" else "C")
    if layout == "strided":
        array = np.stack([array, np.ones_like(array)], axis=-1)[..., 0]
    elif layout == "reversed":
        array = np.flip(np.flip(array).copy())
    elif layout in ("offset", "unaligned"):
        gap = array.itemsize if layout == "offset" else 1
        memory = np.frombuffer(bytes(gap) + array.tobytes(), np.uint8)
        array = memory[gap:].view(array.dtype).reshape(array.shape)
    elif layout == "swapped" and array.dtype != BFLOAT16:
        array = array.astype(array.dtype.newbyteorder())
    array.flags.writeable = False
    return array


def random_scores(rng, shape, dtype, kind):
    """`kind` is "probabilities", "ties", "logits" or "extremes"; the first two lie in [0, 1]."""
    if dtype.kind == "b" or (not is_float(dtype) and kind in ("probabilities", "ties")):
        return rng.integers(0, 2, shape).astype(dtype)
    if not is_float(dtype):
        low, high = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
        if kind == "logits":
            return rng.integers(low, high, shape, endpoint=True).astype(dtype)
        return rng.choice([low, low + 1, 0, 1, 2, high - 1, high], shape).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    tiny, top, step = float(info.smallest_subnormal), float(info.max), float(info.eps)
    pool = [0.0, -0.0, tiny, 2 * tiny, 0.25, 0.3, 0.5, 0.5 + step / 2, 1 - step / 2, 1.0]
    values = {
        "probabilities": lambda: rng.random(shape),
        "ties": lambda: rng.choice(pool, shape),
        "logits": lambda: 4 * rng.standard_normal(shape),
        "extremes": lambda: rng.choice([*pool, -tiny, -1, top, -top, np.inf, -np.inf], shape),
    }[kind]()
    return values.astype(dtype)


def random_weights(rng, shape, kind):
    """Float weights span under 43 binades, so that fixed point holds all of their bits."""
    if kind is None:
        return None
    values = {
        "small": lambda: rng.integers(0, 5, shape).astype(np.uint8),
        "large": lambda: rng.integers(0, 2**50, shape) >> rng.integers(0, 50, shape),
        "bool": lambda: np.ones(shape, bool),
        "float": lambda: rng.uniform(0.01, 3, shape).astype(np.float32),
        "half": lambda: rng.uniform(0.01, 3, shape).astype([np.float16, BFLOAT16][rng.integers(2)]),
        "wide": lambda: 2 ** rng.uniform(-20, 20, shape),
        "tiny": lambda: rng.integers(1, 2**30, shape) * 5e-324,
        "huge": lambda: rng.uniform(0.01, 3, shape) * 1e290,
    }[kind]()
    return np.where(rng.random(shape) < 0.15, values.dtype.type(0), values)


@dataclass(frozen=True)
class Case:
    """Every array starts with (models, rows), whether or not the models share it."""

    task: str
    classes: int  # the number of score columns; 1 for binary
    truth: np.ndarray = field(repr=False)  # class numbers, with -1 where ignored
    scores: np.ndarray = field(repr=False)  # (models, rows, classes)
    weights: np.ndarray | None = field(repr=False)
    probabilities: bool
    model_shape: tuple = ()
    sample_shape: tuple = (-1,)
    batch_dims: int = 0
    class_axis: int = -1
    labels: tuple | None = None
    ignore: int | str | None = None
    truth_dtype: np.dtype = INTEGERS[0]
    layouts: tuple = ("plain",) * 3
    named: bool = False

    @property
    def models(self):
        return range(len(self.scores))

    def row_weights(self, model):
        if self.weights is None:
            return [1] * self.scores.shape[1]
        return [Fraction(w) if w % 1 else int(w) for w in numbers(self.weights[model])]

    def entries(self, model, column):
        """The samples that count, as one class sees them."""
        truth = self.truth[model, :, column] if self.task == "multilabel" else self.truth[model]
        positive = column if self.task == "multiclass" else 1
        rows = zip(
            truth.tolist(),
            numbers(self.scores[model, :, column]),
            self.row_weights(model),
            strict=True,
        )
        return [Entry(t == positive, s, w) for t, s, w in rows if t >= 0 and w]

    def each_model(self, work):
        """`work(model)` as an array with the caller's model axes."""
        values = np.array([work(model) for model in self.models], object)
        return values.reshape(self.model_shape + values.shape[1:])

    def each_column(self, work):
        """`work(entries)` as an array with the model axes and any class axis."""
        if self.task == "binary":
            return self.each_model(lambda m: work(self.entries(m, 0)))
        return self.each_model(lambda m: [work(self.entries(m, c)) for c in range(self.classes)])

    def cells(self, threshold):
        """tp, fp, fn and tn, along a last axis."""
        threshold = reference.rounded(threshold, self.scores.dtype)
        return self.each_column(lambda entries: reference.cells(entries, threshold))

    def rows(self, order):
        weights = None if self.weights is None else self.weights[:, order]
        truth, scores = self.truth[:, order], self.scores[:, order]
        return replace(self, truth=truth, scores=scores, weights=weights).plain()

    def plain(self):
        """With one sample axis, and the classes last."""
        return replace(self, sample_shape=self.scores.shape[1:2], class_axis=-1)

    def alone(self, model):
        part = slice(model, model + 1)
        weights = None if self.weights is None else self.weights[part]
        one = replace(self, truth=self.truth[part], scores=self.scores[part], weights=weights)
        return replace(one, model_shape=(), batch_dims=0, named=False)

    def written(self, codes):
        """Class numbers as the caller's labels."""
        count = self.classes if self.task == "multiclass" else 2
        values = [*(self.labels or range(count))]
        table = np.array([*values, values[0] if self.ignore is None else self.ignore])
        return (table if table.dtype.kind == "U" else table.astype(self.truth_dtype))[codes]

    def _arranged(self, array, leading, layout):
        array = array[: math.prod(leading)].reshape(leading + self.sample_shape + array.shape[2:])
        if array.ndim > len(leading + self.sample_shape) and self.class_axis >= 0:
            array = np.moveaxis(array, -1, len(leading) + self.class_axis)
        return laid_out(array, layout)

    def call(self, verb, hard=None, **options):
        """`verb` on this problem; with `hard`, on those predicted classes (models, rows)."""
        batch = self.model_shape[len(self.model_shape) - self.batch_dims :]
        pred = self.scores[..., 0] if self.task == "binary" else self.scores
        pred = pred if hard is None else self.written(hard)
        pred = self._arranged(pred, self.model_shape, self.layouts[1])
        if self.named:
            pred = {f"m{place}": own for place, own in enumerate(pred)}
        if self.weights is not None:
            options["sample_weight"] = self._arranged(self.weights, batch, self.layouts[2])
        if self.labels is not None:
            options["labels"] = self.labels
            options["pos_label"] = self.labels[1] if self.task == "binary" else None
        if hard is None:
            options["class_axis"] = self.class_axis
        truth = self._arranged(self.written(self.truth), batch, self.layouts[0])
        shared = {"ignore_index": self.ignore, "batch_dims": self.batch_dims}
        return verb(truth, pred, task=self.task, **shared, **options)

    def confusion(self, **options):
        return self.call(ge.confusion, **options)

    def sweep(self, **options):
        return self.call(ge.sweep, **self._raw, **options)

    def evaluate(self, metrics, **options):
        return self.call(ge.evaluate, metrics=metrics, **self._raw, **options)

    @property
    def _raw(self):
        return {"raw_scores": True} if self.task == "multiclass" and not self.probabilities else {}


@st.composite
def cases(draw, tasks=TASKS, dtypes=FLOATS, kinds=None, weights=WEIGHTS, most_rows=36):
    def pick(choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    task, dtype = pick(tasks), pick(dtypes)
    kind = pick(kinds or ["probabilities", "ties", "logits", "extremes"])
    classes = 1 if task == "binary" else pick([3, 2, 5])
    model_shape = pick([(), (2,), (1,), (3,), (2, 2)])
    batch_dims = draw(st.integers(0, len(model_shape)))
    rows = pick([most_rows, most_rows // 3, 0, 1, 2, 7, most_rows - 1])
    rows += rows == 1 and model_shape == (1,)  # one model of one row would read as a column
    sample_shape = pick([(rows,), (rows // 3, 3)]) if rows and rows % 3 == 0 else (rows,)
    models, truths = math.prod(model_shape), math.prod(model_shape[len(model_shape) - batch_dims :])

    shape = (truths, rows, classes) if task == "multilabel" else (truths, rows)
    truth = rng.integers(0, classes if task == "multiclass" else 2, shape)
    labels, truth_dtype = None, pick([*INTEGERS, *FLOATS, np.dtype(bool)])
    ignore = pick([None, 99 if truth_dtype.kind == "u" else -100])
    if task != "multilabel":
        labels = pick([None, None, (7, 3, 0, 120, 1), ("b", "c", "a", "é", "")])
        labels = labels and labels[: max(2, classes)]
    if labels and isinstance(labels[0], str):
        ignore = ignore and "void"
    if truth_dtype.kind == "b" and (labels or ignore or task == "multiclass"):
        truth_dtype = np.dtype(np.int8)
    scores = random_scores(rng, (models, rows, classes), dtype, kind)
    weight = random_weights(rng, (truths, rows), pick(weights))
    if ignore is not None:
        truth[rng.random(shape) < pick([0.25, 0.25, 0, 1])] = -1
    every = np.arange(models) % truths
    if is_float(dtype):
        scores[truth[every] < 0] = np.nan  # what is ignored must not be looked at
    return Case(
        task,
        classes,
        truth[every],
        scores,
        None if weight is None else weight[every],
        probabilities=kind in ("probabilities", "ties"),
        model_shape=model_shape,
        sample_shape=sample_shape,
        batch_dims=batch_dims,
        class_axis=-1 if task == "binary" else draw(st.integers(-1, len(sample_shape) - 1)),
        labels=labels,
        ignore=ignore,
        truth_dtype=truth_dtype,
        layouts=(pick(LAYOUTS), pick(LAYOUTS), pick(LAYOUTS)),
        named=len(model_shape) > batch_dims and draw(st.booleans()),
    )


ANY_DTYPE = [*FLOATS, *FLOATS, *INTEGERS, np.dtype(bool)]
thresholds = st.sampled_from(
    [0.5, 0.3, 0.0, -0.0, 1.0, -1.0, 1.5, 5e-324, 1e-45, 6e-8, 1e30, -1e300, math.inf, -math.inf]
)


def everything(case, grid=(0.3, -1.0, 0.5, 0.3, 0.0)):
    """Every kind of result of a case, by name, for comparing bit by bit."""
    cut = {} if case.task == "multiclass" else {"threshold": 0.3}
    averages = [""] if case.task == "binary" else ["", "_macro", "_micro", "_weighted"]
    names = [name + a for name in ("f1", "roc_auc", "average_precision") for a in averages]
    names += ["accuracy", "mcc", "kappa", "balanced_accuracy"]
    if case.task == "multiclass":
        names += ["top2_accuracy", "roc_auc_ovo"]
    results = dict(case.evaluate([*names, {"matrix": lambda c: c.matrix}], **cut))
    for kind, sweep in (("grid", case.sweep(thresholds=grid)), ("exact", case.sweep())):
        results |= {f"{kind} {cell}": getattr(sweep, cell) for cell in ("tp", "fp", "fn", "tn")}
        results[f"{kind} area"] = sweep.average_precision()
        results[f"{kind} partial area"] = sweep.roc_auc(max_fpr=0.4)
        results[f"{kind} point"] = sweep.best_threshold("f1").threshold
    return results
