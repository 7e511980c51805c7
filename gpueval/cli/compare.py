"""Rank models whose predictions are in .npy files, and test every pair."""

import argparse
import math
import os
import re
from typing import Any

import numpy as np

import gpueval as ge
from gpueval.cli.documents import as_json, comparison_document
from gpueval.cli.files import model_names, open_array
from gpueval.cli.flags import OPTIONS, add_flags, given_options, reworded
from gpueval.cli.picture import blank_figure
from gpueval.cli.values import comma_list, looks_like_a_number, number
from gpueval.inputs.slices import CASE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("truth", metavar="TRUTH.npy", help="the true labels")
    parser.add_argument("models", metavar="MODEL.npy", nargs="+", help="scores or labels")
    add_flags(parser, OPTIONS)
    parser.add_argument("--plot", metavar="FILE", help="also draw the ranking (.png, .svg, .pdf)")


def run(arguments: argparse.Namespace) -> int:
    given = given_options(arguments)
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
    print(as_json(comparison_document(result, arguments.models)) if arguments.json else result)
    if figure is not None:
        ge.plot.intervals(result, figure.subplots())
        figure.savefig(arguments.plot)
    return 0


def _read_options(given: dict[str, Any], truth: np.ndarray) -> dict[str, Any]:
    def label(text: str) -> float | str:
        if truth.dtype.kind in "SU":
            return text
        if truth.dtype.kind == "b" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        whole = re.fullmatch(r"([-+]?\d+)(\.0*)?", text)
        return int(whole[1]) if whole else math.nan if text.lower() == "nan" else text

    def labels(text: str) -> list[float | str]:
        return [label(part) for part in comma_list(text)]

    def threshold(text: str) -> Any:
        try:
            return number(text)
        except argparse.ArgumentTypeError as error:
            if looks_like_a_number(text) and not os.path.exists(text):
                raise ValueError(f"--threshold {error}") from None
        return open_array(text)

    readers = {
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
    return reworded(message, files)
