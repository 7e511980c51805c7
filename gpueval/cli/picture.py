"""The file of `--plot`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def blank_figure(path: str, width: float, height: float) -> "Figure":
    """A figure that needs no display. Made before the work, so that a mistake costs no wait."""
    importlib.import_module("gpueval.plot")  # gives the install line, if Matplotlib is missing
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=(width, height), layout="constrained"), Path(path)
    if file.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"{path} is not a picture's name. End it in .png, .svg or .pdf.")
    if not file.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {file.parent}.")
    return figure
