"""A slice has the bits of the same call on its rows alone."""

import os
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.cpu import chunks
from tests.reference import assert_same_bits, cells_of, is_float
from tests.strategies import ANY_DTYPE, INTEGERS, LAYOUTS, cases, laid_out


@st.composite
def sliced_cases(draw):
    """A case, its `by`, and each row's id."""
    case = draw(cases(dtypes=ANY_DTYPE, most_rows=48).filter(lambda case: case.scores.size))
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), case.scores.shape[1]
    if draw(st.integers(0, 3)) == 0 and len(case.sample_shape) > 1:
        first = draw(st.sampled_from([3, rows // 3]))
        case = replace(case, sample_shape=(first, rows // first))
        by, ids = "case", np.arange(rows) * first // rows
    else:
        ids = rng.choice([5, 6, 7, 9, 100][: draw(st.sampled_from([3, 5, 1]))], rows)
        by = ids.astype(draw(st.sampled_from(INTEGERS))).reshape(case.sample_shape)
        by = laid_out(by, draw(st.sampled_from(LAYOUTS)))
    if case.weights is not None and case.weights.dtype == np.float64:
        # Slices so far apart that one scale for all would lose the lighter ones.
        case = replace(case, weights=case.weights * 2.0 ** (-130 * (ids % 3)))
    return case, by, ids


def results(case, **by):
    """Results by name. With `by`, the slice axis follows the model axes."""
    cut = {} if case.task == "multiclass" else {"threshold": 0.3}
    averages = [""] if case.task == "binary" else ["", "_macro", "_micro", "_weighted"]
    names = [name + a for name in ("f1", "roc_auc", "average_precision") for a in averages]
    names += ["accuracy", "mcc"] + ["top2_accuracy"] * (case.task == "multiclass")
    found = dict(case.evaluate(names, zero_division=np.nan, **cut, **by))
    if case.task != "multiclass" or is_float(case.scores.dtype):  # integers would be labels
        found["matrix"] = case.confusion(**cut, **by).matrix
    if case.task == "multiclass":
        hard, classes = np.nan_to_num(case.scores.astype(float)).argmax(2), case.classes
        whole = replace(case, truth_dtype=np.dtype(int))  # floats would be scores
        labelled = whole.confusion(hard=hard, num_classes=classes, matrix=False, **by)
        found["margins"] = cells_of(labelled)
    grid, exact = case.sweep(thresholds=(0.3, -1.0, 0.5, 0.0), **by), case.sweep(**by)
    for cell in ("tp", "fp", "fn", "tn"):
        found[f"grid {cell}"], found[f"exact {cell}"] = getattr(grid, cell), getattr(exact, cell)
    found["exact thresholds"] = exact.thresholds
    return found


@given(sliced_cases(), st.sampled_from([chunks.CHUNK_VALUES, 16, 50, 257]), st.sampled_from("13"))
def test_a_slice_equals_its_rows_alone(backend, sliced, chunk, threads):
    case, by, ids = sliced
    with (
        mock.patch.object(chunks, "CHUNK_VALUES", chunk),
        mock.patch.dict(os.environ, GPUEVAL_THREADS=threads),
    ):
        together = results(case, by=by)
    axis = len(case.model_shape)
    assert together["accuracy"].shape[axis] == len(set(ids))
    for place, one in enumerate(np.unique(ids)):
        rows = np.flatnonzero(ids == one)
        if len(rows) == 1 and case.model_shape == (1,):
            continue  # one model of one row would read as a column
        for name, alone in results(case.rows(rows)).items():
            found = together[name].take(place, axis)
            if name.startswith("exact"):  # a shorter curve is padded to the longest
                found = found[..., : alone.shape[-1]]
            assert_same_bits(found, alone, name)


def large_scores(rng, rows, kind):
    if kind == "crowded":  # they differ only in bits that one sort key has no room for
        return np.append(0.5 + rng.integers(0, 500, rows - 2) * 2.0**-53, [-1e300, 1e300])
    return {
        "float32": rng.random(rows, np.float32),
        "logits": rng.standard_normal(rows),
        "ties": rng.random(rows).round(2),
    }[kind]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["float32", "logits", "ties", "crowded"])
def test_long_slices_among_thousands_of_short_ones(backend, kind, weighted):
    rng, rows = np.random.default_rng(0), 200_000
    ids = np.where(rng.random(rows) < 0.8, rng.choice([0, 1500], rows), rng.integers(0, 3000, rows))
    y, scores = rng.integers(0, 2, rows), large_scores(rng, rows, kind)
    weights = rng.random(rows) * 2.0 ** (ids % 200) if weighted else None
    options = {"task": "binary", "metrics": ["f1", "roc_auc", "average_precision"]}
    options |= {"threshold": 0.5, "zero_division": np.nan}
    report = ge.evaluate(y, scores, by=ids, sample_weight=weights, **options)
    for one in (0, 1, 700, 1499, 1500, 1501, 2999):
        kept = ids == one
        weight = weights[kept] if weighted else None
        alone = ge.evaluate(y[kept], scores[kept], sample_weight=weight, **options)
        assert_same_bits({name: report[name][one] for name in report}, dict(alone))


def test_yardstick_on_each_fold(backend, dataset):
    data = dataset("hpc_cv")
    metrics = ["accuracy", "roc_auc_ovo"]
    report = ge.evaluate(
        data["y"], data["proba"], task="multiclass", metrics=metrics, by=data["fold"]
    )
    assert report["accuracy"][:3] == pytest.approx([0.726, 0.712, 0.758], abs=5e-4)
    assert report["roc_auc_ovo"][:3] == pytest.approx([0.813, 0.817, 0.869], abs=5e-4)


@pytest.mark.filterwarnings("ignore")  # MONAI's imports warn
@pytest.mark.parametrize("side", [12, 256])
def test_dice_of_each_case_agrees_with_monai(backend, side):
    torch, monai = pytest.importorskip("torch"), pytest.importorskip("monai.metrics")
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, (6, side, side))
    pred = np.where(rng.random(y.shape) < 0.7, y, rng.integers(0, 5, y.shape))
    y[1][y[1] == 3] = pred[1][pred[1] == 3] = 0  # absent, and not predicted
    pred[2][pred[2] == 4] = 0  # missed
    masks = [torch.from_numpy(labels[:, None]) for labels in (pred, y)]
    theirs = monai.compute_dice(*masks, include_background=False, num_classes=5).numpy()
    assert np.isnan(theirs[1, 2]) and theirs[2, 3] == 0
    options = {"task": "multiclass", "by": "case", "exclude_classes": [0]}
    each = ge.evaluate(y, pred, metrics="f1", **options)["f1"]
    np.testing.assert_allclose(each[:, 1:], theirs, atol=1e-6)
    mean = ge.evaluate(y, pred, metrics="f1_macro", summary="mean", **options)["f1_macro"]
    assert mean == pytest.approx(np.nanmean(theirs, axis=1).mean(), abs=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_picked_slice_of_an_exact_sweep_is_the_sweep_of_its_rows(backend, weighted):
    rng, ids = np.random.default_rng(0), np.repeat([7, 8, 9], [40, 3, 12])
    y, scores = rng.integers(0, 3, 55), rng.dirichlet(np.ones(3), (2, 55)).round(2)
    weights = rng.random(55) if weighted else None
    whole = ge.sweep(y, scores, task="multiclass", by=ids, sample_weight=weights)
    for one in (7, 8, 9):
        rows = ids == one
        weight = weights[rows] if weighted else None
        alone = ge.sweep(y[rows], scores[1, rows], task="multiclass", sample_weight=weight)
        for picked in (whole[1][one], whole[1][[9, 8, 7]][one]):
            for read in (
                lambda s: np.array([s.thresholds, s.tp, s.fp, s.fn, s.tn]),
                lambda s: np.array([s.roc_auc(a) for a in ("macro", "micro", "ovo")]),
                lambda s: s.roc_auc("micro", max_fpr=0.5),
                lambda s: s[2].best_threshold("f1").threshold,
            ):
                assert_same_bits(read(picked), read(alone))
