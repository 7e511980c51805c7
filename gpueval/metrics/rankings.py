"""Truth and scores as a stack: one class against the rest, or a column for each class or label."""

from typing import Any

import numpy as np

from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.metrics import engine, labels
from gpueval.metrics.arguments import Inputs, check_headers, check_same_shape


def binary_stack(inputs: Inputs, classes: list, positive: Any) -> Stack:
    """`classes` are those of the truth. All but `positive` are negative."""
    truth, scores, rules = inputs.truth.array, inputs.pred.array, engine.BINARY_SCORES
    if len(scores.shape) != 1:
        raise ValueError(
            f"y_score has shape {scores.shape}, but a binary truth takes one score for each row. "
            "Pass the positive class's column, such as y_score[:, 1]."
        )
    if positive not in classes:
        truth = engine.on_host(np.zeros(truth.shape, bool))
    else:
        place = classes.index(positive)
        value = classes[place] if inputs.truth.strings is None else place
        if truth.place == "host" or len(classes) > 2:
            truth = engine.on_host(truth.numbers() == value)
        else:
            pair = (classes[1 - place] if len(classes) == 2 else value ^ 1, value)
            rules = rules if pair == (0, 1) else Rules(BINARY, 2, pair)
    return engine.one_model(truth, scores, inputs.weight, rules)


def column_classes(inputs: Inputs, present: list, given: Any) -> list:
    """The class of each score column: `given`, or else those `present` in the truth."""
    name, columns = inputs.names[1], (*inputs.pred.array.shape, 2)[1]  # a vector stands for two
    classes = present if given is None else labels.read_labels(given, present)
    if given is not None and classes != sorted(set(classes)):
        raise ValueError(
            f"labels is {classes[:8]}. List each class once, in ascending order, and put "
            f"{name}'s columns in that order."
        )
    if len(classes) != columns:
        raise ValueError(
            f"{'y_true' if given is None else 'labels'} has the classes "
            f"{classes[:8]}, but {name} has scores for {columns}. Pass one column of scores for "
            "each class, or one vector for two. List every class in labels, if it is an option."
        )
    if given is not None and (unknown := sorted(set(present) - set(classes))):
        raise ValueError(f"y_true has the label {unknown[0]!r}, which labels lacks. Add it.")
    return classes


def class_stack(inputs: Inputs, present: list, given: Any, descending: bool = False) -> Stack:
    """With `descending`, the highest class is the stack's first."""
    scores, classes = inputs.pred.array, column_classes(inputs, present, given)
    check_headers(inputs, MULTICLASS, classes)
    if descending:
        classes, scores = classes[::-1], scores[:, ::-1]
    rules = labels.class_rules(classes, scores=True)
    return engine.one_model(labels.coded(inputs.truth, classes), scores, inputs.weight, rules)


def label_stack(inputs: Inputs) -> Stack:
    check_same_shape(inputs)
    truth, scores = inputs.truth.array, inputs.pred.array
    return engine.one_model(truth, scores, inputs.weight, Rules(MULTILABEL, truth.shape[1]))


def check_one_label(inputs: Inputs) -> None:
    if inputs.multilabel:
        raise ValueError(
            f"y_true has shape {inputs.truth.array.shape}, but this takes one label for each row. "
            "For multi-label data, pass one column at a time or use gpueval.sweep."
        )
