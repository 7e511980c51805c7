"""What the caller is told of a bad value: which it is, where, and the way out."""

import numpy as np

from gpueval import limits
from gpueval.inputs.classes import Classes
from gpueval.inputs.layout import SWAPPED
from gpueval.inputs.problem import Origin
from gpueval.inputs.stack import BINARY, MULTICLASS, Stack
from gpueval.inputs.values import Cause, Fault
from gpueval.numerics.keys import is_float

EVEN_GRID = "a count of thresholds"  # stands among the names of the options that were passed
LOSS = "a metric of probabilities"  # and so does this


class NotProbabilities(ValueError):
    """A score lies outside [0, 1] where probabilities were assumed."""


def fault_error(
    fault: Fault, stack: Stack, origin: Origin, classes: Classes, passed: frozenset[str]
) -> ValueError:
    argument = {Cause.TRUE_LABEL: origin.truth, Cause.WEIGHT: origin.weight}.get(
        fault.cause, origin.pred
    )
    assert argument is not None
    place = argument.describe(origin.first + fault.model, fault.sample, fault.column)
    value = classes.decode(argument.column, fault.value)
    if isinstance(value, float):
        value = float(str(np.float32(value))) if argument.column.array.dtype.itemsize < 8 else value
    whole_scores = fault.cause == Cause.SCORE_RANGE and not is_float(stack.pred.dtype)
    if whole_scores and classes.task != MULTICLASS and LOSS not in passed:
        reason = (
            "but integer predictions are labels, 0 or 1. If they are scores, pass "
            f"{_for_any_scores(passed, 'a threshold')}."
        )
    else:
        reason = _about_label(fault, classes, passed) or explain_cause(fault.cause, classes, passed)
    floats = [is_float(given.column.array.dtype) for given in (origin.truth, origin.pred)]
    if fault.cause == Cause.TRUE_LABEL and floats == [True, False] and SWAPPED not in reason:
        reason += f" {SWAPPED}"
    kind = NotProbabilities if fault.cause == Cause.SCORE_RANGE else ValueError
    return kind(f"{place} is {value!r}, {reason}")


def _for_any_scores(passed: frozenset[str], cut: str, option: str = "threshold") -> str:
    """What the call still lacks, to take scores that are no probabilities."""
    ways = [cut] * (option not in passed) + ["explicit thresholds as values"] * (
        EVEN_GRID in passed
    )
    return " and ".join(ways)


def _to_skip(classes: Classes, passed: frozenset[str]) -> str:
    if "ignore_index" in passed:
        return f" Rows to skip must have the truth {classes.ignore!r}."
    return " If it marks rows to skip, pass it as ignore_index."


def _about_label(fault: Fault, classes: Classes, passed: frozenset[str]) -> str | None:
    value = fault.value
    if fault.cause not in (Cause.TRUE_LABEL, Cause.PREDICTED_LABEL) or classes.is_text:
        return None
    if value != value and fault.cause == Cause.TRUE_LABEL:
        return "a missing label (NaN)." + _to_skip(classes, passed)
    if value != value:
        return "a missing label (NaN). Drop that row, or give it the truth ignore_index."
    if value % 1 and fault.cause == Cause.TRUE_LABEL:
        return f"but labels are whole numbers. Pass hard labels. {SWAPPED}"
    if value % 1:
        return (
            "but floats shaped like y_true are labels, which must be whole. Scores need a class "
            "axis; if y_true is one-hot, pass y_true.argmax(-1)."
        )
    if classes.inferred and value >= limits.CLASSES:
        return (
            f"and the limit is {limits.CLASSES:,} classes, numbered from 0. If it is a class, "
            f"list the classes in labels.{_to_skip(classes, passed)}"
        )
    return None


def explain_cause(cause: Cause, classes: Classes, passed: frozenset[str]) -> str:
    """The rest of a sentence that begins with the value."""
    if cause == Cause.WEIGHT:
        return "but weights must be finite and not negative. A weight of 0 leaves a row out."
    if cause == Cause.NAN_SCORE:
        return "and NaN cannot be ranked. Fix the model, or give that row the truth ignore_index."
    if cause == Cause.SCORE_RANGE and LOSS in passed:
        return (
            "outside [0, 1], but log_loss, brier, ece and calibration need probabilities. For "
            f"logits, apply {'softmax' if classes.task == MULTICLASS else 'sigmoid'} first, or use "
            "gpueval.torch.Metrics(from_logits=True)."
        )
    if cause == Cause.SCORE_RANGE and classes.task == MULTICLASS:
        return (
            "outside [0, 1], but multi-class sweeps and areas assume probabilities. Apply softmax; "
            "or to rank the scores as they are, pass "
            f"{_for_any_scores(passed, 'raw_scores=True', 'raw_scores')}."
        )
    if cause == Cause.SCORE_RANGE:
        assuming = EVEN_GRID if "threshold" in passed else "the default threshold"
        return (
            f"outside [0, 1], but {assuming} assumes probabilities. For logits pass "
            f"{_for_any_scores(passed, 'threshold=0')}."
        )
    ignore = _to_skip(classes, passed) * (cause == Cause.TRUE_LABEL)
    if classes.task == BINARY:
        pair = [value for value in classes.values or (0, 1) if value is not None]
        other = "For another pair, set pos_label to the positive class as the data spells it."
        if "pos_label" in passed:
            other = f"Check that the data spells its positive class {pair[-1]!r}."
        if "labels" not in passed:
            other += " On Dask, list the pair in labels."
        return (
            f"but a binary task has two classes, here {pair}. {other} For more classes use "
            f"task='multiclass'.{ignore}"
        )
    if classes.task != MULTICLASS:
        return f"but multi-label truth is 0 or 1.{ignore}"
    if classes.values is not None:
        shown = f"{list(classes.values[:8])}{'...' * (classes.size > 8)}"
        return f"which is not among the labels {shown}. Add it to labels.{ignore}"
    span = "from 0" if classes.inferred else f"0 to {classes.size - 1}"
    other = "State others with num_classes or labels."
    if not passed.isdisjoint(("num_classes", "labels")):
        other = "Check the classes that you stated."
    return f"but the classes are numbered {span}. {other}{ignore}"


def cause_subject(cause: Cause) -> str:
    """What had the bad value, where the value itself is no longer known."""
    return {
        Cause.TRUE_LABEL: "y_true had a label out of range",
        Cause.WEIGHT: "sample_weight had a bad weight",
        Cause.PREDICTED_LABEL: "y_pred had a label out of range",
        Cause.NAN_SCORE: "y_pred had a NaN",
        Cause.SCORE_RANGE: "y_pred had a score",
    }[cause]
