"""The manual's table of mean Dice conventions, against MONAI itself."""

import numpy as np
import pytest

import gpueval as ge

torch = pytest.importorskip("torch")
monai = pytest.importorskip("monai.metrics")

MASKS = np.array([[[0, 1, 2, 2]], [[0, 0, 1, 1]], [[0, 0, 1, 1]]])
FOUND = np.array([[[0, 1, 2, 0]], [[0, 2, 1, 1]], [[0, 0, 1, 1]]])


def monais(**options):
    metric = monai.DiceMetric(include_background=False, num_classes=3, **options)
    metric(torch.tensor(FOUND)[:, None], torch.tensor(MASKS)[:, None])
    return metric.aggregate().numpy()


def test_monai_leaves_out_an_absent_organ_even_if_it_is_predicted():
    assert monais() == pytest.approx(((1 + 2 / 3) / 2 + 1 + 1) / 3)


def test_zero_division_of_one_is_monais_ignore_empty_false():
    options = {"task": "multiclass", "num_classes": 3, "by": "case", "summary": "mean"}
    meter = ge.Meter(**options, metrics="dice", zero_division=1)
    meter.update(MASKS, FOUND)
    expected = monais(ignore_empty=False, reduction="mean_batch")
    assert meter.compute()["dice"][1:] == pytest.approx(expected)
