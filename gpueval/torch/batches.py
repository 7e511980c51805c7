"""A batch in TorchMetrics' order and words: its axes, its first rows, and its errors."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from gpueval.inputs.layout import Axes, find_layout
from gpueval.inputs.options import Options

_WORDS = {
    "y_true comes first": "preds comes first",
    "y_true": "target",
    "y_pred": "preds",
    "For logits pass .*": "For logits pass from_logits=True.",
    "Apply softmax;": "For logits pass from_logits=True;",
}


class Batch(NamedTuple):
    """In the order of `Meter.update`."""

    target: Any
    preds: Any
    sample_weight: Any
    by: Any

    def with_each_model(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Batch":
        return self._replace(preds=_each(self.preds, lambda preds: change(torch.as_tensor(preds))))

    def axes(self, preds: torch.Tensor, options: Options, scores: bool | None) -> Axes:
        """Where the meter will find the models and the classes in one entry of `preds`."""
        shapes = tuple(np.shape(self.target)), tuple(preds.shape)
        placing = options.class_axis, options.batch_dims
        return find_layout(options.task, *shapes, *placing, scores, "y_pred").pred

    def first_rows(self, rows: int, options: Options) -> "Batch":
        def of_model(preds: torch.Tensor) -> torch.Tensor:
            axes = self.axes(preds, options, None if preds.is_floating_point() else False)
            return preds.narrow(len(axes.leading), 0, rows)

        def of_column(column: Any) -> Any:
            return None if column is None else column[:rows]

        preds = self.with_each_model(of_model).preds
        weight, by = of_column(self.sample_weight), _each(self.by, of_column)
        return Batch(self.target[:rows], preds, weight, by)


def _each(given: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(given, Mapping):
        return {name: change(value) for name, value in given.items()}
    return change(given)


def reword(error: Exception) -> None:
    """Makes a meter's error name the arguments as `Metrics` does, where the truth comes second."""
    if error.args and isinstance(message := error.args[0], str):
        for theirs, ours in _WORDS.items():
            message = re.sub(theirs, ours, message)
        error.args = (message,)
