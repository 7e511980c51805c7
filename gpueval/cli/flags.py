"""The library's options as flags, which the commands share."""

import argparse
import re
from collections.abc import Mapping
from typing import Any

from gpueval.backends.choice import NAMES
from gpueval.cli.values import number, whole_number
from gpueval.formulas.quantiles import METHODS
from gpueval.formulas.summaries import SUMMARIES
from gpueval.inputs.stack import TASKS
from gpueval.verbs.comparing import TESTS

# The options of `gpueval.compare`, each of which is a flag. Their defaults are the library's.
OPTIONS: dict[str, dict[str, Any]] = {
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
    "num_classes": {"type": whole_number, "metavar": "N", "help": "default: from the data"},
    "exclude_classes": {"metavar": "A,B,...", "help": "leave these out of averages"},
    "ignore_index": {"metavar": "LABEL", "help": "skip the rows with this truth"},
    "class_axis": {"type": whole_number, "metavar": "AXIS", "help": "default: the last"},
    "raw_scores": {"action": "store_true", "help": "rank multi-class scores outside [0, 1]"},
    "backend": {"choices": NAMES, "help": "default: GPUEVAL_BACKEND, or auto"},
}
# Keywords that are also plain words, where a message can only mean the keyword.
_BARE_KEYWORD = (
    r"(^|[Ll]eave |Pass |classes in |classes or )"
    r"(by|labels|method|reference|runs|summary)(?=[.,]| is | out| cannot )"
)


def add_flags(parser: argparse.ArgumentParser, options: Mapping[str, dict[str, Any]]) -> None:
    for name, settings in options.items():
        parser.add_argument(_flag(name), default=argparse.SUPPRESS, **settings)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name, value in vars(arguments).items() if name in OPTIONS}
    return given | {"correction": None} if given.get("correction") == "none" else given


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def reworded(message: str, instead: Mapping[str, str]) -> str:
    """The library's message, with flags for its keywords, and other words `instead` of some."""

    def replacement(match: re.Match[str]) -> str:
        if match[0] in instead:
            return instead[match[0]]
        if match["option"] is None:
            return _flag(match[0])
        value = match["value"].strip("'[]").replace(", ", ",")
        return _flag(match["option"]) + ("" if value == "True" else f" {value}")

    message = re.sub(r" On Dask, [^.]*\.", "", message)
    message = re.sub(_BARE_KEYWORD, r"\1--\2", message)
    patterns = [
        *map(re.escape, instead),
        rf"(?P<option>{'|'.join(OPTIONS)})=(?P<value>'\w+'|\[.*?\]|\w+)",
        *(name for name in OPTIONS if "_" in name),
    ]
    return re.sub(rf"\b(?:{'|'.join(patterns)})(?!\w)", replacement, message)
