"""Each short cut of the NumPy backend is taken where it should be, and equals brute force."""

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.cpu import counter, tally
from gpueval.backends.cpu.bins import EVEN_POINTS
from gpueval.inputs import problem
from tests.reference import assert_counts, assert_same_bits, counts_above
from tests.strategies import FLOATS, laid_out, random_scores, random_weights

MODELS, CLASSES = 5, 3
# The task, and whether the predictions are labels.
FORMS = [("binary", False), ("binary", True), ("multiclass", False), ("multiclass", True)]
FORMS += [("multilabel", False)]


@pytest.fixture
def calls_to(monkeypatch):
    """Records the arguments and the result of each call of a function."""

    def record(owner, name):
        calls, function = [], getattr(owner, name)

        def recorded(*arguments):
            calls.append((arguments, function(*arguments)))
            return calls[-1][1]

        monkeypatch.setattr(owner, name, recorded)
        return calls

    return record


def random_problem(rng, task, hard, rows, ignore=None):
    size = CLASSES if task == "multiclass" else 2
    y = rng.integers(0, size, (rows, CLASSES) if task == "multilabel" else rows)
    if ignore is not None:
        y[rng.random(y.shape) < 0.2] = ignore
    if hard:
        return y, rng.integers(0, size, (MODELS, rows))
    shape = (MODELS, rows) if task == "binary" else (MODELS, rows, CLASSES)
    return y, (rng.integers(0, 9, shape) / 8).astype(np.float32)


def matrices(y, pred, task, weights=None, threshold=0.5):
    size = CLASSES if task == "multiclass" else 2
    if pred.dtype.kind == "f":
        pred = pred.argmax(axis=-1) if task == "multiclass" else pred > threshold
    weights = np.ones(len(y), np.int64) if weights is None else weights
    weights = weights.astype(np.longdouble if weights.dtype.kind == "f" else np.int64)
    masks = [(y == true) & (pred == said) for true in range(size) for said in range(size)]
    cells = [(np.moveaxis(mask, 1, -1) * weights).copy().sum(axis=-1) for mask in masks]
    return np.stack(cells, axis=-1).reshape(*cells[0].shape, size, size)


@pytest.fixture
def joint_counts(monkeypatch, calls_to):
    """Treats arrays of any size as too large to stack, and counts the models counted jointly."""
    monkeypatch.setattr(problem, "_JOINED_VALUES", 0)
    calls = calls_to(counter.CpuCounter, "add")
    return lambda: [1 + len(arguments[2]) for arguments, _ in calls if arguments[2:]]


@pytest.mark.parametrize("ignore", [None, -1])
@pytest.mark.parametrize("weights", [None, "small", "wide"])
@pytest.mark.parametrize("rows", [50, 100_000])
@pytest.mark.parametrize(("task", "hard"), FORMS)
def test_separate_arrays_share_one_count(rng, joint_counts, task, hard, rows, weights, ignore):
    y, pred = random_problem(rng, task, hard, rows, ignore)
    weights = random_weights(rng, rows, weights)
    layouts = ["plain", "strided", "fortran", "swapped", "reversed"]
    models = dict(zip(layouts, map(laid_out, pred, layouts), strict=True))
    result = ge.confusion(y, models, task=task, sample_weight=weights, ignore_index=ignore)
    assert joint_counts() == [MODELS]
    assert_counts(result.matrix, matrices(y, pred, task, weights))


@pytest.mark.parametrize("container", [list, lambda pred: dict(enumerate(pred))])
def test_large_models_are_counted_jointly_with_no_copy(rng, calls_to, container):
    calls = calls_to(counter.CpuCounter, "add")
    y, pred = random_problem(rng, "multiclass", True, 500_000)
    result = ge.confusion(y, container(pred), task="multiclass")
    (((_, first, others), _),) = calls
    assert all(np.shares_memory(own.data, pred) for own in (first.pred, *others))
    assert_counts(result.matrix, matrices(y, pred, "multiclass"))


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_joint_count_fills_grids_margins_and_top_k_as_one_array_does(rng, joint_counts, task):
    y, pred = random_problem(rng, task, False, 70_000, ignore=-1)
    metrics = ["f1", "accuracy", "roc_auc", *["top2_accuracy"] * (task == "multiclass")]
    options = {"task": task, "metrics": metrics, "thresholds": 7, "ignore_index": -1}
    assert_same_bits(ge.evaluate(y, list(pred), **options), ge.evaluate(y, pred, **options))
    assert joint_counts() == [MODELS]


