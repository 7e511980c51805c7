"""What a result's axes stand for."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpueval.formulas.curve_names import CURVE_STEPS
from gpueval.inputs.classes import Classes
from gpueval.inputs.slices import Slices
from gpueval.inputs.stack import BINARY

# What the places along one axis are called: a heading and the names, for each column of names.
Axis = list[tuple[str, Sequence | np.ndarray]]


@dataclass(slots=True)
class Naming:
    classes: Classes
    model_shape: tuple[int, ...]
    models: list | None  # the names along the first model axis
    backend: str
    slices: Slices | None = None  # along the axis after the models'
    curve: str | None = None  # for the values of a whole curve, the rate along their last axis

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes before any classes: the models', and then the slices'."""
        return self.model_shape if self.slices is None else (*self.model_shape, len(self.slices))

    @property
    def has_class_axis(self) -> bool:
        return self.classes.task != BINARY

    def axes(self) -> list[Axis]:
        """One for each axis of `shape`."""
        axes = numbered_axes(self.model_shape, "model", self.models)
        if self.slices is not None:
            axes.append(list(zip(self.slices.names, map(_plain, self.slices.columns), strict=True)))
        return axes

    def value_axes(self, shape: tuple[int, ...]) -> list[Axis]:
        """The further axes of values of this shape: the classes, or those of a metric function."""
        rest = shape[len(self.shape) :]
        if self.curve is not None:
            return [*replace(self, curve=None).value_axes(shape[:-1]), [(self.curve, CURVE_STEPS)]]
        if rest == (self.classes.size,):
            return [[("class", self.classes.labels.tolist())]]
        return numbered_axes(rest, "place")

    def sizes(self) -> dict[str, np.ndarray]:
        """Each slice's rows and, if binary, its positives, in `shape`. Empty without slices."""
        if self.slices is None or self.slices.sizes is None:
            return {}
        sizes = self.slices.sizes.reshape(*self.shape, 2)
        names = ["rows"] if self.has_class_axis else ["rows", "positives"]
        return {name: sizes[..., place] for place, name in enumerate(names)}

    def shaped(self, values: np.ndarray) -> Any:
        """From one flat axis of models and slices to those of `shape`; a scalar if none remain."""
        return values.reshape(self.shape + values.shape[1:])[()]

    def merged(self, other: "Naming") -> "Naming":
        """The naming of two sets of counts that are to be added, which must agree."""
        names = [naming.models and list(map(str, naming.models)) for naming in (self, other)]
        if self.model_shape != other.model_shape or names[0] != names[1]:
            ours, theirs = (
                n.models or f"model axes of shape {n.model_shape}" for n in (self, other)
            )
            raise ValueError(
                f"These counts are of different models: {ours}, and {theirs}. Pass the same "
                "models each time."
            )
        if (self.slices is None) != (other.slices is None):
            raise ValueError("Only some of these counts have slices. Pass by each time, or never.")
        if self.slices is not None and other.slices is not None:
            self.slices.check_same_columns(other.slices)
        return replace(self, classes=self.classes.merged(other.classes))

    def same_axes(self, other: "Naming") -> bool:
        ours, theirs = ((n.classes, n.model_shape, n.models, n.slices) for n in (self, other))
        return ours == theirs

    def places_in(self, names: list | None) -> list[int] | None:
        """Where each of our models stands among `names`, if those are ours in another order.

        Names are compared as text, which is how a saved state holds some of them.
        """
        ours, theirs = (list(map(str, listed or ())) for listed in (self.models, names))
        if ours == theirs or sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
            return None
        places = {name: place for place, name in enumerate(theirs)}
        return [places[name] for name in ours]

    def order_in(self, other: "Naming") -> np.ndarray | None:
        """The same for another naming, and with all its models and slices as one axis."""
        places = self.places_in(other.models)
        if places is None or self.model_shape != other.model_shape:
            return None
        return np.arange(math.prod(other.shape)).reshape(other.shape)[places].ravel()

    def model_names(self) -> list[str]:
        """One for each model, in row-major order."""
        names = joined_names(numbered_axes(self.model_shape, "model", self.models), ", ")
        return names if self.models else [f"model {name}".strip() for name in names]

    def table_name(self, place: int) -> str:
        """The model and slice at a place of `shape`, in row-major order; with the slice's size."""
        index = tuple(map(int, np.unravel_index(place, self.shape)))
        names = [str(name) for name in names_at(self.axes(), index)]
        if self.models is None and (self.model_shape or not names):
            names[:1] = [f"model {''.join(names[:1])}".strip()]
        return ", ".join(names) + size_text([size[index] for size in self.sizes().values()])

    def pick(self, key: Any) -> tuple[Any, "Naming"]:
        """An index along the first axis for `key`, and the naming of what it picks.

        That axis is the first of the models' or, once there is one model, the slices'.
        """
        if not self.model_shape and self.slices is not None:
            return self._pick_slices(key, self.slices)
        if not self.model_shape:
            raise TypeError(f"There is one model here, so [{key!r}] has nothing to pick.")
        key = place_of(key, self.models, self.model_shape[0], "model")
        picked = np.arange(self.model_shape[0])[key]
        models = None
        if self.models is not None and picked.ndim:
            models = [self.models[place] for place in picked]
        slices = self.slices
        if slices is not None and slices.sizes is not None:
            slices = replace(slices, sizes=slices.sizes[key])
        shape = picked.shape + self.model_shape[1:]
        return key, replace(self, model_shape=shape, models=models, slices=slices)

    def pick_tables(self, key: Any) -> tuple[np.ndarray, "Naming"]:
        """The same, as places on one flat axis of models and slices."""
        index, naming = self.pick(key)
        # Only the picked places are listed, so that a loop over many slices stays quick.
        places, each = range(self.shape[0]), math.prod(self.shape[1:])
        picked = places[index] if isinstance(index, int) else np.arange(len(places))[index]
        return (np.reshape(picked, (-1, 1)) * each + np.arange(each)).ravel(), naming

    def _pick_slices(self, key: Any, slices: Slices) -> tuple[Any, "Naming"]:
        key = place_of(key, slices.ids, len(slices), "slice")
        if isinstance(key, int | np.integer):
            return key, replace(self, slices=None)
        columns = tuple(column[key] for column in slices.columns)
        sizes = None if slices.sizes is None else slices.sizes[key]
        return key, replace(self, slices=replace(slices, columns=columns, sizes=sizes))


