"""The caller's arguments, read once: stacks for a backend, and names for results and errors."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpueval.inputs.ambiguity import check_indexes, one_hot_axes, refuse_one_hot
from gpueval.inputs.array import Array
from gpueval.inputs.classes import Classes, find_classes
from gpueval.inputs.containers import holds_arrays, join, to_column
from gpueval.inputs.layout import SWAPPED, Axes, Layout, find_layout
from gpueval.inputs.memo import Memo
from gpueval.inputs.missing import first_unexcused, unlabelled
from gpueval.inputs.objects import Column
from gpueval.inputs.options import Options
from gpueval.inputs.slices import Slices, read_slices
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.numerics.keys import is_float

_JOINED_VALUES = 1 << 21  # a mapping's arrays are copied into one if they hold no more in all
_REMEMBERED_LABELS = 4096


class Argument(NamedTuple):
    name: str
    column: Column
    axes: Axes
    keys: list | None = None  # of the mapping that was joined along the first axis

    def describe(self, model: int, sample: tuple[int, ...], column: int | None) -> str:
        """One value's place as the caller would write it, such as y_pred['new'][3, 1]."""
        name, index = self.name, self.axes.position(model, sample, column)
        if self.keys is not None:
            name, index = f"{name}[{self.keys[index[0]]!r}]", index[1:]
        return f"{name}[{', '.join(map(str, index))}]"


class Origin(NamedTuple):
    """Where a stack came from."""

    truth: Argument
    pred: Argument
    weight: Argument | None
    first: int  # the number, within `pred`, of its first model

    def stack(self, truth: Array, pred: Array, weight: Array | None, rules: Rules) -> Stack:
        """Other arrays of the same form, arranged alike. For one model axis at most."""
        if weight is not None and self.weight is not None:
            weight = self.weight.axes.with_model_axis(weight)
        truth, pred = self.truth.axes.with_model_axis(truth), self.pred.axes.with_model_axis(pred)
        return Stack(truth, pred, weight, rules)

    def emptied(self) -> "Origin":
        """With no reference to the caller's data."""
        truth, pred, weight = (
            given and given._replace(column=Column(Array(None, given.column.array.dtype)))
            for given in (self.truth, self.pred, self.weight)
        )
        assert truth is not None and pred is not None
        return Origin(truth, pred, weight, self.first)


@dataclass(slots=True)
class Problem:
    options: Options
    classes: Classes
    model_shape: tuple[int, ...]
    models: list | None
    stacks: list[Stack]  # their models, in turn, fill `model_shape` in row-major order
    origins: list[Origin]
    plan: "Plan | None" = None  # shared by problems that differ only in their arrays' values
    slices: Slices | None = None
    joinable: bool = False  # whether a mapping's arrays would be one stack if they lay on the host

    @property
    def arrays(self) -> list[Array]:
        first = self.stacks[0]
        if len(self.stacks) == 1 and first.slicing is None:
            return first.arrays
        arrays = [array for stack in self.stacks for array in stack.arrays]
        return arrays if first.slicing is None else [*arrays, first.slicing.numbers]

    @property
    def chunked(self) -> bool:
        return "dask" in [array.place for array in self.arrays]

    @property
    def model_count(self) -> int:
        return math.prod(self.model_shape)

    @property
    def table_count(self) -> int:
        return self.model_count * self.stacks[0].slices

    @property
    def values(self) -> int:
        return sum([math.prod(stack.pred.data.shape) for stack in self.stacks])

    def with_classes(self, classes: Classes) -> "Problem":
        stacks = [stack.ruled(classes=classes.size) for stack in self.stacks]
        return Problem(
            self.options,
            classes,
            self.model_shape,
            self.models,
            stacks,
            self.origins,
            self.plan,
            self.slices,
            self.joinable,
        )

    def sliced(self, by: Any, backend: Any) -> "Problem":
        slicing, slices, columns = read_slices(by, self.stacks[0].sample_shape, backend)
        first = self.origins[0]
        check_indexes({"y_true": first.truth.column, "y_pred": first.pred.column, **columns})
        stacks = [replace(stack, slicing=slicing) for stack in self.stacks]
        return replace(self, stacks=stacks, slices=slices)


class Request(NamedTuple):
    """All that a call says of how its arrays are to be read."""

    options: Options
    ranks: bool  # multi-class predictions of any dtype are scores
    batch: bool  # more data will follow
    name: str  # of the predictions' argument


@dataclass(eq=False, slots=True)
class Plan:
    """All that a request and the forms of bare arrays decide, for any call. It holds no data."""

    classes: Classes
    model_shape: tuple[int, ...]
    origin: Origin
    rules: Rules
    one_hot_axes: tuple[int, ...]  # values decide, so these are looked at in every call
    # For each way of counting that has been used: the number of slices, the rules, the statistics.
    jobs: WeakKeyDictionary[Any, tuple[int, Rules, Any]] = field(default_factory=WeakKeyDictionary)


_plans: Memo[Plan] = Memo()


def known_plan(request: Request, truth: Array, pred: Array, weight: Array | None) -> Plan | None:
    return _plans.get((request, truth.form(), pred.form(), weight and weight.form()))


