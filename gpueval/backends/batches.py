"""The forms in which a backend is handed a batch of resamples.

Each has a length and can be sliced. The plainest is an array (resamples, units) of multiplicities:
how often each unit is drawn. The others say the same in far fewer bytes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpueval.inputs.array import Array


@dataclass(frozen=True)
class Draws:
    """Resamples `first` onwards, each of which draws as many units as there are.

    The units are cut into blocks whose sizes are powers of two, up to 2^16. `landed` says how many
    draws fall in each block: the first `landed[r, 0]` of resample r in block 0, and so on. Draw j
    of resample b takes 16-bit word `16 * ceil(units / 16) * b + j` of
    `np.random.Philox(key=key).random_raw()` (little-endian), and picks the unit
    `block_starts[block] + (word & (block size - 1))`. No draw is rejected, and none is biased.

    Multiplicities are counted in bytes: 256 draws of one unit have a probability below 10^-500.
    """

    key: np.ndarray  # (2,) uint64
    block_starts: np.ndarray  # (blocks + 1,) int64, ending with the number of units
    first: int
    landed: np.ndarray  # (resamples, blocks) int64

    def __len__(self) -> int:
        return len(self.landed)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, first=self.first + part.start, landed=self.landed[part])


@dataclass(frozen=True)
class Picks:
    """The caller's own resamples from number `first` on, as unchecked numbers of units."""

    rows: Array  # (resamples, units)
    first: int

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, part: slice) -> Self:
        return replace(self, first=self.first + part.start, rows=self.rows[part])

    def multiplicities(self) -> np.ndarray:
        picked, rows = self.rows.stored(), self.rows.shape[1]
        if picked.min() < 0 or picked.max() >= rows:
            resample, place = np.argwhere((picked < 0) | (picked >= rows))[0]
            raise ValueError(
                f"resamples[{self.first + resample}, {place}] is {picked[resample, place]}, but "
                f"the rows are numbered 0 to {rows - 1}. Pass row numbers in that range."
            )
        return np.array([np.bincount(r.astype(np.intp), minlength=rows) for r in picked], np.int32)


@dataclass(frozen=True)
class LeftOut:
    """Resamples that each draw every unit once, but for those of one group."""

    group: np.ndarray  # (units,): the group of each
    left_out: np.ndarray  # (resamples,)

    def __len__(self) -> int:
        return len(self.left_out)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, left_out=self.left_out[part])

    def multiplicities(self) -> np.ndarray:
        return (self.group != self.left_out[:, None]).view(np.uint8)


Batch = Draws | Picks | LeftOut | np.ndarray
