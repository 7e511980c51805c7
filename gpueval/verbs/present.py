"""Resampling only the classes that occur, where a stray label has made very many."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Outcomes, module_of, on_host
from gpueval.formulas.counts import Cells
from gpueval.inputs.classes import Classes
from gpueval.numerics.counts import Counts
from gpueval.results.confusion import Confusion
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming

_MANY_CLASSES = 1024


class PresentClasses(NamedTuple):
    """Absent classes all have the same counts, so the last kept class stands for them all."""

    kept: np.ndarray
    size: int  # the number of all classes

    @classmethod
    def find(cls, outcomes: list[Outcomes], classes: Classes) -> "PresentClasses | None":
        """None unless most classes are absent. The outcomes must be of margins."""
        size = classes.size
        if size <= _MANY_CLASSES:
            return None
        seen = module_of(outcomes[0].cells["margins"]).zeros(3 * size + 1, bool)
        for part in outcomes:
            cells = part.cells["margins"].astype(np.int64)
            seen[np.where(cells < math.prod(part.shapes["margins"]), cells % (3 * size), -1)] = True
        present: Any = on_host(seen)[:-1].reshape(3, size).any(axis=0)
        present[list(classes.excluded)] = True  # so that no other class stands for these
        if 4 * np.count_nonzero(present) > size:
            return None
        return cls(np.append(np.flatnonzero(present), present.argmin()), size)

    def _places(self) -> np.ndarray:
        """Each class's place among the kept ones."""
        places = np.full(self.size, len(self.kept) - 1, np.int32)
        places[self.kept] = np.arange(len(self.kept))
        return places

    def narrowed(self, outcomes: Outcomes) -> Outcomes:
        leading = outcomes.shapes["margins"][:-1]  # any slices, and the three margins
        margin, old_class = np.divmod(outcomes.cells["margins"].astype(np.int64), self.size)
        places = module_of(margin).asarray(self._places()).take(old_class)
        places = np.where(margin < math.prod(leading), places, 0)  # or no cell
        return outcomes._replace(
            cells=outcomes.cells | {"margins": margin * len(self.kept) + places},
            shapes=outcomes.shapes | {"margins": (*leading, len(self.kept))},
        )

    def naming(self, naming: Naming) -> Naming:
        return replace(naming, classes=naming.classes.only(self.kept))

    def with_absent(self, cells: Cells) -> Cells:
        """A micro average adds up the true negatives of every absent class."""
        copies = np.ones(len(self.kept))
        copies[-1] = self.size - len(self.kept) + 1
        return cells._replace(tn=cells.tn * copies)

    def widened(self, interval: Interval) -> Interval:
        """An interval for each kept class, as one for each class."""
        places, absent = self._places(), interval.samples[..., -1:, :]
        # Zeros that are never written take no memory, and most metrics of an absent class are 0.
        samples = np.zeros((*absent.shape[:-2], self.size, absent.shape[-1]))
        if absent.any():
            samples[...] = absent
        samples[..., self.kept, :] = interval.samples
        names = ("estimate", "low", "high", "std_error", "n_undefined")
        fields: dict[str, Any] = {name: getattr(interval, name)[..., places] for name in names}
        return replace(interval, samples=samples, **fields)


class PresentConfusion(Confusion):
    def __init__(self, counts: Counts, naming: Naming, present: PresentClasses) -> None:
        super().__init__(counts, naming)
        self._present = present

    @cached_property
    def _floats(self) -> Cells:
        return self._present.with_absent(self._cells.as_floats(class_axis=True))
