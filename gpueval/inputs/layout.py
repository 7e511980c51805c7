"""Which axes are models, samples and classes. Shapes alone decide, so it is remembered."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL

Shape = tuple[int, ...]

SWAPPED = "If the arguments are swapped, note that y_true comes first."


@dataclass(frozen=True)
class Axes:
    """How one argument's axes become (*leading, *samples[, classes])."""

    leading: Shape
    class_axis: int | None = None  # its place among the argument's own axes
    dropped: int | None = None  # an axis of length 1, counted once the class axis is last

    def arrange(self, array: Array) -> Array:
        if self.class_axis is not None and self.class_axis != len(array.data.shape) - 1:
            others = [axis for axis in range(len(array.shape)) if axis != self.class_axis]
            array = array.transpose((*others, self.class_axis))
        if self.dropped is not None:
            array = array[(*[slice(None)] * self.dropped, 0)]
        return array

    def with_model_axis(self, array: Array) -> Array:
        """Arranged as a stack has it, for an argument with one leading axis or none."""
        axis = self.class_axis
        if self.dropped is not None or (axis is not None and axis != array.data.ndim - 1):
            array = self.arrange(array)
        return array if self.leading else Array(array.data[None], array.dtype, array.place)

    def within(self, models: int) -> "Axes":
        """The axes of so many such arguments, stacked."""
        places = (None if axis is None else axis + 1 for axis in (self.class_axis, self.dropped))
        return Axes((models, *self.leading), *places)

    def position(self, model: int, sample: Shape, column: int | None) -> Shape:
        """The index, in the caller's own array, of a value of the arranged one."""
        model_index = np.unravel_index(model % math.prod(self.leading), self.leading)
        index = [*map(int, model_index), *sample]
        if self.dropped is not None:
            index.insert(self.dropped, 0)
        if self.class_axis is not None and column is not None:
            index.insert(self.class_axis, column)
        return tuple(index)


@dataclass(frozen=True)
class Layout:
    truth: Axes
    pred: Axes
    samples: Shape
    columns: int | None  # the length of the predictions' class axis, if they have one

    def uses(self, class_axis: int) -> bool:
        """Whether `class_axis` is the default, or points to classes or to a channel of length 1."""
        if class_axis == -1 or self.columns is not None:
            return True
        if self.truth.dropped is not None or self.pred.dropped is not None:
            return True
        return (
            -len(self.samples) <= class_axis < len(self.samples) and self.samples[class_axis] == 1
        )

    def weight_axes(self, shape: Shape) -> Axes:
        for leading in dict.fromkeys((self.truth.leading, ())):
            if shape == leading + self.samples:
                return Axes(leading)
            for axis in reversed(range(max(1, len(leading)), len(shape))):
                if shape[axis] == 1 and _without(shape, axis) == leading + self.samples:
                    return Axes(leading, dropped=axis)
        raise ValueError(
            f"sample_weight has shape {shape}, but the samples have shape "
            f"{self.truth.leading + self.samples}. Pass one weight for each sample; "
            "np.broadcast_to spreads a weight over a mask without a copy."
        )

    def split(
        self, truth: Array, pred: Array, weight: Array | None
    ) -> list[tuple[Array, Array, Array | None]]:
        """Arranged arrays as views with one model axis each, in the order of the models."""
        leading, batch = self.pred.leading, len(self.truth.leading)
        shared_weight = weight is not None and len(weight.shape) == len(self.samples)
        if not batch:
            truth = truth[None]
        if weight is not None and shared_weight:
            weight = weight[None]
        if len(leading) <= 1:
            return [(truth, pred if leading else pred[None], weight)]
        if not batch and pred.place == "host":
            with suppress(ValueError):
                shape = (math.prod(leading), *pred.shape[len(leading) :])
                return [(truth, Array(pred.data.reshape(shape, copy=False), pred.dtype), weight)]
        parts = []
        for index in np.ndindex(leading[:-1]):
            batch_index = index[len(leading) - batch :]
            part = weight if weight is None or shared_weight else weight[batch_index]
            parts.append((truth[batch_index], pred[index], part))
        return parts