@pytest.mark.parametrize("weights", [None, "wide"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_joint_count_has_slices_as_one_array_does(rng, joint_counts, task, weights):
    y, pred = random_problem(rng, task, False, 70_000, ignore=-1)
    options = {"task": task, "metrics": ["f1", "accuracy", "log_loss"], "ignore_index": -1}
    options |= {"by": rng.integers(0, 7, len(y))}
    options |= {"sample_weight": random_weights(rng, len(y), weights)}
    assert_same_bits(ge.evaluate(y, list(pred), **options), ge.evaluate(y, pred, **options))
    assert joint_counts() == [MODELS]


def test_models_with_thresholds_of_their_own_keep_them(rng, joint_counts):
    y, pred = random_problem(rng, "binary", False, 1000)
    cuts = np.arange(MODELS) / 8
    result = ge.confusion(y, list(pred), task="binary", threshold=cuts)
    assert_counts(result.matrix, matrices(y, pred, "binary", threshold=cuts[:, None]))


@pytest.mark.parametrize(("hard", "bad"), [(False, np.nan), (False, 1.5), (True, 2)])
def test_a_joint_count_names_the_model_with_a_bad_value(rng, joint_counts, hard, bad):
    y, pred = random_problem(rng, "binary", hard, 100_000)
    pred[3, 99_998] = bad
    with pytest.raises(ValueError, match=rf"y_pred\['d'\]\[99998\] is {bad}"):
        ge.confusion(y, dict(zip("abcde", pred, strict=True)), task="binary")


def test_a_class_that_only_a_later_model_predicts_is_inferred(rng, joint_counts):
    y, first, second = np.zeros((3, 200_000), np.int8)
    second[-1] = 2
    result = ge.confusion(y, [first, second], task="multiclass")
    assert result.matrix[:, 0].tolist() == [[200_000, 0, 0], [199_999, 0, 1]]


@pytest.mark.parametrize("weights", [None, "small"])
@pytest.mark.parametrize("ignore", [None, -1])
@pytest.mark.parametrize(("task", "hard"), FORMS)
def test_models_that_are_the_columns_of_a_table(rng, task, hard, ignore, weights):
    y, pred = random_problem(rng, task, hard, 120_000, ignore)
    weights = random_weights(rng, len(y), weights)
    options = {"task": task, "ignore_index": ignore, "sample_weight": weights}
    result = ge.confusion(y, np.asfortranarray(pred), **options)
    assert_counts(result.matrix, matrices(y, pred, task, weights))
    if not hard:
        for grid in (9, [0.3, 0.5], None):
            found, plain = (
                ge.sweep(y, own, thresholds=grid, **options)
                for own in (np.asfortranarray(pred), pred)
            )
            assert_same_bits(found.tp, plain.tp)
            assert_same_bits(found.roc_auc(), plain.roc_auc())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("points", [2, 3, 11, 100, 1000, 65_537, EVEN_POINTS - 1, EVEN_POINTS])
def test_an_even_grid_is_exact_on_and_beside_each_threshold(rng, calls_to, dtype, points):
    calls = calls_to(tally, "even_bins")
    grid = (np.arange(points) / (points - 1)).astype(dtype)
    on = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2][: 1 + (points < 10**5)])
    beside = [np.nextafter(on, dtype(end)) for end in (0, 1)]
    scores = np.concatenate([on, *beside, np.array([-0.0], dtype)])
    y = rng.random(len(scores)) < 0.5
    sweep = ge.sweep(y, scores, task="binary", thresholds=points)
    tp, fp = counts_above(y, scores, grid)
    assert_same_bits({"tp": sweep.tp, "fp": sweep.fp}, {"tp": tp, "fp": fp})
    assert bool(calls) == (points < EVEN_POINTS)


@pytest.mark.parametrize("points", [21, 42, 127, 128, 10_922, 32_767])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_an_even_grid_whose_cells_just_fill_a_narrow_integer(rng, task, points):
    y, pred = random_problem(rng, task, False, 300, ignore=-1)
    counted, listed = (
        ge.sweep(y, pred, task=task, thresholds=grid, ignore_index=-1)
        for grid in (points, np.arange(points) / (points - 1))
    )
    assert_same_bits(counted.tp, listed.tp)
    assert_same_bits(counted.fp, listed.fp)


@pytest.mark.parametrize("truth_dtype", [np.int64, np.uint64, np.int8])
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype(np.uint8), np.dtype(np.uint64)], ids=str)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_few_plain_samples_get_the_matrix_of_the_general_way(
    rng, calls_to, monkeypatch, task, dtype, truth_dtype
):
    calls = calls_to(counter, "small_matrix")
    classes, options = (CLASSES,) * (task == "multiclass"), {"task": task}
    y = rng.integers(0, 2 + len(classes), (MODELS, 40)).astype(truth_dtype)
    scores = random_scores(rng, (MODELS, 40, *classes), dtype, "extremes")
    options |= {"num_classes": CLASSES} if classes else {"threshold": [0.3, 0.5, 0, 1, 2]}

    def results():
        pred = scores.argmax(-1) if classes and dtype.kind == "u" else scores
        return {
            "one truth": ge.confusion(y[0], pred, **options).matrix,
            "nothing ignored": ge.confusion(y[0], pred, ignore_index=99, **options).matrix,
            "a truth each": ge.confusion(y, pred, batch_dims=1, **options).matrix,
        }

    short = results()
    assert [matrix is not None for _, matrix in calls] == [True] * 3
    monkeypatch.setattr(counter, "small_matrix", lambda *_: None)
    assert_same_bits(short, results())


@pytest.mark.parametrize("classes", [2, 16, 17, 256, 257])
@pytest.mark.parametrize("weighted", [False, True])
def test_long_chunks_on_threads_count_as_numpy_does(classes, weighted, monkeypatch):
    monkeypatch.setattr("gpueval.threads.os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    random = np.random.default_rng(classes)
    y, *models = random.integers(classes, size=(4, 600_000))
    y[::9] = -1
    weights = random.integers(1 << 30, size=len(y)) if weighted else None
    options = {"task": "multiclass", "ignore_index": -1, "sample_weight": weights}
    for matrix, pred in zip(
        ge.confusion(y, np.array(models), **options).matrix, models, strict=True
    ):
        expected = np.zeros((classes + 1, classes), np.int64)
        np.add.at(expected, (y, pred), weights if weighted else 1)
        np.testing.assert_array_equal(matrix, expected[:-1])
