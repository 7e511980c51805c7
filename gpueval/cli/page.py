"""The page of `gpueval report --html`: one file, with no scripts and nothing to fetch."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import gpueval as ge
import gpueval.plot  # gives the install line, if Matplotlib is missing
from gpueval.cli.findings import Findings
from gpueval.cli.flags import reworded
from gpueval.cli.picture import new_figure
from gpueval.inputs.stack import BINARY
from gpueval.results.display import escaped

_MOST_MODELS = 6  # in a figure of curves; the tables have them all
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2329; background: #fff;
       max-width: 66rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin-bottom: 0 }
h2 { font-size: 1.2rem; margin-top: 2.2rem }
p, figcaption { color: #4a545e; font-size: .9rem }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0;
        font-size: .85rem; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #dde2e7 }
thead th { border-bottom: 2px solid #9aa5b0 }
.figures { display: grid; gap: 1.5rem;
           grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 0 }
img { width: 100%; height: auto }
@media (max-width: 40rem) { table { white-space: normal; font-size: .75rem }
                            th, td { padding: .3rem } }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, findings: Findings) -> str:
    body = [f"<h1>{escaped(title)}</h1>", *(f"<p>{escaped(n)}</p>" for n in findings.notes)]
    for heading, result in findings.sections():
        body += [f"<h2>{heading}</h2>", result._repr_html_()]
    figures = []
    left_out: dict[str, list[str]] = {}
    for caption, height, draw in _figures(findings):
        try:
            figures.append(_figure(caption, height, draw))
        except ValueError as error:  # hard labels have no curve, and logits no calibration
            left_out.setdefault(reworded(str(error), {}), []).append(caption.partition(",")[0])
    body += ["<h2>Figures</h2>", '<div class="figures">', *figures, "</div>"]
    for reason, titles in left_out.items():
        body.append(f"<p>Left out: {escaped('; '.join(titles))}. {escaped(reason)}</p>")
    body.append(f"<p>Made with gpueval {ge.__version__}.</p>")
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escaped(title)}</title>",
        f"<style>{_STYLE}</style>",
    ]
    lines = ["<!DOCTYPE html>", '<html lang="en">', "<head>", *head, "</head>", "<body>", *body]
    return "\n".join([*lines, "</body>", "</html>", ""])


def _figures(findings: Findings) -> Iterator[tuple[str, float, Callable[[Any], Any]]]:
    """Each figure's caption, its height in inches, and what draws it on some axes."""
    overall, truth, names = findings.overall, findings.truth, list(findings.models)
    metric, order = next(iter(overall._single_metrics()), None), overall._best_first()
    # In the order given, so that a model has one colour in every figure.
    scored = [place for place in order if _has_scores(findings.models[names[place]])]
    best = {names[place]: findings.models[names[place]] for place in sorted(scored[:_MOST_MODELS])}
    which = f", for the best {len(best)} models" if len(best) < len(scored) else ""
    if 0 < len(scored) < len(names):
        which += ", without the models that give labels"
    leader, average = names[order[0]], "" if findings.options["task"] == BINARY else "_macro"

    def confusion(ax: Any) -> None:
        options = findings.reading_options("threshold")
        ge.plot.confusion(ge.confusion(truth, findings.models[leader], **options), ax)

    @cache
    def bands() -> ge.Report:
        """Both curves and their areas, from one set of resamples."""
        names = ("roc_curve", "roc_auc", "pr_curve", "average_precision")
        metrics = [name + average for name in names]
        return ge.bootstrap(truth, _required(best), metrics=metrics, **findings.options)

    def calibration(ax: Any) -> None:
        bins = ge.calibration(truth, _required(best), **findings.reading_options())
        ge.plot.calibration(bins, ax, confidence=next(iter(overall.values())).confidence)

    bars = f"with pointwise intervals{which}"
    yield f"ROC curves, {bars}", 4.6, lambda ax: ge.plot.roc(bands(), ax)
    yield f"Precision and recall, {bars}", 4.6, lambda ax: ge.plot.pr(bands(), ax)
    grouped = ", with bars that do not allow for the groups" * ("groups" in findings.options)
    yield f"Calibration{which}{grouped}", 4.6, calibration
    yield f"Confusion matrix, of {leader}", 4.6, confusion
    if findings.slices is not None and metric is not None:
        height = min(14, max(3, 1.2 + 0.25 * findings.slices[metric].estimate.size))
        forest = partial(ge.plot.intervals, findings.slices, metric=metric)
        yield f"Each slice, by {metric}", height, forest


def _has_scores(model: Any) -> bool:
    """The library would take hard labels of 0 and 1 for scores, and draw a curve of one point."""
    return isinstance(model, np.ndarray) and model.dtype.kind == "f"


def _required(scored: dict[str, Any]) -> dict[str, Any]:
    if not scored:
        raise ValueError("They need scores, and the models give labels.")
    return scored


def _figure(caption: str, height: float, draw: Callable[[Any], Any]) -> str:
    figure, picture = new_figure(5.6, height), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    text = escaped(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}.</figcaption></figure>'