class Named:
    """What a `Confusion`, a `Sweep` and a `Report` tell of their axes."""

    _naming: Naming

    @property
    def models(self) -> list | None:
        """The models' names, if they came in a mapping."""
        return self._naming.models and list(self._naming.models)

    @property
    def slices(self) -> list | None:
        """The ids along the slice axis, which follows the models'; None without `by`."""
        return None if self._naming.slices is None else list(self._naming.slices.ids)

    @property
    def labels(self) -> np.ndarray:
        """The classes, in the order of the class axis; if binary, negative then positive."""
        return self._naming.classes.labels.copy()

    @property
    def backend(self) -> str:
        """Where the counting was done: "numpy", "cupy" or, on chunks, "dask"."""
        return self._naming.backend


def _plain(ids: np.ndarray) -> np.ndarray:
    """The same ids, with no time of day that is always zero, and in a dtype that pandas indexes."""
    if ids.dtype.kind == "M" and np.datetime_data(ids.dtype)[0] not in "YMWD":
        coarser = (ids.astype(f"M8[{unit}]") for unit in "Ds")
        return next((dates for dates in coarser if np.array_equal(dates, ids)), ids)
    return ids.astype(np.float32) if ids.dtype == np.float16 else ids


def numbered_axes(shape: tuple[int, ...], heading: str, names: list | None = None) -> list[Axis]:
    """Axes whose places go by number, except for any `names` along the first."""
    return [
        [(f"{heading}_{axis}", range(size)) if axis else (heading, names or range(size))]
        for axis, size in enumerate(shape)
    ]


def axes_of(shape: tuple[int, ...], naming: Naming | None, models: list | None) -> list[Axis]:
    """All the axes of some values, of which there may be no more known than the models' names."""
    if naming is None:
        return numbered_axes(shape, "model", models)
    return naming.axes() + naming.value_axes(shape)


def size_text(sizes: list[int]) -> str:
    """What follows a slice's name in a plot: its rows, and any positives."""
    said = [form.format(n) for n, form in zip(sizes, ("n={:,}", "{:,} pos."), strict=False)]
    return f" ({', '.join(said)})" if said else ""


def names_at(axes: list[Axis], index: tuple[int, ...]) -> list:
    return [names[place] for axis, place in zip(axes, index, strict=True) for _, names in axis]


def joined_names(axes: list[Axis], joint: str) -> list[str]:
    """A name for each place of these axes, in row-major order."""
    each = [
        [joint.join(map(str, names)) for names in zip(*(ids for _, ids in axis), strict=True)]
        for axis in axes
    ]
    return list(map(joint.join, itertools.product(*each)))


class Place(int):
    """A position along an axis, which is never taken for a name."""


def place_of(key: Any, names: list | None, size: int, what: str) -> Any:
    """The index for a name, a place, a slice, a mask, or a list of names or places.

    An integer is a name if there is such a name, and otherwise a place. Where some integer could
    be either, integers are only names, so that a loop over places cannot mix the two.
    """
    if isinstance(key, slice | Place):
        return key
    if isinstance(key, list | np.ndarray):
        if np.asarray(key).dtype == bool:
            return np.arange(size)[key]
        return np.array([place_of(item, names, size, what) for item in key], np.intp)
    shown = f"{names[:20]}{'...' * (size > 20)}" if names else names
    if isinstance(key, int | np.integer) and key not in (names or ()):
        if any(_is_another_place(name, place, size) for place, name in enumerate(names or ())):
            raise KeyError(
                f"There is no {what} named {key}. The names are {shown}, so an integer is a name. "
                f"To pick by place, use list(result)[{key}]."
            )
        if not -size <= key < size:
            raise IndexError(f"There is no {what} {key}: there are {size}, numbered from 0.")
        return key
    if names is None or key not in names:
        raise KeyError(f"There is no {what} {key!r}. The names are {shown}; or use a number.")
    return names.index(key)


def _is_another_place(name: Any, place: int, size: int) -> bool:
    return (
        isinstance(name, int | np.integer)
        and int(name) in range(-size, size)
        and int(name) % size != place
    )
