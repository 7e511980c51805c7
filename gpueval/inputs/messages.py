"""What the caller is told of a bad value: which it is, where, and the way out."""

import numpy as np

from gpueval import limits
from gpueval.inputs.classes import Classes
from gpueval.inputs.problem import Origin
from gpueval.inputs.stack import BINARY, MULTICLASS, Stack
from gpueval.inputs.values import Cause, Fault
from gpueval.numerics.keys import is_float


class NotProbabilities(ValueError):
    """A score lies outside [0, 1] where probabilities were assumed."""


def fault_error(fault: Fault, stack: Stack, origin: Origin, classes: Classes) -> ValueError:
    argument = {Cause.TRUE_LABEL: origin.truth, Cause.WEIGHT: origin.weight}.get(
        fault.cause, origin.pred
    )
    assert argument is not None
    place = argument.describe(origin.first + fault.model, fault.sample, fault.column)
    value = classes.decode(argument.column, fault.value)
    if isinstance(value, float):
        value = float(str(np.float32(value))) if argument.column.array.dtype.itemsize < 8 else value
    whole_scores = fault.cause == Cause.SCORE_RANGE and not is_float(stack.pred.dtype)
    if whole_scores and classes.task != MULTICLASS:
        reason = (
            "but integer predictions are labels, 0 or 1. If they are scores, pass a threshold, or "
            "thresholds as values."
        )
    else:
        reason = _about_label(fault, classes) or explain_cause(fault.cause, classes)
    kind = NotProbabilities if fault.cause == Cause.SCORE_RANGE else ValueError
    return kind(f"{place} is {value!r}, {reason}")


def _about_label(fault: Fault, classes: Classes) -> str | None:
    value = fault.value
    if fault.cause not in (Cause.TRUE_LABEL, Cause.PREDICTED_LABEL) or classes.is_text:
        return None
    if value != value:
        return "a missing label (NaN). Drop that row, or give it the truth ignore_index."
    if value % 1 and fault.cause == Cause.TRUE_LABEL:
        return "but labels are whole numbers. Pass hard labels, and check that y_true comes first."
    if value % 1:
        return (
            "but floats shaped like y_true are labels, which must be whole. Scores need a class "
            "axis; if y_true is one-hot, pass y_true.argmax(-1)."
        )
    if classes.inferred and value >= limits.CLASSES:
        return (
            f"and the limit is {limits.CLASSES:,} classes, numbered from 0. If it marks rows to "
            "skip, pass it as ignore_index; if it is a class, list the classes in labels."
        )
    return None


def explain_cause(cause: Cause, classes: Classes) -> str:
    """The rest of a sentence that begins with the value."""
    if cause == Cause.WEIGHT:
        return "but weights must be finite and not negative. A weight of 0 leaves a row out."
    if cause == Cause.NAN_SCORE:
        return "and NaN cannot be ranked. Fix the model, or give that row the truth ignore_index."
    if cause == Cause.SCORE_RANGE and classes.task == MULTICLASS:
        return (
            "outside [0, 1], but multi-class sweeps and areas assume probabilities. Apply softmax; "
            "or to rank the scores as they are, pass raw_scores=True, and any thresholds as values."
        )
    if cause == Cause.SCORE_RANGE:
        return (
            "outside [0, 1], but the default threshold and a count of thresholds assume "
            "probabilities. For logits pass threshold=0, or explicit thresholds as values."
        )
    ignore = " If it marks rows to skip, pass it as ignore_index." * (cause == Cause.TRUE_LABEL)
    if classes.task == BINARY:
        pair = [value for value in classes.values or (0, 1) if value is not None]
        return (
            f"but a binary task has two classes, here {pair}. For another pair, set pos_label to "
            "the positive class as the data spells it (on Dask, with labels=[negative, positive]); "
            f"for more classes use task='multiclass'.{ignore}"
        )
    if classes.task != MULTICLASS:
        return f"but multi-label truth is 0 or 1.{ignore}"
    if classes.values is not None:
        shown = f"{list(classes.values[:8])}{'...' * (classes.size > 8)}"
        return f"which is not among the labels {shown}. Add it to labels.{ignore}"
    span = "from 0" if classes.inferred else f"0 to {classes.size - 1}"
    return f"but the classes are numbered {span}. State others with num_classes or labels.{ignore}"


def cause_subject(cause: Cause) -> str:
    """What had the bad value, where the value itself is no longer known."""
    return {
        Cause.TRUE_LABEL: "y_true had a label out of range",
        Cause.WEIGHT: "sample_weight had a bad weight",
        Cause.PREDICTED_LABEL: "y_pred had a label out of range",
        Cause.NAN_SCORE: "y_pred had a NaN",
        Cause.SCORE_RANGE: "y_pred had a score",
    }[cause]
