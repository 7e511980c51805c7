"""Results as pandas data frames."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpueval.inputs.ids import as_objects
from gpueval.results import text
from gpueval.results.naming import Axis, Naming


def long_frame(
    axes: list[Axis],
    naming: Naming | None,
    columns: Mapping[str, Any],
    kept: np.ndarray | None = None,
) -> Any:
    """A row for each place of the axes, or for those `kept`. Slices also get their sizes."""
    import pandas as pd

    axes = axes or [[("model", range(1))]]
    shape = tuple(len(axis[0][1]) for axis in axes)
    places = np.arange(math.prod(shape)) if kept is None else np.flatnonzero(kept)
    index = np.unravel_index(places, [max(1, size) for size in shape])
    levels, codes = [], []
    for axis, along in zip(axes, index, strict=True):
        for _, names in axis:
            # Levels in order of appearance keep the slices' order through `unstack`.
            numbers, distinct = pd.factorize(_as_index(names))
            levels.append(distinct)
            codes.append(numbers[along])
    headings = text.distinct([heading for axis in axes for heading, _ in axis])
    if len(levels) > 1:
        rows = pd.MultiIndex(levels, codes, names=headings)
    else:
        rows = _as_index(axes[0][0][1])[index[0]].rename(headings[0])
    sizes = {} if naming is None else naming.sizes()
    data = [size[index[: size.ndim]] for size in sizes.values()]
    data += [np.broadcast_to(values, shape)[index] for values in columns.values()]
    names = text.distinct([*sizes, *columns], chosen=range(len(sizes), len(data)))
    return pd.DataFrame(dict(zip(names, data, strict=True)), index=rows)


def _as_index(names: Any) -> Any:
    import pandas as pd

    listed = isinstance(names, list)  # it may hold tuples, which must not become levels
    return pd.Index(as_objects(names) if listed else names, tupleize_cols=False).infer_objects()