def read_problem(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    options: Options,
    *,
    ranks: bool = False,
    batch: bool = False,
    name: str = "y_pred",
) -> Problem:
    """The one reader of every call's arrays. See `Request` for `ranks`, `batch` and `name`."""
    if type(y_true) is dict:
        raise TypeError(f"y_true is a dict. Pass an array, a tensor or a list. {SWAPPED}")
    truth = to_column(y_true, "y_true")
    weight = None if sample_weight is None else to_column(sample_weight, "sample_weight")
    if weight is not None and weight.strings is not None:
        raise TypeError("sample_weight has strings. Pass numbers.")
    models, parts = None, None
    if type(y_pred) is not np.ndarray:
        models = list(y_pred) if isinstance(y_pred, Mapping) else None
        parts = _listed_models(truth, y_pred, name, options, ranks) if models is None else y_pred
    if parts is not None:
        preds = {f"{name}[{key!r}]": to_column(parts[key], f"{name}[{key!r}]") for key in parts}
        if not preds:
            raise ValueError(f"{name} is an empty mapping. Pass at least one model.")
        problem = _read(truth, preds, list(parts), weight, options, ranks, batch, name)
        problem.models = models
        return problem

    pred = to_column(y_pred, name)
    bare = truth.bare and pred.bare and (weight is None or weight.bare)
    request = tuple.__new__(Request, (options, ranks, batch, name))  # quicker than `Request(...)`
    weights = None if weight is None else weight.array
    plan = known_plan(request, truth.array, pred.array, weights) if bare else None
    if plan is not None:
        stack = plan.origin.stack(truth.array, pred.array, weights, plan.rules)
        if plan.one_hot_axes and not batch:
            refuse_one_hot(stack, plan.one_hot_axes, name)
        return Problem(options, plan.classes, plan.model_shape, None, [stack], [plan.origin], plan)
    problem = _read(truth, {name: pred}, None, weight, options, ranks, batch, name)
    by_values = options.pos_label is not None and options.labels is None
    small = len(problem.model_shape) <= 1 and len(options.labels or ()) <= _REMEMBERED_LABELS
    if bare and small and not by_values:
        origin, stack = problem.origins[0].emptied(), problem.stacks[0]
        problem.plan = Plan(
            problem.classes, problem.model_shape, origin, stack.rules, one_hot_axes(stack)
        )
        forms = truth.array.form(), pred.array.form(), weights and weights.form()
        _plans.keep((request, *forms), problem.plan)
    return problem


def _listed_models(
    truth: Column, y_pred: Any, name: str, options: Options, ranks: bool
) -> dict[int, Any] | None:
    """A list of models' arrays by their places, so that none is copied or changes its dtype."""
    if holds_arrays(y_pred):
        first = to_column(y_pred[0], name)
        with suppress(ValueError):  # the list as one array will get the message
            layout = _layout(truth, first, name, options, ranks, listed=len(y_pred))
            alike = all(getattr(part, "shape", None) == y_pred[0].shape for part in y_pred)
            if len(layout.pred.leading) > options.batch_dims and alike:
                return dict(enumerate(y_pred))
    return None


def _read(
    truth: Column,
    preds: dict[str, Column],
    models: list | None,
    weight: Column | None,
    options: Options,
    ranks: bool,
    batch: bool,
    name: str,
) -> Problem:
    check_indexes({"y_true": truth, **preds, "sample_weight": weight})
    truth, ignore = unlabelled(truth, options.ignore_index)

    layouts = _layouts(truth, preds, options, ranks)
    if len({layout.pred.leading for layout in layouts.values()}) > 1:
        shapes = {label: pred.array.shape for label, pred in preds.items()}
        raise ValueError(f"{name} holds different numbers of models, {shapes}. Give each the same.")
    first = next(iter(layouts.values()))
    model_shape = first.pred.leading if models is None else (len(models), *first.pred.leading)
    places = [given.array.place for given in (truth, weight or truth, *preds.values())]
    infer = not batch and "dask" not in places
    classes = _classes(options._replace(ignore_index=ignore), truth, preds, layouts, infer, ranks)

    arguments = [Argument(label, pred, layouts[label].pred) for label, pred in preds.items()]
    own_layouts = list(layouts.values())
    joinable = models is not None and not batch and _joinable(list(preds.values()), own_layouts)
    if models and joinable and all(pred.array.place == "host" for pred in preds.values()):
        axes = first.pred.within(len(models))
        arguments = [Argument(name, join(list(preds.values()), name, axis=0), axes, models)]
        own_layouts = [replace(first, pred=axes)]

    problem = Problem(options, classes, model_shape, models, [], [], joinable=joinable)
    of_truth = Argument("y_true", truth, first.truth)
    of_weight = None
    if weight is not None:
        of_weight = Argument("sample_weight", weight, first.weight_axes(weight.array.shape))
    truths = first.truth.arrange(classes.encode(truth))
    weights = None if of_weight is None else of_weight.axes.arrange(of_weight.column.array)
    for argument in (of_truth, of_weight, *arguments):
        if argument is not None and argument.column.missing is not None:
            _refuse_missing(argument, truths, classes)
    for argument, layout in zip(arguments, own_layouts, strict=True):
        column = argument.column
        scores = layout.columns is not None or (options.task != MULTICLASS and not column.strings)
        rules, count = classes.rules(scores), 0
        for arrays in layout.split(truths, argument.axes.arrange(classes.encode(column)), weights):
            stack = Stack(*arrays, rules)
            if problem.stacks and not options.batch_dims:  # so a backend sees that it is shared
                stack.truth, stack.weight = problem.stacks[0].truth, problem.stacks[0].weight
            problem.stacks.append(stack)
            problem.origins.append(Origin(of_truth, argument, of_weight, count))
            count += arrays[1].shape[0]
    for stack in () if batch else problem.stacks:  # a meter looks once it knows its backend
        if doubtful := one_hot_axes(stack):
            refuse_one_hot(stack, doubtful, name)
    return problem


