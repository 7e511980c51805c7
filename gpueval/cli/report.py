"""Report on a table of predictions: which model is best, how sure that is, and where it fails."""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gpueval as ge
from gpueval.cli.documents import as_json, comparison_document, report_rows
from gpueval.cli.findings import Findings
from gpueval.cli.flags import OPTIONS, add_flags, given_options
from gpueval.cli.values import number, whole_number
from gpueval.formulas.names import read_metric
from gpueval.results.text import printable

if TYPE_CHECKING:
    from gpueval.cli.predictions import Predictions

_FLAGS = {name: OPTIONS[name] for name in OPTIONS if name not in ("metric", "class_axis", "by")} | {
    "summary": OPTIONS["summary"] | {"help": "compare the models on this summary of the slices"},
    "groups": OPTIONS["groups"] | {"metavar": "COLUMN"},
    "sample_weight": OPTIONS["sample_weight"] | {"metavar": "COLUMN"},
    "reference": {"metavar": "MODEL", "help": "test only the pairs with this model"},
    "runs": {"action": "store_true", "help": "in NAME=A,B,C the columns are training runs"},
    "threshold": {"type": number, "help": "positive is above this number (default: 0.5)"},
}
_OF_COMPARE = ("test", "correction", "reference", "runs", "summary")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="a CSV, TSV, Parquet or JSON Lines file")
    add("--truth", required=True, metavar="COLUMN", help="for multi-label, A,B,C")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--models", required=True, metavar="COLUMN", help="or NAME=A,B,C", **many)
    add("--metrics", "--metric", metavar="NAME", help="models are compared on the first", **many)
    add("--by", metavar="COLUMN", help="also report each slice of these columns", **many)
    add_flags(parser, _FLAGS)
    add("--html", metavar="FILE", help="also write one self-contained page")
    add("--delimiter", metavar="CHARACTER", help="default: , ; | or a tab, as the file shows")
    add("--decimal", choices=(".", ","), default=".", metavar="MARK", help=". (default) or ,")
    add("--encoding", type=str.lower, choices=("utf-8", "utf-16", "latin-1"), default="utf-8")
    add("--skip-rows", type=whole_number, default=0, metavar="N", help="lines above the header")


def run(arguments: argparse.Namespace) -> int:
    # These need extras, which the other commands must do without.
    from gpueval.cli.predictions import Predictions
    from gpueval.cli.table import Format, TableFile

    if arguments.html is not None:
        from gpueval.cli.page import page

        _check_destination(arguments.html, arguments.table)
    table = TableFile(
        arguments.table, Format(*(getattr(arguments, name) for name in Format._fields))
    )
    predictions = Predictions(table, arguments)
    try:
        findings = _findings(predictions, arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(predictions.in_the_tables_words(str(error))) from error
    if arguments.json:
        print(as_json(_document(findings, table.path, predictions.rows)))
        for note in findings.notes:
            print(f"gpueval: {printable(note)}", file=sys.stderr)
    else:
        print("\n\n".join(f"{title}\n{result}" for title, result in findings.sections()))
        print("".join(f"\n{printable(note)}" for note in findings.notes))
    if arguments.html is not None:
        Path(arguments.html).write_text(page(Path(table.path).name, findings), encoding="utf-8")
    return 0


def _check_destination(path: str, table: str) -> None:
    """Before the work, so that a mistake costs no wait."""
    file = Path(path)
    if file.is_dir() or not file.parent.is_dir():
        raise ValueError(f"--html {path} cannot be written. Name a file in a folder that exists.")
    if file.exists() and Path(table).exists() and file.samefile(table):
        raise ValueError(f"--html {path} is the table itself. Name another file.")


def _findings(predictions: "Predictions", arguments: argparse.Namespace) -> Findings:
    options = given_options(arguments) | predictions.options
    compared = {name: options.pop(name) for name in _OF_COMPARE if name in options}
    del options["by"]  # the names of columns
    compared |= {"by": predictions.by or None} if "summary" in compared else {}
    truth, models = predictions.truth, predictions.models
    if compared.get("runs"):
        models = {
            f"{name}, run {number}": column
            for name, columns in models.items()
            for number, column in enumerate(columns, 1)
        }
    metrics = [name for word in arguments.metrics for name in re.findall(r"[^,\s]+", word)]
    if not predictions.order_is_known and any(read_metric(m).kappa_weights for m in metrics):
        raise ValueError(
            "A weighted kappa needs the order of the classes, which their columns do not show. "
            "Pass --labels A,B,... from lowest to highest."
        )
    overall = ge.bootstrap(truth, models, metrics=metrics or None, **options)
    findings = Findings(truth, models, options, overall, predictions.notes)
    single = overall._single_metrics()
    if len(predictions.models) > 1 and single:
        chosen = findings.options_for(single[:1]) | compared
        findings.comparison = ge.compare(truth, predictions.models, metric=single[0], **chosen)
    elif len(predictions.models) > 1:
        findings.notes.append("To compare the models, add a metric with one value for each.")
    elif compared.keys() - {"runs"}:
        unused = ", ".join(f"--{name}" for name in compared if name not in ("by", "runs"))
        findings.notes.append(f"Not used, since one model cannot be compared: {unused}.")
    if predictions.by:
        chosen = findings.options_for(list(overall)) | {"by": predictions.by}
        findings.slices = ge.bootstrap(truth, models, metrics=list(overall), **chosen)
    return findings


def _document(findings: Findings, path: str, rows: int) -> dict[str, Any]:
    reports = [report for report in (findings.overall, findings.slices) if report is not None]
    comparison, files = findings.comparison, [path] * len(findings.models)
    return {
        "rows": [row for report in reports for row in report_rows(report, rows)],
        "comparison": None if comparison is None else comparison_document(comparison, files),
        "notes": [note for report in reports for note in report.notes] + findings.notes,
    }
