import sys
from importlib import resources

import numpy as np
import pytest

DATA = resources.files("gpueval.cli") / "digits.npz"


def test_the_leaderboard_has_scikit_learns_figures(command):
    metrics = pytest.importorskip("sklearn.metrics")
    status, out, _ = command("demo")
    assert status == 0
    rows = [line.split() for line in out.splitlines()]
    with np.load(DATA) as data:
        truth = data["truth"]
        for name, scores in zip(data["models"], data["scores"], strict=True):
            expected = [
                metrics.accuracy_score(truth, scores.argmax(1)),
                metrics.f1_score(truth, scores.argmax(1), average="macro"),
                metrics.roc_auc_score(np.eye(10)[truth], scores),
                metrics.average_precision_score(np.eye(10)[truth], scores),
            ]
            assert [*name.split(), *(f"{value:.4f}" for value in expected)] in rows
    assert "Alpaydin" in out and "Confusion matrix" in out
    assert "McNemar's exact test, with Hsu's correction" in out


def test_its_operating_point_is_scikit_learns(command):
    metrics = pytest.importorskip("sklearn.metrics")
    shown = command("demo").out.partition("the hardest digit, 9,")[2]
    with np.load(DATA) as data:
        for scores in data["scores"]:
            fpr, tpr, _ = metrics.roc_curve(
                data["truth"] == 9, scores[:, 9], drop_intermediate=False
            )
            assert f"{tpr[fpr <= 0.01].max():.4f} [" in shown


def test_it_names_the_backend_that_it_used(command, backend):
    assert f"Backend: {backend}\n" in command("demo").out


def test_the_data_is_small():
    assert len(DATA.read_bytes()) < 300_000


def test_it_draws_a_picture(command, tmp_path):
    assert command("demo --plot demo.png").status == 0
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("path", ["nowhere/demo.png", "demo.txt", "demo"])
def test_a_bad_picture_name_is_refused_before_the_work(command, path):
    assert path in command(f"demo --plot {path}").refusal


def test_without_matplotlib_a_plot_gives_the_install_line(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "gpueval.plot", raising=False)
    assert "pip install matplotlib" in command("demo --plot demo.png").refusal
