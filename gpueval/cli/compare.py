"""Rank models whose predictions are in .npy files, and test every pair."""

import argparse
import json
import math
import os
import re
from typing import Any

import numpy as np

import gpueval as ge
from gpueval.backends.choice import NAMES
from gpueval.cli.files import model_names, open_array
from gpueval.cli.picture import blank_figure
from gpueval.cli.values import looks_like_a_number, number, whole_number
from gpueval.formulas.quantiles import METHODS
from gpueval.formulas.summaries import SUMMARIES
from gpueval.inputs.slices import CASE
from gpueval.inputs.stack import TASKS
from gpueval.verbs.comparing import TESTS

# The options of `gpueval.compare`, each of which is a flag. Their defaults are the library's.
_OPTIONS: dict[str, dict[str, Any]] = {
    "task": {"required": True, "choices": TASKS},
    "metric": {"required": True, "help": "such as roc_auc, accuracy or f1_macro"},
    "test": {"choices": TESTS, "help": "default: auto"},
    "correction": {"choices": ("holm", "bonferroni", "none"), "help": "default: holm"},
    "reference": {"metavar": "MODEL", "help": "test only the pairs with this model, or its file"},
    "runs": {"action": "store_true", "help": "each file's first axis is its training runs"},
    "confidence": {"type": number, "metavar": "LEVEL", "help": "default: 0.95"},
    "n_resamples": {"type": whole_number, "metavar": "N", "help": "default: 1000"},
    "seed": {"type": whole_number, "metavar": "N", "help": "default: 0"},
    "method": {"choices": METHODS, "help": "default: auto"},
    "stratify": {"action": "store_true", "help": "keep the class sizes in each resample"},
    "groups": {"metavar": "FILE", "help": "each row's patient or user, to be drawn whole"},
    "by": {"metavar": "FILE", "help": "each row's slice, or 'case' for a slice for each image"},
    "summary": {"choices": SUMMARIES[1:], "help": "how the slices' values become one"},
    "sample_weight": {"metavar": "FILE", "help": "each row's weight"},
    "threshold": {"help": "positive is above this number (default: 0.5), or a file of them"},
    "thresholds": {
        "type": whole_number,
        "metavar": "N",
        "help": "areas from a grid of N, not exact",
    },
    "zero_division": {"type": number, "metavar": "VALUE", "help": "what 0 / 0 gives, everywhere"},
    "pos_label": {"metavar": "LABEL", "help": "the positive class, if the truth is not 0 and 1"},
    "labels": {"metavar": "A,B,...", "help": "the classes, in the order of the score columns"},
    "exclude_classes": {"metavar": "A,B,...", "help": "classes to leave out of averages"},
    "num_classes": {"type": whole_number, "metavar": "N", "help": "default: from the data"},
    "ignore_index": {"metavar": "LABEL", "help": "skip the rows with this truth"},
    "class_axis": {"type": whole_number, "metavar": "AXIS", "help": "default: the last"},
    "raw_scores": {"action": "store_true", "help": "rank multi-class scores outside [0, 1]"},
    "backend": {"choices": NAMES, "help": "default: GPUEVAL_BACKEND, or auto"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("truth", metavar="TRUTH.npy", help="the true labels")
    parser.add_argument("models", metavar="MODEL.npy", nargs="+", help="scores or labels")
    for name, settings in _OPTIONS.items():
        parser.add_argument(_flag(name), default=argparse.SUPPRESS, **settings)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--plot", metavar="FILE", help="also draw the ranking (.png, .svg, .pdf)")


def run(arguments: argparse.Namespace) -> int:
    given = {name: value for name, value in vars(arguments).items() if name in _OPTIONS}
    truth, arrays = open_array(arguments.truth), [open_array(path) for path in arguments.models]
    if len(arrays) < 2:
        raise ValueError(f"{arguments.models[0]} is the only model. Give two or more files.")
    names, options = model_names(arguments.models), _read_options(given, truth)
    if "reference" in options and options["reference"] not in names:
        by_file = dict(zip(map(os.path.abspath, arguments.models), names, strict=True))
        options["reference"] = by_file.get(os.path.abspath(given["reference"]), given["reference"])
    height = min(14, 1.6 + 0.3 * len(names))
    figure = None if arguments.plot is None else blank_figure(arguments.plot, 7, height)
    try:
        result = ge.compare(truth, dict(zip(names, arrays, strict=True)), **options)
    except (TypeError, ValueError) as error:
        raise ValueError(_reworded(str(error), arguments, names)) from error
    print(_as_json(result, arguments.models) if arguments.json else result)
    if figure is not None:
        ge.plot.intervals(result, figure.subplots())
        figure.savefig(arguments.plot)
    return 0


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read_options(given: dict[str, Any], truth: np.ndarray) -> dict[str, Any]:
    def label(text: str) -> float | str:
        if truth.dtype.kind in "SU":
            return text
        if truth.dtype.kind == "b" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        whole = re.fullmatch(r"([-+]?\d+)(\.0*)?", text)
        return int(whole[1]) if whole else math.nan if text.lower() == "nan" else text

    def labels(text: str) -> list[float | str]:
        return [label(part.strip()) for part in text.split(",")]

    def threshold(text: str) -> Any:
        try:
            return number(text)
        except argparse.ArgumentTypeError as error:
            if looks_like_a_number(text) and not os.path.exists(text):
                raise ValueError(f"--threshold {error}") from None
        return open_array(text)

    readers = {
        "correction": lambda text: None if text == "none" else text,
        "groups": open_array,
        "sample_weight": open_array,
        "threshold": threshold,
        "pos_label": label,
        "ignore_index": label,
        "labels": labels,
        "exclude_classes": labels,
        "by": lambda text: text if text == CASE else open_array(text),
    }
    return {
        name: readers[name](value) if name in readers else value for name, value in given.items()
    }


def _reworded(message: str, arguments: argparse.Namespace, names: list[str]) -> str:
    """The library's message, with files for its arrays and flags for its keywords."""
    paths = zip(names, arguments.models, strict=True)
    files = {f"y_pred[{name!r}]": path for name, path in paths}
    files |= {"y_pred": ", ".join(arguments.models), "y_true": arguments.truth}
    for name in ("groups", "sample_weight"):
        if name in arguments and message.startswith(name):
            files[name] = getattr(arguments, name)

    def instead(match: re.Match[str]) -> str:
        if match[0] in files:
            return files[match[0]]
        if match["option"] is None:
            return _flag(match[0])
        value = match["value"].strip("'[]").replace(", ", ",")
        return _flag(match["option"]) + ("" if value == "True" else f" {value}")

    patterns = [
        *map(re.escape, files),
        rf"(?P<option>{'|'.join(_OPTIONS)})=(?P<value>'\w+'|\[.*?\]|\w+)",
        *(name for name in _OPTIONS if "_" in name),
    ]
    return re.sub(rf"\b(?:{'|'.join(patterns)})(?!\w)", instead, message)


def _as_json(result: ge.Comparison, paths: list[str]) -> str:
    names, interval = result.models or [], result.interval
    of_models = {
        field: getattr(interval, field)
        for field in ("estimate", "low", "high", "std_error", "n_undefined")
    }
    of_models |= {"p_best": result.p_best, "tied_with_best": result.tied_with_best}
    standing = result.standing
    of_models |= {"p_corrected": standing.p_value, "difference_low": standing.low}
    of_models |= {"difference_high": standing.high}
    of_pairs = {
        field: getattr(result, field)
        for field in ("difference", "low", "high", "statistic", "p_value", "p_adjusted")
    }
    verdicts, bound = result.verdicts, np.array([result.best_lower_bound])
    document = {
        "metric": result.metric,
        "higher_is_better": result.higher_is_better,
        "test": result.test,
        "method": interval.method,
        "correction": result.correction,
        "reference": result.reference,
        "confidence": interval.confidence,
        "backend": result.backend,
        **_at({"best_lower_bound": bound}, 0),
        "models": [
            {"name": names[i], "file": paths[i], **_at(of_models, i), "verdict": verdicts[i]}
            for i in result.ranking
        ],
        "pairs": [
            {"first": names[i], "second": names[j], **_at(of_pairs, (i, j))}
            for i, j in result._pairs().T
        ],
        "notes": result.notes,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _at(fields: dict[str, Any], index: Any) -> dict[str, Any]:
    """Each field's value at an index, with None for what JSON has no number for."""
    values = {
        name: None if array is None else array[index].item() for name, array in fields.items()
    }
    return {name: v if v is not None and math.isfinite(v) else None for name, v in values.items()}