@lru_cache(maxsize=128)
def find_layout(
    task: str,
    truth: Shape,
    pred: Shape,
    class_axis: int,
    batch_dims: int,
    scores: bool | None,
    name: str,
    channel: int | None = None,
) -> Layout:
    """`scores` is whether multi-class predictions have a class axis; None lets the shapes say.

    `channel` is an axis of the truth that has length 1, and is known to be dropped.
    """
    fit = partial(_fitted, task, class_axis, batch_dims, name)
    if channel is not None:
        shapes = (_without(truth, channel), pred)
        layout = find_layout(task, *shapes, class_axis, batch_dims, scores, name)
        return replace(layout, truth=replace(layout.truth, dropped=channel))
    bare = partial(_without_channel, fit, task, truth, pred, class_axis, batch_dims)
    try:
        layout = fit(truth, pred, scores=scores)
    except ValueError:
        if task == MULTILABEL or len(truth) <= batch_dims:
            raise
        # Masks often come with a channel axis of length 1, on one side only.
        for labels in (True, False) if scores is None and task == MULTICLASS else (not scores,):
            for layout in bare(labels):
                return layout
        raise
    # In a batch of one, the channel that `class_axis` points to also fits as an axis of models.
    return layout if layout.uses(class_axis) else next(bare(True), layout)


def _without_channel(
    fit: Callable[..., Layout],
    task: str,
    truth: Shape,
    pred: Shape,
    class_axis: int,
    batch_dims: int,
    labels: bool,
) -> Iterator[Layout]:
    """The layouts that fit once either side loses an axis where the classes would be."""
    flat = labels or task == BINARY  # the predictions have no class axis
    usual = (1, -1, *[0] * bool(batch_dims)) if flat else (-1,)
    rank = len(truth) - batch_dims
    for axis in usual if class_axis == -1 else (class_axis,):
        place = batch_dims + axis % rank
        if -rank <= axis < rank and rank > 2 and truth[place] == 1:
            bare = _without(truth, place)
            # (B, B, H, W) beside (B, 1, H, W) may be B models, or a score for each of B classes.
            if not (flat and len(pred) == len(truth) and _without(pred, place) == bare):
                with suppress(ValueError):
                    layout = fit(bare, pred, scores=not flat)
                    yield replace(layout, truth=replace(layout.truth, dropped=place))
        place = len(pred) - rank - 1 + axis % (rank + 1)
        if flat and -rank - 1 <= axis <= rank and rank > 1 and place >= 0 and pred[place] == 1:
            with suppress(ValueError):
                layout = fit(truth, _without(pred, place), scores=False)
                yield replace(layout, pred=replace(layout.pred, dropped=place))


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _fitted(
    task: str,
    class_axis: int,
    batch_dims: int,
    name: str,
    truth: Shape,
    pred: Shape,
    scores: bool | None,
) -> Layout:
    truth_axes, samples, labels = _truth_axes(task, truth, class_axis, batch_dims)
    batch, column = truth_axes.leading, (*samples, 1)
    # The shapes that one model's samples may have. A column (N, 1) is the vector (N,).
    forms = [samples] if task == MULTILABEL or len(samples) > 1 else [samples, column]
    like_truth = [form for form in forms if pred == batch + form]
    has_axis = task == MULTILABEL or (
        task == MULTICLASS and (not like_truth if scores is None else scores)
    )
    if not has_axis:
        forms = like_truth or forms
    elif truth_axes.dropped is not None:
        forms.reverse()
    else:
        forms = [samples]
    for form in forms:
        size = len(form) + has_axis
        if len(pred) < size + batch_dims:
            continue
        leading, inner, place, columns = pred[:-size], pred[-size:], None, None
        if has_axis:
            axis = _axis(class_axis, size, name)
            place, columns, inner = len(leading) + axis, inner[axis], _without(inner, axis)
        same_axes = inner + leading[len(leading) - batch_dims :] == form + batch
        if not same_axes or labels not in (None, columns):
            continue
        if 0 in leading or columns == 0:
            raise ValueError(f"{name} has shape {pred}, with no models or no classes. Pass some.")
        dropped = None if form == samples else len(leading) + 1
        return Layout(truth_axes, Axes(leading, place, dropped), samples, columns)
    raise ValueError(
        f"{name} has shape {pred}, which does not fit y_true's shape {truth} in a {task} task. "
        + f"{SWAPPED} " * (len(truth) > len(pred) or math.prod(truth[1:]) > math.prod(pred[1:]))
        + _way_out(task, truth, pred, has_axis, name, class_axis, batch_dims)
    )


