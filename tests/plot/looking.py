"""What a plot shows once it is drawn."""

import numpy as np


def legend_of(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks_of(ax, side):
    ax.figure.canvas.draw()
    return [text.get_text() for text in getattr(ax, f"get_{side}ticklabels")()]


def pixels_of(ax):
    ax.figure.canvas.draw()
    return np.array(ax.figure.canvas.buffer_rgba(), int)
