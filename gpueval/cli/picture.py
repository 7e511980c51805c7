"""The file of `--plot`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    """One that needs no display."""
    importlib.import_module("gpueval.plot")  # gives the install line, if Matplotlib is missing
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def blank_figure(path: str, width: float, height: float) -> "Figure":
    """A figure for a file. Made before the work, so that a mistake costs no wait."""
    figure, file = new_figure(width, height), Path(path)
    if file.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"{path} is not a picture's name. End it in .png, .svg or .pdf.")
    if not file.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {file.parent}.")
    return figure
