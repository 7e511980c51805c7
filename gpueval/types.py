"""Names for the types of the public calls' arguments and results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt


class Shaped(Protocol):
    """A tensor, a data frame, or an array of CuPy, JAX or Dask."""

    @property
    def shape(self) -> Any: ...


ArrayLike: TypeAlias = npt.ArrayLike | Shaped | Sequence[Any]
Predictions: TypeAlias = ArrayLike | Mapping[Any, Any]  # a mapping names its models
SliceIds: TypeAlias = ArrayLike | Mapping[Any, Any] | Literal["case"]
Thresholds: TypeAlias = int | ArrayLike  # a count for an even grid, or the values

# A result with no axes is a NumPy scalar, which acts as an array does.
Floats: TypeAlias = npt.NDArray[np.float64]
CountArray: TypeAlias = npt.NDArray[np.int64] | npt.NDArray[np.float64]  # float under float weights

MetricLike: TypeAlias = str | Callable[[Any], Any]
MetricsLike: TypeAlias = MetricLike | Mapping[str, MetricLike] | Sequence[Any]

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
Average: TypeAlias = Literal["macro", "micro", "weighted"]
Summary: TypeAlias = Literal["mean", "worst", "gap"]
BackendName: TypeAlias = Literal["auto", "cupy", "numpy"]