def _layouts(
    truth: Column, preds: dict[str, Column], options: Options, ranks: bool
) -> dict[str, Layout]:
    """Each model's layout, all with the same samples."""
    layouts = {name: _layout(truth, pred, name, options, ranks) for name, pred in preds.items()}
    barest = min(layouts.values(), key=lambda layout: len(layout.samples))
    for name, pred in preds.items():
        if layouts[name].samples != barest.samples:
            layouts[name] = _layout(truth, pred, name, options, ranks, 0, barest.truth.dropped)
    if not any(layout.uses(options.class_axis) for layout in layouts.values()):
        way_out = (
            "a binary task has no class axis. Pass the positive class's scores alone"
            if options.task == BINARY
            else "the predictions are labels shaped like y_true, with no class axis. If they are "
            f"one-hot, pass y_true.argmax({options.class_axis}) and the scores as floats"
        )
        raise ValueError(f"class_axis is {options.class_axis}, but {way_out}; or leave it out.")
    return layouts


def _layout(
    truth: Column,
    pred: Column,
    name: str,
    options: Options,
    ranks: bool,
    listed: int = 0,
    channel: int | None = None,
) -> Layout:
    """`listed`: the layout of a list of so many such predictions."""
    if pred.strings is not None and (ranks or options.task == MULTILABEL):
        raise TypeError(
            f"{name} has strings, which cannot be ranked or thresholded. Pass scores."
            + f" {SWAPPED}" * is_float(truth.array.dtype)
        )
    scores = True if ranks else None if is_float(pred.array.dtype) else False
    shapes = (truth.array.shape, (listed, *pred.array.shape) if listed else pred.array.shape)
    axes = (options.class_axis, options.batch_dims)
    return find_layout(options.task, *shapes, *axes, scores, name, channel)


def _classes(
    options: Options,
    truth: Column,
    preds: dict[str, Column],
    layouts: dict[str, Layout],
    infer: bool,
    ranks: bool,
) -> Classes:
    labelled, columns, headers = {"y_true": truth}, {}, {}
    last = len(truth.array.shape) - 1
    if truth.headers is not None and next(iter(layouts.values())).truth.class_axis == last:
        headers["y_true"] = truth.headers
    for name, pred in preds.items():
        layout = layouts[name]
        if layout.columns is not None:
            columns[name] = layout.columns
            if pred.headers is not None and layout.pred.class_axis == len(pred.array.shape) - 1:
                headers[name] = pred.headers
        elif (
            options.task == MULTICLASS
            or pred.strings is not None
            or not (ranks or is_float(pred.array.dtype) or truth.strings)
        ):
            labelled[name] = pred
    return find_classes(options, labelled, columns, headers, infer)


def _joinable(preds: list[Column], layouts: list[Layout]) -> bool:
    first = preds[0].array
    return (
        1 < len(preds) <= _JOINED_VALUES // max(1, math.prod(first.shape))
        and not layouts[0].truth.leading
        and all(layout == layouts[0] for layout in layouts)
        and all(p.array.dtype == first.dtype and p.strings is None for p in preds)
    )


def _refuse_missing(argument: Argument, truth: Array, classes: Classes) -> None:
    """A missing value is allowed only in a sample that is ignored."""
    assert argument.column.missing is not None
    missing = argument.axes.arrange(Array(argument.column.missing, np.dtype(bool))).data
    has_column, rules = argument.axes.class_axis is not None, classes.rules(scores=True)
    in_truth = argument.name == "y_true"
    where = first_unexcused(
        missing, truth, replace(rules, ignore=None) if in_truth else rules, has_column
    )
    if where is None:
        return
    lead = len(argument.axes.leading)
    model = int(np.ravel_multi_index(where[:lead], missing.shape[:lead])) if lead else 0
    sample = where[lead : len(where) - has_column]
    way_out = "give it the truth ignore_index"
    if in_truth and classes.ignore is None:
        way_out = "pass ignore_index=np.nan to skip what is unlabelled"
    raise ValueError(
        f"{argument.describe(model, sample, where[-1] if has_column else None)} is missing. "
        f"Drop that row, or {way_out}."
    )
