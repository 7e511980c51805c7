"""The one array type that the rest of the package sees."""

from typing import Any

import numpy as np

from gpueval.numerics.keys import as_numbers


class Array:
    """A view of the caller's numbers, wherever they lie.

    `data` is a NumPy array, a Dask array or a view of GPU memory. Outside the backend that it
    belongs to, only its `shape`, `strides`, `transpose(axes)`, basic indexing and, on a GPU,
    `get()` are used. `dtype` is in native byte order, and is `BFLOAT16` for uint16 data that holds
    such floats. `place` is "host", "gpu" or "dask".
    """

    __slots__ = ("data", "dtype", "place")

    def __init__(self, data: Any, dtype: np.dtype, place: str = "host") -> None:
        self.data = data
        self.dtype = dtype
        self.place = place

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def form(self) -> tuple:
        """All that decides how the array is read and where it is counted."""
        return self.data.shape, self.dtype, self.place == "gpu" and (self.data.device,)

    def __getitem__(self, index: Any) -> "Array":
        return Array(self.data[index], self.dtype, self.place)

    def transpose(self, axes: tuple[int, ...]) -> "Array":
        return Array(self.data.transpose(axes), self.dtype, self.place)

    def stored(self, index: Any = ...) -> np.ndarray:
        """A part on the host, in native byte order and with True as 1; a view where possible."""
        part = self.data[index]
        if self.place == "gpu":
            part = part.get()
        if part.dtype.kind == "b" and part.size and part.view(np.uint8).max() > 1:
            return part.view(np.uint8) != 0  # Pillow's masks hold 255
        return part if part.dtype.isnative else part.astype(part.dtype.newbyteorder("="))

    def numbers(self, index: Any = ...) -> np.ndarray:
        """The same, with bfloat16 widened to float32."""
        return as_numbers(self.stored(index), self.dtype)
