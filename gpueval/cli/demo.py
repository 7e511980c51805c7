"""Evaluate and compare five real models on embedded data."""

import argparse
from importlib import resources
from typing import TYPE_CHECKING, Final

import numpy as np

import gpueval as ge
from gpueval.backends.choice import requested_backend
from gpueval.cli.picture import blank_figure
from gpueval.inputs.gpu_runtime import kernel_problem
from gpueval.results.text import table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TASK: Final = "multiclass"
_METRICS = ["accuracy", "f1_macro", "roc_auc_macro", "average_precision_macro"]
_POINT, _RESAMPLES = "recall@fpr<=0.01", 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="also draw the results (.png, .svg, .pdf)")


def run(arguments: argparse.Namespace) -> int:
    figure = None if arguments.plot is None else blank_figure(arguments.plot, 16, 8.4)
    with (resources.files("gpueval.cli") / "digits.npz").open("rb") as file:
        data = dict(np.load(file))
    truth, models = data["truth"], dict(zip(data["models"].tolist(), data["scores"], strict=True))
    backend = requested_backend(None)
    if backend == "auto" and kernel_problem() is None:
        backend = "cupy"  # "auto" would keep so small a job off the GPU

    with ge.use_backend(backend):
        report = ge.evaluate(truth, models, task=_TASK, metrics=_METRICS)
        best = list(models)[report["accuracy"].argmax()]
        confusion = ge.confusion(truth, models[best], task=_TASK)
        comparison = ge.compare(truth, models, task=_TASK, metric="accuracy")
        calibration = ge.calibration(truth, models, task=_TASK, bins=5)
        least_calibrated = list(models)[calibration.ece().argmax()]
        sweep = ge.sweep(truth, models, task=_TASK)
        hardest = int(sweep.average_precision().mean(axis=0).argmin())
        one_digit = truth == hardest, {name: scores[:, hardest] for name, scores in models.items()}
        point = ge.bootstrap(*one_digit, task="binary", metrics=_POINT, n_resamples=_RESAMPLES)
        rows = [[digit, *row] for digit, row in enumerate(confusion.matrix)]
        sections = [
            f"{len(models)} models' out-of-fold predictions for {len(truth):,} handwritten digits."
            f"\nData: {data['credit']}.\nBackend: {report.backend}",
            f"Leaderboard\n{report}",
            f"Confusion matrix of {best} (rows are true, columns predicted)\n"
            + table([["", *confusion.labels], *rows]),
            f"Which models are really worse than the best?\n{comparison}",
            f"How much of the hardest digit, {hardest}, is found at 1% false alarms?\n{point}",
            f"Can a model's confidence be believed? Least of all that of {least_calibrated}:\n"
            f"{calibration[least_calibrated]}",
        ]
        print("\n\n".join(sections))
        if figure is not None:
            shown = dict.fromkeys([least_calibrated, list(models)[report["accuracy"].argmin()]])
            bands = ge.bootstrap(
                *one_digit, task="binary", metrics="pr_curve", n_resamples=_RESAMPLES
            )
            _draw(
                figure, sweep, best, confusion, comparison, calibration[list(shown)], hardest, bands
            )
            figure.savefig(arguments.plot)
    return 0


def _draw(
    figure: "Figure",
    sweep: ge.Sweep,
    best: str,
    confusion: ge.Confusion,
    comparison: ge.Comparison,
    calibration: ge.Calibration,
    hardest: int,
    bands: ge.Report,
) -> None:
    from matplotlib import colormaps

    from gpueval import plot

    first, second, fifth, third, fourth = figure.subplot_mosaic("ABE;CDE").values()
    names = sweep.models or []  # each model keeps the colour of its curves
    colours = [colormaps["tab10"](names.index(name)) for name in calibration.models or ()]
    fifth.set_prop_cycle(color=colours)
    plot.calibration(calibration, fifth).set_title("Calibration")
    plot.intervals(comparison, first).set_title("Verdicts from McNemar's test")
    plot.confusion(confusion, second).set_title(f"Confusion matrix of {best}")
    plot.pr(bands, third).set_title(f"The hardest digit: {hardest}")
    plot.roc(sweep, fourth).set_title("ROC curves, magnified")
    fourth.set(xlim=(-0.004, 0.2), ylim=(0.8, 1.004), xticks=np.linspace(0, 0.2, 5))
