"""Arrays in .npy files, and models named after them."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, open_memmap


def open_array(path: str) -> np.ndarray:
    """A read-only memory map. Nothing in the file is ever unpickled."""
    try:
        with open(path, "rb") as file:
            is_npy = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
        if is_npy:
            return open_memmap(path, mode="r")
        reason = "it is not a .npy file. Write one array to it with numpy.save."
    except OSError as error:
        reason = f"{error.strerror or error}."
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        reason = f"it is damaged or cut short ({str(error).splitlines()[0][:100]}). Save it again."
        if "Python objects" in str(error):
            reason = "it holds pickled objects. Save numbers, or strings as array.astype(str)."
    raise ValueError(f"Cannot read {path}: {reason}")


def model_names(paths: list[str]) -> list[str]:
    """Each file's stem, with as many of its folders as it takes to tell it from the others."""
    parts = [Path(os.path.abspath(path)).with_suffix("").parts for path in paths]
    names: list[str] = []
    seen: Counter[str] = Counter()
    for steps in parts:
        depth = 1
        while any(other != steps and other[-depth:] == steps[-depth:] for other in parts):
            depth += 1
        name = stem = Path(*steps[-depth:]).as_posix()
        while name in names:  # the same file twice, or two that differ only in their suffix
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        names.append(name)
    return names