def _truth_axes(
    task: str, truth: Shape, class_axis: int, batch_dims: int
) -> tuple[Axes, Shape, int | None]:
    """The truth's axes, the samples' shape and, for multi-label, the number of labels."""
    batch, inner = truth[:batch_dims], truth[batch_dims:]
    if len(inner) < 1 + (task == MULTILABEL):
        needed = "0/1 indicators of shape (samples, labels)" if task == MULTILABEL else "samples"
        raise ValueError(
            f"y_true has shape {truth}, with too few axes. Pass an array of {needed}"
            + (f" after the {batch_dims} batch_dims." if batch_dims else ".")
        )
    if task == MULTILABEL:
        axis = _axis(class_axis, len(inner), "y_true")
        return Axes(batch, axis + batch_dims), _without(inner, axis), inner[axis]
    if inner[1:] == (1,):
        return Axes(batch, None, batch_dims + 1), inner[:1], None
    return Axes(batch), inner, None


def _axis(class_axis: int, axes: int, name: str) -> int:
    if not -axes <= class_axis < axes:
        raise ValueError(
            f"class_axis is {class_axis}, but one model's {name} has {axes} axes. "
            "Count it within one model's array, leaving out model and batch axes."
        )
    return class_axis % axes


def _way_out(
    task: str,
    truth: Shape,
    pred: Shape,
    has_axis: bool,
    name: str,
    class_axis: int,
    batch_dims: int,
) -> str:
    trailing = pred[: len(truth)] == truth and len(pred) == len(truth) + 1
    if task == BINARY and trailing and pred[-1] == 2:
        return (
            f"If its columns are the two classes' probabilities, pass {name}[..., 1]. "
            f"If they are two models, put the models first: {name}.T."
        )
    if math.prod(truth) == 1 and len(pred) <= has_axis:
        return "squeeze() drops the sample axis of a batch of one: use squeeze(-1)."
    if task == MULTICLASS and len(truth) > len(pred):
        return "If y_true is one-hot, pass y_true.argmax(-1)."
    if task == MULTICLASS and has_axis and pred[-len(truth) :] == truth:
        if len(truth) > 1:
            return (
                f"If y_true is one-hot, pass y_true.argmax({class_axis}). Pass labels of models "
                "as ints."
            )
        return (
            "Scores need the shape (samples, classes)"
            + (", or class_axis=0 for (classes, samples). " if class_axis == -1 else ". ")
            + f"If {name} holds labels, they must be integers, and cannot be ranked."
        )
    if trailing and not has_axis:
        return (
            f"If its columns are models, put the models first ({name}.T), or pass a mapping such "
            "as {name: frame[name] for name in frame.columns}. If they are class scores, pass them "
            "as floats with task='multiclass'."
        )
    folds = "" if batch_dims else " For a truth per model, use batch_dims."
    if not has_axis:
        return f"Its axes must be any models, then y_true's.{folds}"
    if class_axis != -1:
        return f"Its axes must be any models, then samples with classes at {class_axis}.{folds}"
    return (
        "Its axes must be any models, then the samples and the classes. If the classes are not "
        f"last, say where with class_axis.{folds}"
    )
