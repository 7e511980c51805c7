"""The saved form of a meter's contents.

The saved form holds only dicts, lists, strings, numbers and bytes, so that
`torch.load(weights_only=True)` accepts it. docs/training-loops.md describes it. Every released
format must keep loading: change it only with a new FORMAT, a migration and a fixture.
"""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import Slicing, Stack
from gpueval.numerics.amounts import carried
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import BFLOAT16, dtype_name, storage_dtype
from gpueval.results.naming import Naming
from gpueval.statistics.probabilities import AMOUNT_TABLES
from gpueval.streaming.contents import Contents
from gpueval.streaming.kept import join_rows
from gpueval.streaming.saved_ids import load_slices, save_slices

FORMAT = 2


def plain(value: Any) -> Any:
    """A setting in types that any unpickler knows."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if value is None or type(value) in (bool, int, float, str) else str(value)


def save(settings: dict[str, Any], contents: Contents | None) -> dict[str, Any]:
    state: dict[str, Any] = {"format": FORMAT, "settings": plain(settings), "contents": None}
    if contents is not None:
        naming, counts = contents.naming, contents.counts
        kept = join_rows(contents.kept) if contents.kept else []
        slicing = kept[0].slicing if kept else None
        state["contents"] = {
            "classes": naming.classes.size,
            "labels": plain(naming.classes.values),
            "model_shape": list(naming.model_shape),
            "models": naming.models
            and [str(name) if isinstance(name, tuple) else plain(name) for name in naming.models],
            "updates": contents.updates,
            "low": plain(counts.low),
            "tables": {name: _pack_table(name, counts[name]) for name in counts},
            "kept": [[_pack(array, 0) for array in stack.arrays] for stack in kept],
            "slices": save_slices(naming.slices),
            "kept_slices": slicing and _pack(slicing.numbers, 1),
        }
    return state | {"checksum": _checksum(state)}


def load(
    state: Any, settings: dict[str, Any], backend: str, headers: dict[str, list] | None = None
) -> Contents | None:
    version = state.get("format") if isinstance(state, Mapping) else None
    if type(version) is not int or version < 1:
        raise ValueError(
            "state is not a meter's: it has no format number. Pass what state_dict() gave."
        )
    if version > FORMAT:
        raise ValueError(
            f"state has format {version}, and this release reads up to {FORMAT}. Upgrade gpueval."
        )
    # A checkpoint may hold keys of its own beside these.
    ours = {key: state.get(key, "absent") for key in ("format", "settings", "contents")}
    if state.get("checksum") != _checksum(ours):
        raise ValueError("state is damaged: its checksum does not match. Load another checkpoint.")
    check_same_settings(plain(settings), state["settings"])
    saved = state["contents"]
    if saved is None:
        return None
    if version == 1:  # it had no slices. Its settings lack the later ones, which default to None
        saved = {**saved, "slices": None, "kept_slices": None}
    labels = None if saved["labels"] is None else tuple(saved["labels"])
    ignore = settings["ignore_index"]
    classes = Classes(settings["task"], saved["classes"], labels, ignore, headers=headers)
    classes = classes.described(settings["class_names"], settings["exclude_classes"])
    tables = {name: _unpack(table).data for name, table in saved["tables"].items()}
    stacks = [Stack.of(map(_unpack, arrays), classes.kept_rules) for arrays in saved["kept"]]
    model_shape = tuple(saved["model_shape"])
    slices = load_slices(saved["slices"], model_shape)
    if slices is not None and stacks:
        slicing = Slicing(_unpack(saved["kept_slices"]), len(slices))
        stacks = [replace(stack, slicing=slicing) for stack in stacks]
    return Contents(
        Naming(classes, model_shape, saved["models"], backend, slices),
        Counts(tables, None if saved["low"] is None else np.array(saved["low"], np.int64)),
        [stacks] if stacks else [],
        saved["updates"],
    )


def check_same_settings(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name, value in ours.items():
        if theirs.get(name) != value and repr(theirs.get(name)) != repr(value):  # as for NaN
            raise ValueError(
                f"The settings differ: this meter has {name}={value!r:.200}, and the other has "
                f"{name}={theirs.get(name)!r:.200}. Make a meter with the same settings."
            )


def _pack(array: Array, compression: int) -> dict[str, Any]:
    stored = array.stored()
    data = np.ascontiguousarray(stored, stored.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return {
        "dtype": dtype_name(array.dtype),
        "shape": list(array.shape),
        "zlib": zlib.compress(data.data, compression),
    }


def _pack_table(name: str, table: np.ndarray) -> dict[str, Any]:
    """Sums of amounts are carried, so that equal sums are saved as equal bytes."""
    return _pack(Array(carried(table) if name in AMOUNT_TABLES else table, table.dtype), 1)


def _unpack(packed: Mapping[str, Any]) -> Array:
    dtype = BFLOAT16 if packed["dtype"] == "bfloat16" else np.dtype(packed["dtype"])
    data = np.frombuffer(zlib.decompress(packed["zlib"]), storage_dtype(dtype).newbyteorder("<"))
    return Array(data.astype(storage_dtype(dtype), copy=False).reshape(packed["shape"]), dtype)


def _checksum(state: Any) -> str:
    digest = hashlib.sha256()

    def feed(value: Any) -> None:
        if isinstance(value, Mapping):
            value = [[key, value[key]] for key in sorted(value, key=str)]
        if isinstance(value, list | tuple):
            digest.update(b"[%d" % len(value))
            for item in value:
                feed(item)
        else:
            digest.update(value if isinstance(value, bytes) else ascii(value).encode() + b",")

    feed(state)
    return digest.hexdigest()
