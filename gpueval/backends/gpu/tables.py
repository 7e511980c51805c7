"""Where a counter's tables lie in one piece of device memory, and how they become `Counts`."""

import math
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.amounts import loss_places
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.plan import fitting_cells
from gpueval.backends.gpu.source import struct
from gpueval.backends.gpu.words import Words
from gpueval.inputs.gpu_runtime import using_device
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules
from gpueval.numerics.counts import Counts, Table
from gpueval.numerics.limbs import FLOAT_LIMBS, LOWEST_TOP
from gpueval.statistics.wanted import Wanted

STATUS_WORDS = 3  # `Status` in arguments.cuh; each model's skipped rows follow it
ROW_CELLS = 2  # before a multi-label confusion's columns
_MOST_CELLS = (1 << 31) - 1


def status_report(start: int, kind: int = 0) -> Any:
    return struct("Report", status=start, skipped=start + 8 * STATUS_WORDS, kind=kind)


def lowest_positions(tops: np.ndarray) -> np.ndarray:
    """The position of limb 0 from what `heaviest_weight` found."""
    return tops.astype(np.int64) + (LOWEST_TOP - FLOAT_LIMBS + 1)


def rounded_slices(slices: int) -> int:
    """How many slices to make room for. Batches whose slices are about as many then share plans."""
    step = 1 << max(0, slices.bit_length() - tuning.SLICE_BITS)
    return max(1, -(-slices // step) * step)


class Tables:
    """The layout, in int64 words, of the tables for one kind of weights. All zeros is empty.

        | status | tops | decisions | grid | errors | the tops that each is aligned to |

    So one fill clears them, and one copy reads them up to `errors`, which is a large matrix that
    stays on the device until it is asked for. pairs.cuh and bins.cuh describe the cells, and
    losses.cuh those that the decisions' table has for losses: in each column after its four, or
    before a multi-class matrix.
    Each model has room for `slices`; `mixed` says that a block may meet them all.
    """

    def __init__(
        self,
        device: Device,
        wanted: Wanted,
        rules: Rules,
        models: int,
        limbs: int,
        slices: int,
        mixed: bool,
    ) -> None:
        self._device = device
        self._shapes = shapes = wanted.shapes(rules)
        self.limbs, self._models, self._hits = limbs, models, len(wanted.top_k)
        self.slices, self.count = slices, models * slices
        # Scores against a threshold have cells for each column; other decisions have pairs.
        self._columns = rules.columns if rules.scores and rules.task != MULTICLASS else 0
        self.places = loss_places(shapes, 4 if self._columns else self._hits)
        losses = sum(place.stop - place.start for place in self.places.values())
        self.column_cells = 4 + losses if self._columns else 0
        self.first_cell = ROW_CELLS if rules.task == MULTILABEL else self._hits
        self.first_cell += 0 if self._columns else losses
        matrix = math.prod(shapes.get("matrix", (0,)))
        room = fitting_cells(device, limbs, alone=not rules.scores) - self.first_cell
        # A row adds to a matrix once and to margins twice, so margins pay only if they are local.
        if mixed and 3 * rules.classes <= room // slices:
            room //= slices
        self.has_margins = rules.task == MULTICLASS and not 0 < matrix <= room
        decisions = self.first_cell + (3 * rules.classes if self.has_margins else matrix)
        decisions += self._columns * losses
        cells = {
            "decisions": decisions * wanted.decisions,
            "grid": math.prod(shapes.get("grid", (0,))),
            "errors": matrix * self.has_margins,
        }
        if (most := slices * max(cells.values())) > _MOST_CELLS:
            raise ValueError(
                f"A table of {most:,} cells for each model is too large for the "
                "GPU. Use fewer classes, slices or thresholds, or matrix=False."
            )
        self.cells = {name: size for name, size in cells.items() if size}  # for each slice
        # For each table of float weights, how many blocks move a slice's limbs.
        self.realigners = {
            name: max(
                1, min(-(-size // tuning.THREADS), device.resident_blocks // max(1, self.count))
            )
            for name, size in self.cells.items()
            if limbs == FLOAT_LIMBS
        }
        sizes = {
            "status": STATUS_WORDS + models,
            "tops": (self.count + 1) // 2 * bool(self.realigners),
        }
        sizes |= {name: limbs * self.count * size for name, size in cells.items()}
        sizes |= {f"{name} tops": (n * self.count + 1) // 2 for name, n in self.realigners.items()}
        self.starts, self.words = {}, 0
        for name, size in sizes.items():
            self.starts[name], self.words = self.words, self.words + size
        self.read_words = self.starts["errors"]

    def _table(self, words: Any, name: str) -> Any:
        start, shape = self.starts[name], (self.limbs, self.count, self.cells[name])
        return words[start : start + math.prod(shape)].reshape(shape)

    def _used(self, table: np.ndarray, slices: int) -> np.ndarray:
        """A table (limbs, models and their slices, cells) without the spare slices."""
        if slices == self.slices:
            return table
        limbs, _, cells = table.shape
        used = table.reshape(limbs, self._models, self.slices, cells)[:, :, :slices]
        return used.reshape(limbs, self._models * slices, cells)

    def _shaped(self, cells: np.ndarray, name: str) -> np.ndarray:
        return cells.reshape(cells.shape[:2] + self._shapes[name])

    def counts(self, read: np.ndarray, memory: Words, slices: int, final: bool) -> Counts:
        """From the first `read_words` of `memory`. `final` promises that it changes no more."""
        tables = self._decisions(read, memory, slices, final) if "decisions" in self.cells else {}
        if "grid" in self.cells:
            tables["grid"] = self._shaped(self._used(self._table(read, "grid"), slices), "grid")
        if not self.realigners:
            return Counts(tables)
        tops = read[self.starts["tops"] :].view(np.int32)[None, : self.count, None]
        return Counts(tables, lowest_positions(self._used(tops, slices).reshape(-1)))

    def _decisions(
        self, read: np.ndarray, memory: Words, slices: int, final: bool
    ) -> dict[str, Table]:
        cells = self._used(self._table(read, "decisions"), slices)
        rest = cells[:, :, self.first_cell :]
        entries = cells[:, :, None]
        if self.places and self._columns:
            entries = rest.reshape(*rest.shape[:2], self._columns, self.column_cells)
            rest = entries[..., :4]
        tables: dict[str, Table] = {
            name: self._shaped(entries[..., place], name) for name, place in self.places.items()
        }
        if self.has_margins:
            tables["margins"] = margins = rest.reshape(*rest.shape[:2], 3, rest.shape[2] // 3)
            if "errors" in self.cells:
                errors = self._table(memory.array(), "errors")
                tables["matrix"] = self._large_matrix(errors, margins[:, :, 0], slices, final)
        else:
            tables["matrix"] = self._shaped(rest, "matrix")
        if "rows" in self._shapes:
            tables["rows"] = cells[:, :, :ROW_CELLS]
        if self._hits:
            tables["hits"] = np.cumsum(cells[:, :, : self._hits], axis=2)
        return tables

    def _large_matrix(self, errors: Any, diagonal: np.ndarray, slices: int, final: bool) -> Table:
        def fetch() -> np.ndarray:
            # CuPy's own change of device would open a context on the one that it came from.
            with using_device(self._device.cupy, self._device.id):
                cells = self._used(errors.get(), slices)
            cells[:, :, :: diagonal.shape[2] + 1] = diagonal
            return self._shaped(cells, "matrix")

        if not final:
            try:
                errors = errors.copy()
            except MemoryError:
                return fetch()
        return fetch
